#include "pipeline/probe/apply.h"

#include "pipeline/probe/pairing.h"

#include <float.h>

/* A mean waveform is taken of about this many spikes, from all over the recording. */
enum { SPIKES_A_MEAN = 1000 };

/* Motion would blur it, so a spike counts for little once the tissue is this many micrometres from
 * rest. */
static const float BLURRING_SHIFT = 4;

struct application {
    const struct probe_model *model;
    struct probe_sorting *sorting;
    double duration;
    int64_t *latest; /* each template's last frame, plus 1 */
    double *weights; /* of the spikes in each unit's mean waveform */
    struct scan_means means;
    struct dynamic_array spikes; /* of the units, in one block */
};

static void application_free(struct application *application)
{
    dynamic_array_free(&application->means.terms);
    dynamic_array_free(&application->spikes);
}

void probe_sorting_free(struct probe_sorting *sorting)
{
    dynamic_array_free(&sorting->frames);
    dynamic_array_free(&sorting->labels);
    dynamic_array_free(&sorting->probabilities);
    dynamic_array_free(&sorting->amplitudes);
    dynamic_array_free(&sorting->depths);
    dynamic_array_free(&sorting->features);
    dynamic_array_free(&sorting->excluded);
    pool_free(&sorting->pool);
}

static bool add_to_mean(struct application *application, const struct block_findings *findings,
                        int64_t frame, int32_t unit, sieve_error *error)
{
    const struct probe_model *model = application->model;
    const int template_id = probe_unit_template(model, unit);
    const double seconds = (double)findings->first / model->preprocessing.sample_rate;
    const float shift = motion_shift(&model->motion, seconds, model->bank.positions[template_id].y);
    const struct waveform_term term = {findings->slot, (int32_t)frame,
                                       template_site(&model->bank, template_id), unit,
                                       1 / (1 + powf(shift / BLURRING_SHIFT, 4))};
    application->weights[unit] += term.weight;
    return dynamic_array_append(&application->means.terms, &term, sizeof term, error);
}

static int32_t choose_label(const struct application *application,
                            const struct matched_spike *spike)
{
    const struct given_labels *given = application->sorting->given;
    const int64_t row = application->sorting->count;
    if (!given || row >= given->count)
        return probe_spike_unit(application->model, spike);
    given->spikes[row] = *spike;
    return given->labels[row];
}

/* A runner-up that was merged into the same unit adds to the spike's probability. */
static void add_probabilities(const struct probe_model *model, int32_t label,
                              struct matched_spike *spike, double *expected)
{
    const bool has_runner_up =
        spike->runner_up >= 0 && spike->runner_up < template_bank_units(&model->bank);
    const int32_t runner_up = has_runner_up ? probe_template_unit(model, spike->runner_up) : 0;
    if (runner_up > 0 && runner_up == label)
        spike->probability = fminf(spike->probability + spike->runner_up_probability, 1);
    else if (runner_up > 0)
        expected[runner_up - 1] += spike->runner_up_probability;
    if (label > 0)
        expected[label - 1] += spike->probability;
}

static bool keep_spike(struct probe_sorting *sorting, int64_t frame, int32_t label,
                       const struct matched_spike *spike, sieve_error *error)
{
    sorting->count++;
    return dynamic_array_append(&sorting->frames, &frame, sizeof frame, error) &&
           dynamic_array_append(&sorting->labels, &label, sizeof label, error) &&
           dynamic_array_append(&sorting->probabilities, &spike->probability, sizeof(float),
                                error) &&
           dynamic_array_append(&sorting->amplitudes, &spike->amplitude, sizeof(float), error) &&
           dynamic_array_append(&sorting->depths, &spike->depth, sizeof(float), error) &&
           dynamic_array_append(&sorting->features, spike->features, sizeof spike->features, error);
}

bool probe_sorting_add(struct probe_sorting *sorting, const struct probe_model *model,
                       int64_t frame, int32_t label, const struct matched_spike *spike,
                       sieve_error *error)
{
    struct matched_spike own = probe_spike_of_unit(model, spike, label);
    add_probabilities(model, label, &own, sorting->expected);
    return keep_spike(sorting, frame, label, &own, error);
}

static bool keep_artefacts(const struct application *application,
                           const struct block_findings *findings, sieve_error *error)
{
    const double rate = application->model->preprocessing.sample_rate;
    for (int i = 0; i < findings->blanked.count; i++) {
        const struct frame_span span = findings->blanked.spans[i];
        const struct interval interval = {
            (double)(findings->first + span.first) / rate,
            fmin((double)(findings->first + span.end) / rate, application->duration),
            .cause = "artefact"};
        if (interval.start < interval.stop)
            TRY(dynamic_array_append(&application->sorting->excluded, &interval, sizeof interval,
                                     error));
    }
    return true;
}

/* Leaves out the echoes, and a spike on the border that the block before has claimed too. */
static bool list_spikes(struct application *application, const struct block_findings *findings,
                        sieve_error *error)
{
    const struct probe_model *model = application->model;
    application->spikes.bytes = 0;
    for (const struct matched_spike *spike = findings->spikes;
         spike < findings->spikes + findings->spike_count; spike++) {
        if (spike->template_id >= template_bank_units(&model->bank))
            continue;
        const int64_t frame = findings->first + spike->frame;
        int64_t *latest = &application->latest[spike->template_id];
        if (*latest > 0 && frame - *latest < model->detection.samples / 8)
            continue;
        *latest = frame + 1;
        TRY(dynamic_array_append(&application->spikes, spike, sizeof *spike, error));
    }
    return true;
}

static bool label_and_keep(struct application *application, const struct block_findings *findings,
                           const struct matched_spike *spike, sieve_error *error)
{
    const struct probe_model *model = application->model;
    const int32_t label = choose_label(application, spike);
    TRY(probe_sorting_add(application->sorting, model, findings->first + spike->frame, label, spike,
                          error));
    if (label == 0 || spike->template_id < 0 || spike->frame < 0)
        return true;
    const double spikes =
        findings->rank * model->bank.rates[spike->template_id] * application->duration;
    return (spikes >= SPIKES_A_MEAN && application->weights[label - 1] > 0) ||
           add_to_mean(application, findings, spike->frame, label - 1, error);
}

static bool keep_stored(struct application *application, const struct block_findings *findings,
                        struct matched_spike *found, int count, sieve_error *error)
{
    struct stored_probe_spikes *stored = application->sorting->stored;
    for (int64_t row = application->sorting->count;
         row < stored->count && stored->frames[row] < findings->first + PROBE_BLOCK_FRAMES; row++) {
        const struct matched_spike spike =
            pairing_find(application->model, stored, row, findings->first, found, &count);
        TRY(label_and_keep(application, findings, &spike, error));
    }
    stored->differing += count;
    return true;
}

static bool keep_spikes(void *context, const struct block_findings *findings, sieve_error *error)
{
    struct application *application = context;
    TRY(keep_artefacts(application, findings, error) && list_spikes(application, findings, error));
    struct matched_spike *spikes = application->spikes.items;
    const int count = (int)(application->spikes.bytes / sizeof *spikes);
    if (application->sorting->stored)
        return keep_stored(application, findings, spikes, count, error);
    for (int i = 0; i < count; i++)
        TRY(label_and_keep(application, findings, &spikes[i], error));
    return true;
}

bool probe_apply(const struct probe_job *job, const struct probe_model *model,
                 struct probe_sorting *sorting, sieve_error *error)
{
    const int64_t units = probe_unit_count(model);
    const int64_t values = (int64_t)model->preprocessing.sites.width * model->detection.samples;
    AUTO(pool) pool = {0};
    AUTO(application) application = {model, sorting, scan_duration(job->recording),
                                     TAKE(&pool, int64_t, units),
                                     .weights = TAKE(&pool, double, units)};
    sorting->motion = model->motion;
    sorting->expected = TAKE(&sorting->pool, double, units);
    sorting->waveforms = TAKE(&sorting->pool, float, (units * values));
    application.means.sums = (struct waveform_sums){units, sorting->waveforms};
    const struct scan scan = {"matching", 1,           model,        &sorting->motion,
                              NULL,       keep_spikes, &application, &application.means};
    TRY(pool_check(&pool, error) && pool_check(&sorting->pool, error) &&
        scan_run(job, &scan, error));
    for (int64_t i = 0; i < units * values; i++)
        sorting->waveforms[i] /= (float)fmax(application.weights[i / values], FLT_MIN);
    return true;
}
