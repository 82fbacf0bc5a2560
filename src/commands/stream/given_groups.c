/* The models that a stream starts with. */
#include "commands/stream/groups.h"
#include "formats/format.h"
#include "model/load.h"

#include <unistd.h>

/* Records have one size, so the settings and all the models must agree on a spike's shape. */
static bool read_model(struct groups *groups, int number, struct model *model, sieve_error *error)
{
    const bool of_trace = groups->settings->input.format == FORMAT_RAW;
    TRY((of_trace ? model_load_for_recording : model_load_to_sort)(groups->settings->input.model,
                                                                   number, model, error));
    if (of_trace)
        return model->detection.columns > 0 ||
               FAIL(error, SIEVE_BAD_INPUT,
                    "%s: was fitted to cut waveforms, and does not know how the rig filtered and "
                    "detected them, so it cannot sort a trace; give -m the result of sorting a "
                    "continuous recording of these electrodes, or leave -m out to learn a model",
                    model->path);
    if ((groups->channels > 0 && groups->channels != model->channels) ||
        (groups->samples > 0 && groups->samples != model->samples))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: takes %d x %d values (channels x samples), unlike input.channels, "
                    "input.samples or another group's model; a stream's spikes have one shape",
                    model->path, model->channels, model->samples);
    groups->channels = model->channels;
    groups->samples = model->samples;
    if (groups->sample_rate == 0)
        groups->sample_rate = model->sample_rate;
    return true;
}

static bool read_group_models(struct groups *groups, int *count, sieve_error *error)
{
    for (int number = 0; number < SIEVE_MOST_GROUPS; number++) {
        if (!model_exists(groups->settings->input.model, number))
            continue;
        AUTO(model) model = {0};
        TRY(read_model(groups, number, &model, error) && groups_add(groups, number, &model, error));
        ++*count;
    }
    return true;
}

/* The number of the first group that has a model, or WHOLE_RESULT. */
static int find_model(const char *given)
{
    for (int number = 0; !model_exists(given, WHOLE_RESULT) && number < SIEVE_MOST_GROUPS; number++)
        if (model_exists(given, number))
            return number;
    return WHOLE_RESULT;
}

bool groups_given_for_trace(const char *given)
{
    AUTO(model) model = {0};
    return given && model_load(given, find_model(given), &model, &(sieve_error){0}) &&
           model.detection.columns > 0;
}

static bool read_models(struct groups *groups, bool resuming, sieve_error *error)
{
    const char *given = groups->settings->input.model;
    const bool single = model_exists(given, WHOLE_RESULT);
    /* A trace carries all its groups, so there the folder tells whether there are several. */
    if (groups->settings->input.format == FORMAT_RAW)
        groups->settings->stream.groups = single ? TOGGLE_OFF : TOGGLE_ON;
    const bool grouped = groups->settings->stream.groups == TOGGLE_ON;
    int count = 0;
    TRY(!grouped || read_group_models(groups, &count, error));
    if ((count > 0 || resuming) && !single)
        return true;
    if (!single && access(given, F_OK) == 0)
        return FAIL(error, SIEVE_BAD_INPUT, "%s: holds no model.json%s", given,
                    grouped ? ", and no group-N folder with one"
                            : "; if it has a folder for each group, set stream.groups=true, or "
                              "input.format=raw for a continuous trace");
    if (grouped)
        return read_model(groups, WHOLE_RESULT, &groups->common, error);
    AUTO(model) model = {0};
    return read_model(groups, WHOLE_RESULT, &model, error) && groups_add(groups, 0, &model, error);
}

bool groups_read_given(struct groups *groups, bool resuming, sieve_error *error)
{
    const struct input_settings *input = &groups->settings->input;
    groups->channels = input->channels;
    groups->samples = input->samples;
    groups->sample_rate = input->sample_rate;
    TRY(!input->model || read_models(groups, resuming, error));
    return rows_check_size(larger(groups->channels, 1), larger(groups->samples, 1), error);
}
