#include "pipeline/probe/apply.h"

/* A mean waveform is taken of about so many spikes, from all over the recording. */
enum { SPIKES_A_MEAN = 1000 };

struct application {
    const struct probe_model *model;
    struct probe_sorting *sorting;
    double duration;
    int64_t *latest; /* each unit's last frame, plus 1 */
    int *averaged;   /* each unit's spikes in its mean waveform */
};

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

static void add_waveform(const struct application *application,
                         const struct block_findings *findings, const struct matched_spike *spike)
{
    const struct probe_model *model = application->model;
    const struct sites *sites = &model->preprocessing.sites;
    const int64_t samples = model->detection.samples;
    const int32_t *channels = sites_channels(sites, template_site(&model->bank, spike->template));
    float *restrict sums =
        application->sorting->waveforms + spike->template * samples * sites->width;
    for (int slot = 0; slot < sites->width; slot++) {
        const float *values = findings->filtered.values +
                              channels[slot] * findings->filtered.pitch + spike->frame -
                              model->detection.before;
        for (int t = 0; t < samples; t++)
            sums[slot * samples + t] += values[t];
    }
    application->averaged[spike->template]++;
}

static bool keep_spike(struct probe_sorting *sorting, int64_t frame,
                       const struct matched_spike *spike, sieve_error *error)
{
    const int32_t label = spike->template + 1;
    sorting->count++;
    sorting->expected[spike->template] += spike->probability;
    if (spike->runner_up >= 0)
        sorting->expected[spike->runner_up] += spike->runner_up_probability;
    return dynamic_array_append(&sorting->frames, &frame, sizeof frame, error) &&
           dynamic_array_append(&sorting->labels, &label, sizeof label, error) &&
           dynamic_array_append(&sorting->probabilities, &spike->probability, sizeof(float),
                                error) &&
           dynamic_array_append(&sorting->amplitudes, &spike->amplitude, sizeof(float), error) &&
           dynamic_array_append(&sorting->depths, &spike->depth, sizeof(float), error) &&
           dynamic_array_append(&sorting->features, spike->features, sizeof spike->features, error);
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

static bool keep_spikes(void *context, const struct block_findings *findings, sieve_error *error)
{
    const struct application *application = context;
    const struct probe_model *model = application->model;
    TRY(keep_artefacts(application, findings, error));
    for (const struct matched_spike *spike = findings->spikes;
         spike < findings->spikes + findings->spike_count; spike++) {
        if (spike->template >= template_bank_units(&model->bank))
            continue;
        /* Two blocks may both claim a spike on their border. */
        const int64_t frame = findings->first + spike->frame;
        int64_t *latest = &application->latest[spike->template];
        if (*latest > 0 && frame - *latest < model->detection.samples / 8)
            continue;
        *latest = frame + 1;
        TRY(keep_spike(application->sorting, frame, spike, error));
        if (findings->rank * model->bank.rates[spike->template] * application->duration <
                SPIKES_A_MEAN ||
            application->averaged[spike->template] == 0)
            add_waveform(application, findings, spike);
    }
    return true;
}

bool probe_apply(const struct probe_job *job, const struct probe_model *model,
                 struct probe_sorting *sorting, sieve_error *error)
{
    const int64_t units = template_bank_units(&model->bank);
    const int64_t values = (int64_t)model->preprocessing.sites.width * model->detection.samples;
    AUTO(pool) pool = {0};
    struct application application = {model, sorting, scan_duration(job->recording),
                                      TAKE(&pool, int64_t, units), TAKE(&pool, int, units)};
    sorting->expected = TAKE(&sorting->pool, double, model->bank.count);
    sorting->waveforms = TAKE(&sorting->pool, float, (units * values));
    const struct scan scan = {"matching", 1,           model,       &sorting->motion,
                              NULL,       keep_spikes, &application};
    TRY(pool_check(&pool, error) && pool_check(&sorting->pool, error) &&
        scan_run(job, &scan, error));
    for (int64_t i = 0; i < units * values; i++)
        sorting->waveforms[i] /= (float)larger(application.averaged[i / values], 1);
    return true;
}
