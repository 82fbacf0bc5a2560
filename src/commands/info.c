/* What an input holds, and what this machine and this version would sort it with. */
#include "compute/device.h"
#include "compute/gpus.h"
#include "formats/format.h"
#include "input/infer/resolve_layout.h"

#include <limits.h>
#include <math.h>

enum { LONGEST_NAME = 2 * PATH_MAX };

static sieve_content describe_dataset(const struct dataset *dataset, enum input_kind kind)
{
    const struct rows *rows = &dataset->rows;
    sieve_content content = {.name = dataset->name,
                             .format = dataset->format->name,
                             .label = dataset->label,
                             .group = dataset->group,
                             .kind = kind == KIND_FEATURES ? SIEVE_FEATURES : SIEVE_WAVEFORMS,
                             .rows = rows->count,
                             .channels = rows->channels,
                             .samples = rows->samples,
                             .type = dtype_name(rows->dtype),
                             .sample_rate = dataset->sample_rate,
                             .microvolts = dataset->microvolts,
                             .first_time = NAN,
                             .last_time = NAN};
    for (int64_t row = 0; dataset->times && row < rows->count; row++) {
        content.first_time = fmin(content.first_time, dataset->times[row]);
        content.last_time = fmax(content.last_time, dataset->times[row]);
    }
    return content;
}

static bool visit_spikes(const struct input_settings *given, struct dataset *dataset,
                         sieve_content_visitor *visit, void *context, sieve_error *error)
{
    struct input_settings settings = *given;
    if (!resolve_layout(dataset, &settings, NULL, error)) {
        error_prefix(error, "%s", dataset->name);
        return false;
    }
    const sieve_content content = describe_dataset(dataset, settings.kind);
    visit(context, &content);
    return true;
}

/* Where each channel has a file of its own, a group is known by its first and last channel's. */
static const char *name_channels(const struct recording *recording, const int *channels, int count,
                                 char name[LONGEST_NAME])
{
    const struct dataset *first = count > 0 ? recording_channel_file(recording, channels[0]) : NULL;
    if (!first)
        return recording->name;
    const struct dataset *last = recording_channel_file(recording, channels[count - 1]);
    snprintf(name, LONGEST_NAME, count > 1 ? "%s to %s" : "%s", first->name, last->name);
    return name;
}

static void visit_channels(const struct recording *recording, int group, const int *channels,
                           int count, sieve_content_visitor *visit, void *context)
{
    double microvolts[RECORDING_MOST_CHANNELS];
    const bool scaled = recording_gains(recording, channels, count, microvolts);
    char name[LONGEST_NAME];
    const sieve_content content = {.name = name_channels(recording, channels, count, name),
                                   .format = recording->files->list->dataset->format->name,
                                   .group = group,
                                   .kind = SIEVE_RECORDING,
                                   .rows = recording->frames,
                                   .channels = count,
                                   .columns = channels,
                                   .type = dtype_name(recording->files->leader->rows.dtype),
                                   .sample_rate = recording->sample_rate,
                                   .microvolts = scaled ? microvolts : NULL,
                                   .first_time = NAN,
                                   .last_time = NAN};
    visit(context, &content);
}

static void visit_ungrouped(const struct recording *recording, sieve_content_visitor *visit,
                            void *context)
{
    const bool *auxiliary = recording->files->leader->segments.auxiliary;
    int channels[RECORDING_MOST_CHANNELS], count = 0;
    for (int column = 0; column < recording->channels; column++)
        if (!auxiliary || !auxiliary[column])
            channels[count++] = column;
    visit_channels(recording, NO_GROUP, channels, count, visit, context);
}

bool sieve_contents_visit(const sieve_settings *settings, sieve_content_visitor *visit,
                          void *context, const sieve_observer *observer, sieve_error *error)
{
    if (!settings->input.path)
        return true;
    AUTO(input) input = {0};
    const struct recording *recording = &input.recording;
    if (!input_open(&settings->input, observer, &input, error)) {
        TRY(recording->groups_guessed && error->status == SIEVE_BAD_SETTING);
        visit_ungrouped(recording, visit, context);
        observer_note(observer, "%s", error->message);
        return true;
    }
    for (int i = 0; i < recording->group_count; i++) {
        const struct channel_group *group = &recording->groups[i];
        visit_channels(recording, group->number, group->channels, group->count, visit, context);
    }
    for (int i = 0; !input.continuous && i < input.dataset_count; i++)
        TRY(visit_spikes(&settings->input, &input.datasets[i], visit, context, error));
    return true;
}

bool sieve_machine_describe(const sieve_settings *settings, sieve_machine *machine,
                            sieve_error *error)
{
    AUTO(open_device) cpu = {0};
    TRY(device_open_cpu(&settings->compute, &cpu, error));
    *machine = (sieve_machine){.threads = compute_threads(&settings->compute)};
    snprintf(machine->instructions, sizeof machine->instructions, "%s", cpu.device->name);

    AUTO(pool) pool = {0};
    const char *module = NULL;
    if (module_find(&GPU_MODULE, &pool, &module, &machine->no_gpu))
        snprintf(machine->gpu_module, sizeof machine->gpu_module, "%s", module);
    struct compute_settings on_gpu = settings->compute;
    on_gpu.device = DEVICE_GPU;
    AUTO(open_device) gpu = {0};
    if (device_open(&on_gpu, NULL, NULL, &gpu, &machine->no_gpu))
        snprintf(machine->gpu, sizeof machine->gpu, "%s", gpu.device->name);
    return true;
}

const char *sieve_version(void)
{
    return SIEVE_VERSION;
}
