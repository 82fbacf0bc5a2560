/* A dense probe's result keeps no waveforms, and already has its features channel by channel. */
#include "commands/export/stored_arrays.h"
#include "commands/export/view.h"

/* template_channels.npy has the recording's columns, and the writers want places in the group. */
static bool read_channels(const struct model *model, const char *folder, struct pool *pool,
                          struct export_probe *probe, sieve_error *error)
{
    static const char name[] = "template_channels.npy";
    const struct channel_group *group = &model->detection.group;
    const int64_t count = (int64_t)model->unit_count * probe->width;
    int32_t *channels = TAKE(pool, int32_t, count);
    int32_t *places = TAKE(pool, int32_t, model->detection.columns); /* from 1 */
    const double *columns = NULL;
    TRY(pool_check(pool, error) && stored_arrays_read(folder, name, count, pool, &columns, error));
    for (int i = 0; i < group->count; i++)
        places[group->channels[i]] = i + 1;
    for (int64_t i = 0; i < count; i++) {
        const bool padding = columns[i] == -1 && i % probe->width > 0;
        const bool known = columns[i] >= 0 && columns[i] < model->detection.columns;
        channels[i] = known ? places[(int)columns[i]] - 1 : -1;
        TRY(padding || channels[i] >= 0 || stored_arrays_refuse(folder, name, error));
    }
    probe->channels = channels;
    return true;
}

bool view_probe(const struct stored_group *stored, struct pool *pool, struct export_group *group,
                sieve_error *error)
{
    const struct model *model = &stored->model;
    const char *folder = stored->folder;
    struct export_probe *probe = TAKE(pool, struct export_probe, 1);
    TRY(pool_check(pool, error));
    probe->width = model->channels;
    group->probe = probe;
    group->channels = model->detection.group.count;
    group->columns = model->detection.group.channels;
    group->positions = model->detection.group.probe.positions;
    group->samples = model->samples;
    group->peak = model->detection.before;
    group->microvolts = model->microvolts;
    group->depth = CHANNEL_AXES;
    if (stored->count == 0)
        return true;
    const int columns = group->features.columns;
    TRY((columns % CHANNEL_AXES == 0 && columns / CHANNEL_AXES <= probe->width) ||
        stored_arrays_refuse(folder, "features.npy", error));
    return read_channels(model, folder, pool, probe, error) &&
           stored_arrays_read(folder, "templates.npy",
                              (int64_t)model->unit_count * model_columns(model), pool,
                              &probe->templates, error) &&
           stored_arrays_read(folder, "amplitudes.npy", stored->count, pool, &probe->scales, error);
}
