#include "pipeline/given_model.h"

#include "base/observer.h"

#include <sys/stat.h>

const char *given_model_path(const char *given, struct pool *pool)
{
    struct stat status;
    const bool folder = stat(given, &status) == 0 && S_ISDIR(status.st_mode);
    return folder ? pool_print(pool, "%s/model.json", given) : given;
}

static bool arrange(const struct model *model, struct dataset *dataset, sieve_error *error)
{
    struct rows *rows = &dataset->rows;
    const struct rows stored = *rows;
    if (stored.channels == model->channels && stored.samples == model->samples)
        return true;
    rows->channels = model->channels;
    rows->samples = model->samples;
    if (!dataset->layout_known && stored.channels == 1 && stored.samples == model_columns(model)) {
        rows->channel_stride = model->samples * stored.sample_stride;
        return true;
    }
    rows->channel_stride = stored.sample_stride;
    rows->sample_stride = stored.channel_stride;
    if (!dataset->layout_known && stored.channels == model->samples &&
        stored.samples == model->channels)
        return true;
    return FAIL(error, SIEVE_BAD_INPUT,
                "a spike has %d x %d values (channels x samples), but the model takes %d x %d; "
                "give it spikes cut like those that it was fitted to",
                stored.channels, stored.samples, model->channels, model->samples);
}

bool given_model_admit(const struct model *model, struct dataset *dataset,
                       struct sieve_settings *settings, const sieve_observer *observer,
                       sieve_error *error)
{
    struct input_settings *input = &settings->input;
    if (input->kind != KIND_AUTO && input->kind != model->kind)
        return FAIL(error, SIEVE_BAD_SETTING, "%s is a model of %s; leave input.kind out",
                    input->model, model->kind == KIND_WAVEFORMS ? "waveforms" : "features");
    input->kind = model->kind;
    TRY(arrange(model, dataset, error));

    observer_note(observer,
                  "%s: applied as it is, on the CPU; the align, pca and cluster settings play no "
                  "part",
                  input->model);
    settings->compute.precision = model->precision;
    settings->compute.device = DEVICE_CPU;
    settings->compute.m_step = DEVICE_AUTO;
    return true;
}
