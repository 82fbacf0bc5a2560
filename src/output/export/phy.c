/* A folder for phy's template GUI, for each group. Cluster numbers are the labels, so cluster 0
 * holds the unassigned spikes.
 *
 * phy drops every axis of length 1 as it loads. So there are always two templates, a single channel
 * gets a flat companion, and a group needs two spikes. */
#include "base/algebra.h"
#include "base/observer.h"
#include "formats/npy.h"
#include "output/export/phy_params.h"

#include <math.h>

enum { MOST_STORED_A_CLUSTER = 2000, MOST_STORED_BYTES = 256 << 20, FEWEST = 2 };

/* Between the channels, which are drawn in two columns. */
static const float PITCH = 20;

struct phy {
    const struct export_group *group;
    bool linked;            /* to the trace, which the times must then point into */
    int clusters, channels; /* with the padding */
    double *values;         /* room for a waveform or its features */
    float *turned;          /* the same, with the channel last */

    int64_t *sizes;    /* per cluster */
    double *templates; /* clusters x the group's columns */
    float *amplitudes; /* per spike, by time */
    int64_t *stored;   /* the spikes whose waveforms are stored, by their place in time */
    int64_t stored_count;
    struct pool pool;
};

static void phy_free(struct phy *phy)
{
    pool_free(&phy->pool);
}

static double *template_of(const struct phy *phy, int cluster)
{
    return phy->templates + (size_t)cluster * phy->group->waveforms.columns;
}

/* The farthest point from the baseline, as for a unit. */
static float amplitude_of(const struct export_group *group, const double *waveform)
{
    double amplitude = 0;
    for (int channel = 0; channel < group->channels; channel++) {
        const double baseline = group->baselines[channel] * export_gain(group, channel);
        for (int sample = 0; sample < group->samples; sample++) {
            const double height = fabs(*waveform++ - baseline);
            amplitude = height > amplitude ? height : amplitude;
        }
    }
    return (float)amplitude;
}

static void measure(const struct phy *phy)
{
    const struct export_group *group = phy->group;
    for (int64_t spike = 0; spike < group->count; spike++)
        phy->sizes[group->labels[spike]]++;
    for (int64_t spike = 0; spike < group->count; spike++) {
        const int64_t row = group->order[spike];
        const int cluster = group->labels[row];
        export_read_microvolts(group, row, phy->values);
        add_scaled(template_of(phy, cluster), 1 / (double)phy->sizes[cluster], phy->values,
                   group->waveforms.columns);
        phy->amplitudes[spike] = amplitude_of(group, phy->values);
    }
}

/* Up to `most` of each cluster, evenly through it. */
static bool choose_stored(struct phy *phy, sieve_error *error)
{
    const struct export_group *group = phy->group;
    const int64_t bytes = (int64_t)sizeof(float) * phy->channels * group->samples * phy->clusters;
    const int64_t most = larger(FEWEST, smaller(MOST_STORED_A_CLUSTER, MOST_STORED_BYTES / bytes));
    int64_t *credits = TAKE(&phy->pool, int64_t, phy->clusters);
    phy->stored = TAKE(&phy->pool, int64_t, smaller(group->count, most * phy->clusters));
    TRY(pool_check(&phy->pool, error));
    for (int64_t spike = 0; spike < group->count; spike++) {
        const int cluster = group->labels[group->order[spike]];
        credits[cluster] += most;
        if (credits[cluster] >= phy->sizes[cluster]) {
            credits[cluster] -= phy->sizes[cluster];
            phy->stored[phy->stored_count++] = spike;
        }
    }
    return true;
}

static void put_float(double value, FILE *file)
{
    fwrite_unlocked(&(float){(float)value}, sizeof(float), 1, file);
}

static void put_int32(int32_t value, FILE *file)
{
    fwrite_unlocked(&value, sizeof value, 1, file);
}

/* Writes (channels, length) values as (length, channels). */
static void put_turned(const struct phy *phy, const double *values, int length, FILE *file)
{
    const int channels = phy->group->channels;
    float *to = phy->turned;
    for (int i = 0; i < length; i++)
        for (int channel = 0; channel < phy->channels; channel++)
            *to++ = channel < channels ? (float)values[channel * length + i] : 0;
    fwrite(phy->turned, sizeof *to, (size_t)(to - phy->turned), file);
}

static void put_times(const struct phy *phy, int64_t spike, FILE *file)
{
    const int64_t row = phy->group->order[spike];
    const int64_t sample = phy->linked ? phy->group->frames[row] : export_sample(phy->group, row);
    fwrite_unlocked(&sample, sizeof sample, 1, file);
}

static void put_cluster(const struct phy *phy, int64_t spike, FILE *file)
{
    put_int32(phy->group->labels[phy->group->order[spike]], file);
}

static void put_features(const struct phy *phy, int64_t spike, FILE *file)
{
    export_read(&phy->group->features, phy->group->order[spike], phy->values);
    put_turned(phy, phy->values, phy->group->depth, file);
}

static void put_template(const struct phy *phy, int64_t cluster, FILE *file)
{
    put_turned(phy, template_of(phy, (int)cluster), phy->group->samples, file);
}

/* The cosine between templates. */
static void put_similarities(const struct phy *phy, int64_t cluster, FILE *file)
{
    const int columns = phy->group->waveforms.columns;
    const double *own = template_of(phy, (int)cluster), square = dot(own, own, columns);
    for (int i = 0; i < phy->clusters; i++) {
        const double *other = template_of(phy, i);
        const double lengths = sqrt(square * dot(other, other, columns));
        put_float(lengths > 0 ? dot(own, other, columns) / lengths : 0, file);
    }
}

static void put_column(const struct phy *phy, int64_t channel, FILE *file)
{
    const struct export_group *group = phy->group;
    put_int32(group->columns ? group->columns[channel % group->channels] : (int32_t)channel, file);
}

static void put_position(const struct phy *phy, int64_t channel, FILE *file)
{
    const int64_t column = channel % 2, level = (phy->channels - 1) / 2 - channel / 2;
    put_float(PITCH * (float)column, file);
    put_float(PITCH * (float)level, file);
}

static void put_identity(const struct phy *phy, int64_t channel, FILE *file)
{
    for (int other = 0; other < phy->channels; other++)
        put_float(other == channel, file);
}

static void put_all_channels(const struct phy *phy, int64_t index, FILE *file)
{
    (void)index;
    for (int channel = 0; channel < phy->channels; channel++)
        put_int32(channel, file);
}

static void put_waveform(const struct phy *phy, int64_t index, FILE *file)
{
    export_read_microvolts(phy->group, phy->group->order[phy->stored[index]], phy->values);
    put_turned(phy, phy->values, phy->group->samples, file);
}

/* An array that is either at hand, or written one row at a time by `put`. */
struct phy_array {
    const char *name;
    struct array array;
    void (*put)(const struct phy *phy, int64_t index, FILE *file);
};

struct array_task {
    const struct phy *phy;
    const struct phy_array *entry;
};

static bool fill_array(FILE *file, const void *content)
{
    const struct array_task *task = content;
    const struct phy_array *entry = task->entry;
    if (!entry->put)
        return npy_fill(file, &entry->array);
    npy_write_header(file, &entry->array);
    for (int64_t index = 0; index < entry->array.shape[0]; index++)
        entry->put(task->phy, index, file);
    return true;
}

static bool write_arrays(const struct phy *phy, struct directory *folder, sieve_error *error)
{
    const struct export_group *group = phy->group;
    const int64_t n = group->count, k = phy->clusters, c = phy->channels, t = group->samples;
    const int64_t m = phy->stored_count;
    /* clang-format off */
    const struct phy_array arrays[] = {
        {"spike_times.npy",       {NULL, DTYPE_INT64, 1, {n}},                    put_times},
        {"spike_templates.npy",   {NULL, DTYPE_INT32, 1, {n}},                    put_cluster},
        {"spike_clusters.npy",    {NULL, DTYPE_INT32, 1, {n}},                    put_cluster},
        {"input_rows.npy",        {group->order, DTYPE_INT64, 1, {n}},            NULL},
        {"amplitudes.npy",        {phy->amplitudes, DTYPE_FLOAT32, 1, {n}},       NULL},
        {"pc_features.npy",       {NULL, DTYPE_FLOAT32, 3, {n, group->depth, c}}, put_features},
        {"pc_feature_ind.npy",    {NULL, DTYPE_INT32, 2, {k, c}},                 put_all_channels},
        {"templates.npy",         {NULL, DTYPE_FLOAT32, 3, {k, t, c}},            put_template},
        {"similar_templates.npy", {NULL, DTYPE_FLOAT32, 2, {k, k}},               put_similarities},
        {"channel_map.npy",       {NULL, DTYPE_INT32, 1, {c}},                    put_column},
        {"channel_positions.npy", {NULL, DTYPE_FLOAT32, 2, {c, 2}},               put_position},
        {"whitening_mat.npy",     {NULL, DTYPE_FLOAT32, 2, {c, c}},               put_identity},
        {"whitening_mat_inv.npy", {NULL, DTYPE_FLOAT32, 2, {c, c}},               put_identity},
        {"_phy_spikes_subset.spikes.npy",    {phy->stored, DTYPE_INT64, 1, {m}},  NULL},
        {"_phy_spikes_subset.channels.npy",  {NULL, DTYPE_INT32, 2, {m, c}},      put_all_channels},
        {"_phy_spikes_subset.waveforms.npy", {NULL, DTYPE_FLOAT32, 3, {m, t, c}}, put_waveform},
    };
    /* clang-format on */
    for (const struct phy_array *entry = arrays; entry < arrays + LENGTH(arrays); entry++)
        if (entry->array.shape[0] > 0)
            TRY(directory_write(folder, entry->name, fill_array, &(struct array_task){phy, entry},
                                error));
    return true;
}

static bool fill_cluster_groups(FILE *file, const void *content)
{
    static const char *const words[] = {[SIEVE_NOISE] = "noise",
                                        [SIEVE_MULTI_UNIT] = "mua",
                                        [SIEVE_GOOD] = "good",
                                        [SIEVE_UNSURE] = "unsorted"};
    const struct phy *phy = content;
    fputs("cluster_id\tgroup\n", file);
    for (int cluster = 0; cluster < phy->clusters; cluster++) {
        const char *word = cluster == 0 ? words[SIEVE_NOISE]
                           : cluster > phy->group->unit_count
                               ? "unsorted"
                               : words[phy->group->units[cluster - 1].verdict];
        if (phy->sizes[cluster] > 0)
            fprintf(file, "%d\t%s\n", cluster, word);
    }
    return true;
}

static bool write_group(const struct export_group *group, struct phy_params params,
                        struct directory *folder, sieve_error *error)
{
    AUTO(phy) phy = {.group = group,
                     .linked = params.paths,
                     .clusters = (int)larger(FEWEST, group->highest + 1),
                     .channels = (int)larger(FEWEST, group->channels)};
    const int64_t columns = group->waveforms.columns;
    phy.values = TAKE(&phy.pool, double, columns);
    phy.turned = TAKE(&phy.pool, float, (FEWEST * columns));
    phy.sizes = TAKE(&phy.pool, int64_t, phy.clusters);
    phy.templates = TAKE(&phy.pool, double, (phy.clusters * columns));
    phy.amplitudes = TAKE(&phy.pool, float, group->count);
    TRY(pool_check(&phy.pool, error));
    measure(&phy);
    TRY(!group->dataset || choose_stored(&phy, error));

    params.sample_rate = group->sample_rate;
    params.columns = params.columns ? params.columns : phy.channels;
    return write_arrays(&phy, folder, error) &&
           directory_write(folder, "cluster_group.tsv", fill_cluster_groups, &phy, error) &&
           directory_write(folder, "params.py", phy_params_fill, &params, error);
}

static bool write_phy(const struct export_job *job, struct directory *folder, sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct phy_params params;
    TRY(phy_params_link(job, &pool, &params, error));
    if (job->group_count == 1 && job->groups->count < FEWEST)
        return FAIL(error, SIEVE_BAD_INPUT, "phy cannot open fewer than %d spikes", FEWEST);
    if (job->group_count == 1)
        return write_group(job->groups, params, folder, error);
    for (const struct export_group *group = job->groups; group < job->groups + job->group_count;
         group++)
        if (group->count < FEWEST)
            observer_note(job->observer,
                          "group %d is left out: phy cannot open fewer than %d spikes",
                          group->number, FEWEST);
        else
            TRY(directory_enter_group(folder, group->number, error) &&
                write_group(group, params, folder, error) && directory_leave_group(folder, error));
    return true;
}

static const char *objection(const struct export_job *job, const struct export_group *group)
{
    if (job->group_count == 1 && job->recording_columns == 0 && group->count < FEWEST)
        return "needs two spikes or more; choose another format";
    if (group->count > 0 && group->samples == 0)
        return "needs waveforms, and these are features; klusters can hold them";
    return NULL;
}

const struct writer phy_writer = {
    .needs_clock = true, .stores_waveforms = true, .objection = objection, .write = write_phy};
