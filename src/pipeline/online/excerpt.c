#include "pipeline/online/excerpt.h"

#include "pipeline/recording/scanner.h"

void excerpt_clear(struct excerpt *excerpt)
{
    for (int i = 0; i < excerpt->count; i++) {
        struct excerpt_group *group = &excerpt->groups[i];
        dynamic_array_free(&group->crossings);
        dynamic_array_free(&group->waveforms);
        *group = (struct excerpt_group){0};
    }
}

struct rows excerpt_waveform(const struct excerpt_group *group, int64_t index)
{
    struct rows row = rows_packed(NULL, DTYPE_FLOAT32, 1, group->detection.group.count,
                                  detection_samples(&group->detection));
    row.data = (const char *)group->waveforms.items + index * row.row_stride;
    return row;
}

static bool keep_crossing(void *context, const struct detected_spike *spike, sieve_error *error)
{
    struct excerpt_group *group = context;
    const struct detection_parameters *detection = &group->detection;
    const struct crossing crossing = {spike->place, spike->extreme};
    const size_t bytes = sizeof(float) * detection->group.count * detection_samples(detection);
    if (spike->missing || spike->place < detection_settling(detection))
        return true;
    group->count++;
    return dynamic_array_append(&group->crossings, &crossing, sizeof crossing, error) &&
           dynamic_array_append(&group->waveforms, spike->waveform, bytes, error);
}

static bool find_crossings(struct excerpt *excerpt, const struct compute_settings *compute,
                           struct pool *pool, sieve_error *error)
{
    const struct recording *recording = &excerpt->recording;
    struct detection_parameters *own = TAKE(pool, struct detection_parameters, excerpt->count);
    const struct detection_parameters **detections =
        TAKE(pool, const struct detection_parameters *, excerpt->count);
    TRY(pool_check(pool, error));
    for (int i = 0; i < excerpt->count; i++) {
        own[i] = excerpt->groups[i].detection;
        own[i].polarity = POLARITY_BOTH;
        for (int channel = 0; channel < own[i].group.count; channel++)
            if (own[i].noise[channel] > 0)
                own[i].noise[channel] = excerpt->groups[i].measured.noise[channel];
        detections[i] = &own[i];
    }
    AUTO(scanner) scanner = {0};
    TRY(scanner_open(recording, detections, excerpt->count, compute, &scanner, error));
    for (int i = 0; i < excerpt->count; i++)
        if (excerpt->groups[i].wants_crossings)
            scanner.groups[i].sink = (struct spike_sink){keep_crossing, &excerpt->groups[i]};
    TRY(scanner_read_all(&scanner, error));
    for (int i = 0; i < excerpt->count; i++) {
        excerpt->groups[i].rising = scanner.groups[i].detector.rising;
        excerpt->groups[i].falling = scanner.groups[i].detector.falling;
    }
    return true;
}

bool excerpt_measure(void *context, sieve_error *error)
{
    struct excerpt *excerpt = context;
    struct sieve_settings settings = *excerpt->settings;
    settings.filter = excerpt->groups->detection.filter;
    settings.compute.threads = 1;
    AUTO(pool) pool = {0};
    struct detection_parameters **measured =
        TAKE(&pool, struct detection_parameters *, excerpt->count);
    TRY(pool_check(&pool, error));
    bool wanted = false;
    for (int i = 0; i < excerpt->count; i++) {
        measured[i] = &excerpt->groups[i].measured;
        measured[i]->group = excerpt->groups[i].detection.group;
        wanted |= excerpt->groups[i].wants_crossings;
    }
    excerpt->measured =
        scanner_calibrate(&excerpt->recording, &settings, NULL, measured, excerpt->count, error);
    if (!excerpt->measured)
        return error->status == SIEVE_BAD_SETTING;
    return !wanted || find_crossings(excerpt, &settings.compute, &pool, error);
}
