#include "pipeline/online/survey.h"

#include "pipeline/recording/scanner.h"

void survey_clear(struct survey *survey)
{
    for (int i = 0; i < survey->count; i++) {
        struct surveyed_group *group = &survey->groups[i];
        dynamic_array_free(&group->crossings);
        dynamic_array_free(&group->waveforms);
        *group = (struct surveyed_group){0};
    }
}

struct rows survey_waveform(const struct surveyed_group *group, int64_t index)
{
    struct rows row = rows_packed(NULL, DTYPE_FLOAT32, 1, group->detection.group.count,
                                  detection_samples(&group->detection));
    row.data = (const char *)group->waveforms.items + index * row.row_stride;
    return row;
}

static bool keep_crossing(void *context, const struct detected_spike *spike, sieve_error *error)
{
    struct surveyed_group *group = context;
    const struct detection_parameters *detection = &group->detection;
    const struct crossing crossing = {spike->place, spike->extreme};
    const size_t bytes = sizeof(float) * detection->group.count * detection_samples(detection);
    if (spike->missing || spike->place < detection_settling(detection))
        return true;
    group->count++;
    return dynamic_array_append(&group->crossings, &crossing, sizeof crossing, error) &&
           dynamic_array_append(&group->waveforms, spike->waveform, bytes, error);
}

static bool find_crossings(struct survey *survey, const struct compute_settings *compute,
                           struct pool *pool, sieve_error *error)
{
    const struct recording *recording = &survey->recording;
    struct detection_parameters *own = TAKE(pool, struct detection_parameters, survey->count);
    const struct detection_parameters **detections =
        TAKE(pool, const struct detection_parameters *, survey->count);
    TRY(pool_check(pool, error));
    for (int i = 0; i < survey->count; i++) {
        own[i] = survey->groups[i].detection;
        own[i].polarity = POLARITY_BOTH;
        for (int channel = 0; channel < own[i].group.count; channel++)
            if (own[i].noise[channel] > 0)
                own[i].noise[channel] = survey->groups[i].measured.noise[channel];
        detections[i] = &own[i];
    }
    AUTO(scanner) scanner = {0};
    TRY(scanner_open(recording, detections, survey->count, compute, &scanner, error));
    for (int i = 0; i < survey->count; i++)
        if (survey->groups[i].wants_crossings)
            scanner.groups[i].sink = (struct spike_sink){keep_crossing, &survey->groups[i]};
    while (scanner.frames < recording->frames)
        TRY(scanner_push(
            &scanner, NULL,
            (int)smaller(scanner.preprocessor.most_frames, recording->frames - scanner.frames),
            error));
    for (int i = 0; i < survey->count; i++) {
        survey->groups[i].rising = scanner.groups[i].detector.rising;
        survey->groups[i].falling = scanner.groups[i].detector.falling;
    }
    return true;
}

bool survey_run(void *context, sieve_error *error)
{
    struct survey *survey = context;
    struct sieve_settings settings = *survey->settings;
    settings.filter = survey->groups->detection.filter;
    settings.compute.threads = 1;
    AUTO(pool) pool = {0};
    struct detection_parameters **measured =
        TAKE(&pool, struct detection_parameters *, survey->count);
    TRY(pool_check(&pool, error));
    bool wanted = false;
    for (int i = 0; i < survey->count; i++) {
        measured[i] = &survey->groups[i].measured;
        measured[i]->group = survey->groups[i].detection.group;
        wanted |= survey->groups[i].wants_crossings;
    }
    survey->measured =
        scanner_calibrate(&survey->recording, &settings, NULL, measured, survey->count, error);
    if (!survey->measured)
        return error->status == SIEVE_BAD_SETTING;
    return !wanted || find_crossings(survey, &settings.compute, &pool, error);
}
