/* One folder for phy's template GUI. A cluster has a template, features and waveforms only on its
 * own channels. With a single group, a cluster's number is the label. */
#include "base/algebra.h"
#include "formats/npy.h"
#include "output/export/phy_layout.h"
#include "output/export/phy_params.h"

#include <math.h>

enum { MOST_STORED_A_CLUSTER = 2000, MOST_STORED_BYTES = 256 << 20 };

struct phy {
    struct phy_layout layout;
    int depth;         /* features a channel */
    double *values;    /* room for a waveform or its features */
    float *transposed; /* the same, with the channel last */
    int *slots;        /* room for a number for each channel */
    int64_t *stored;   /* the spikes whose waveforms are stored, by their place in time */
    int64_t stored_count;
    struct pool pool;
};

static void phy_free(struct phy *phy)
{
    phy_layout_free(&phy->layout);
    pool_free(&phy->pool);
}

static int cluster_of(const struct phy *phy, int64_t index)
{
    const struct phy_spike *spike = &phy->layout.spikes[index];
    return spike->part->first_cluster + spike->part->group->labels[spike->row];
}

static int64_t size_of(const struct phy_cluster *cluster)
{
    return cluster->part ? cluster->part->means.sizes[cluster->label] : 0;
}

static const double *template_of(const struct phy_cluster *cluster)
{
    const struct phy_group *part = cluster->part;
    return part->means.templates +
           (size_t)cluster->label * export_width(part->group) * part->group->samples;
}

static const int32_t *channels_of(const struct phy *phy, int64_t cluster)
{
    return phy->layout.cluster_channels + cluster * phy->layout.width;
}

/* Chooses the spikes whose waveforms are stored: an evenly spaced sample of each cluster. */
static bool choose_stored(struct phy *phy, sieve_error *error)
{
    const struct phy_layout *layout = &phy->layout;
    const int64_t bytes =
        (int64_t)sizeof(float) * layout->width * layout->samples * layout->cluster_count;
    const int64_t most =
        larger(PHY_FEWEST, smaller(MOST_STORED_A_CLUSTER, MOST_STORED_BYTES / bytes));
    int64_t *credits = TAKE(&phy->pool, int64_t, layout->cluster_count);
    phy->stored =
        TAKE(&phy->pool, int64_t, smaller(layout->spike_count, most * layout->cluster_count));
    TRY(pool_check(&phy->pool, error));
    for (int64_t spike = 0; spike < layout->spike_count; spike++) {
        const int cluster = cluster_of(phy, spike);
        const int64_t size = size_of(&layout->clusters[cluster]);
        credits[cluster] += most;
        if (credits[cluster] >= size) {
            credits[cluster] -= size;
            phy->stored[phy->stored_count++] = spike;
        }
    }
    return true;
}

#define PUT(type, value, file) fwrite_unlocked(&(type){(type)(value)}, sizeof(type), 1, file)

/* Turns (channels, length) values into rows `first` and on of a (rows, width) array of zeros. */
static size_t transpose(const struct phy *phy, const double *values, int channels, int length,
                        int first, int rows, int64_t width)
{
    memset(phy->transposed, 0, sizeof(float) * rows * width);
    for (int channel = 0; channel < channels; channel++)
        for (int i = 0; i < length; i++)
            phy->transposed[(first + i) * width + channel] = (float)*values++;
    return (size_t)(rows * width);
}

static size_t transpose_waveform(const struct phy *phy, const struct export_group *group,
                                 const double *values)
{
    return transpose(phy, values, export_width(group), group->samples,
                     phy->layout.peak - group->peak, phy->layout.samples, phy->layout.width);
}

static void put_sample(const struct phy *phy, int64_t spike, FILE *file)
{
    PUT(int64_t, phy->layout.spikes[spike].sample, file);
}

static void put_rig_time(const struct phy *phy, int64_t index, FILE *file)
{
    const struct phy_spike *spike = &phy->layout.spikes[index];
    PUT(double, spike->part->group->times[spike->row], file);
}

static void put_row(const struct phy *phy, int64_t spike, FILE *file)
{
    PUT(int64_t, phy->layout.spikes[spike].row, file);
}

static void put_group(const struct phy *phy, int64_t spike, FILE *file)
{
    PUT(int32_t, phy->layout.spikes[spike].part->group->number, file);
}

static void put_cluster(const struct phy *phy, int64_t spike, FILE *file)
{
    PUT(int32_t, cluster_of(phy, spike), file);
}

static void put_amplitude(const struct phy *phy, int64_t index, FILE *file)
{
    const struct phy_spike *spike = &phy->layout.spikes[index];
    PUT(float, spike->part->means.amplitudes[spike->row], file);
}

static void put_features(const struct phy *phy, int64_t index, FILE *file)
{
    const struct phy_spike *spike = &phy->layout.spikes[index];
    const struct export_group *group = spike->part->group;
    export_read(&group->features, spike->row, phy->values);
    const size_t count = transpose(phy, phy->values, group->features.columns / phy->depth,
                                   phy->depth, 0, phy->depth, phy->layout.feature_width);
    fwrite_unlocked(phy->transposed, sizeof(float), count, file);
}

/* phy drops a sparse template's flat channels, and fails if none is left. */
static void put_template(const struct phy *phy, int64_t index, FILE *file)
{
    const struct phy_cluster *cluster = &phy->layout.clusters[index];
    const size_t count =
        cluster->part ? transpose_waveform(phy, cluster->part->group, template_of(cluster))
                      : transpose(phy, NULL, 0, 0, 0, phy->layout.samples, phy->layout.width);
    phy->transposed[0] = phy->transposed[0] != 0 ? phy->transposed[0] : 1e-20F;
    fwrite(phy->transposed, sizeof(float), count, file);
}

static void put_feature_channels(const struct phy *phy, int64_t cluster, FILE *file)
{
    fwrite(channels_of(phy, cluster), sizeof(int32_t), (size_t)phy->layout.feature_width, file);
}

/* The cosine between two templates. `slots` has 1 + each channel's place in the first, or 0. */
static double cosine_between(const struct phy *phy, int64_t first, int64_t second)
{
    const struct phy_cluster *a = &phy->layout.clusters[first], *b = &phy->layout.clusters[second];
    if (!a->part || a->part != b->part)
        return 0;
    const int64_t samples = a->part->group->samples, width = export_width(a->part->group);
    const double *one = template_of(a), *other = template_of(b);
    const int32_t *channels = channels_of(phy, second);
    double product = 0;
    for (int slot = 0; slot < width; slot++)
        if (channels[slot] >= 0 && phy->slots[channels[slot]] > 0)
            product += dot(one + (phy->slots[channels[slot]] - 1) * samples, other + slot * samples,
                           samples);
    if (product == 0)
        return 0;
    return product / sqrt(dot(one, one, width * samples) * dot(other, other, width * samples));
}

static void put_similarities(const struct phy *phy, int64_t cluster, FILE *file)
{
    const int32_t *channels = channels_of(phy, cluster);
    memset(phy->slots, 0, sizeof *phy->slots * phy->layout.channel_count);
    for (int slot = 0; slot < phy->layout.width; slot++)
        if (channels[slot] >= 0)
            phy->slots[channels[slot]] = slot + 1;
    for (int other = 0; other < phy->layout.cluster_count; other++)
        PUT(float, cosine_between(phy, cluster, other), file);
}

static void put_identity(const struct phy *phy, int64_t channel, FILE *file)
{
    for (int other = 0; other < phy->layout.channel_count; other++)
        PUT(float, other == channel, file);
}

static void put_stored_channels(const struct phy *phy, int64_t index, FILE *file)
{
    fwrite(channels_of(phy, cluster_of(phy, phy->stored[index])), sizeof(int32_t),
           (size_t)phy->layout.width, file);
}

static void put_stored_waveform(const struct phy *phy, int64_t index, FILE *file)
{
    const struct phy_spike *spike = &phy->layout.spikes[phy->stored[index]];
    export_read_microvolts(spike->part->group, spike->row, phy->values);
    const size_t count = transpose_waveform(phy, spike->part->group, phy->values);
    fwrite(phy->transposed, sizeof(float), count, file);
}

/* An array that is either in memory, or written one row at a time by `put`. */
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

/* An array with no rows is left out. The templates of a single wire or tetrode are dense. */
static bool write_arrays(const struct phy *phy, struct directory *folder, sieve_error *error)
{
    const struct phy_layout *layout = &phy->layout;
    const int64_t n = layout->spike_count, k = layout->cluster_count, c = layout->channel_count;
    const int64_t t = layout->samples, w = layout->width, f = layout->feature_width;
    const int64_t m = phy->stored_count;
    const int64_t sparse = layout->part_count > 1 || layout->has_probe ? k : 0;
    const int32_t *channels = layout->cluster_channels;
    /* clang-format off */
    const struct phy_array arrays[] = {
        {"spike_times.npy",       {NULL, DTYPE_INT64, 1, {n}},                   put_sample},
        {"spike_templates.npy",   {NULL, DTYPE_INT32, 1, {n}},                   put_cluster},
        {"spike_clusters.npy",    {NULL, DTYPE_INT32, 1, {n}},                   put_cluster},
        {"input_rows.npy",        {NULL, DTYPE_INT64, 1, {n}},                   put_row},
        {"input_groups.npy",      {NULL, DTYPE_INT32, 1, {n}},                   put_group},
        {"rig_times.npy",         {NULL, DTYPE_FLOAT64, 1, {n}},                 put_rig_time},
        {"amplitudes.npy",        {NULL, DTYPE_FLOAT32, 1, {n}},                 put_amplitude},
        {"pc_features.npy",       {NULL, DTYPE_FLOAT32, 3, {n, phy->depth, f}},  put_features},
        {"pc_feature_ind.npy",    {NULL, DTYPE_INT32, 2, {k, f}},                put_feature_channels},
        {"templates.npy",         {NULL, DTYPE_FLOAT32, 3, {k, t, w}},           put_template},
        {"template_ind.npy",      {channels, DTYPE_INT32, 2, {sparse, w}},       NULL},
        {"similar_templates.npy", {NULL, DTYPE_FLOAT32, 2, {k, k}},              put_similarities},
        {"channel_map.npy",       {layout->columns, DTYPE_INT32, 1, {c}},        NULL},
        {"channel_shanks.npy",    {layout->shanks, DTYPE_INT32, 1, {c}},         NULL},
        {"channel_positions.npy", {layout->positions, DTYPE_FLOAT32, 2, {c, 2}}, NULL},
        {"whitening_mat.npy",     {NULL, DTYPE_FLOAT32, 2, {c, c}},              put_identity},
        {"whitening_mat_inv.npy", {NULL, DTYPE_FLOAT32, 2, {c, c}},              put_identity},
        {"_phy_spikes_subset.spikes.npy",    {phy->stored, DTYPE_INT64, 1, {m}}, NULL},
        {"_phy_spikes_subset.channels.npy",  {NULL, DTYPE_INT32, 2, {m, w}},     put_stored_channels},
        {"_phy_spikes_subset.waveforms.npy", {NULL, DTYPE_FLOAT32, 3, {m, t, w}}, put_stored_waveform},
    };
    /* clang-format on */
    for (const struct phy_array *entry = arrays; entry < arrays + LENGTH(arrays); entry++)
        if (entry->array.shape[0] > 0)
            TRY(directory_write(folder, entry->name, fill_array, &(struct array_task){phy, entry},
                                error));
    return true;
}

/* A column of phy's table of clusters. Each has a file of its own, as phy saves them. */
struct phy_column {
    const struct phy_layout *layout;
    const char *name;
    void (*print)(const struct phy_cluster *cluster, FILE *file);
};

static void print_verdict(const struct phy_cluster *cluster, FILE *file)
{
    const struct export_group *group = cluster->part->group;
    const char *word = "unsorted";
    if (cluster->label <= group->unit_count) {
        const sieve_verdict verdict =
            cluster->label > 0 ? group->units[cluster->label - 1].verdict : SIEVE_NOISE;
        word = verdict == SIEVE_GOOD         ? "good"
               : verdict == SIEVE_MULTI_UNIT ? "mua"
               : verdict == SIEVE_NOISE      ? "noise"
                                             : word;
    }
    fputs(word, file);
}

static void print_group(const struct phy_cluster *cluster, FILE *file)
{
    fprintf(file, "%d", cluster->part->group->number);
}

static void print_label(const struct phy_cluster *cluster, FILE *file)
{
    fprintf(file, "%d", cluster->label);
}

static bool fill_column(FILE *file, const void *content)
{
    const struct phy_column *column = content;
    fprintf(file, "cluster_id\t%s\n", column->name);
    for (int cluster = 0; cluster < column->layout->cluster_count; cluster++)
        if (size_of(&column->layout->clusters[cluster]) > 0) {
            fprintf(file, "%d\t", cluster);
            column->print(&column->layout->clusters[cluster], file);
            fputc('\n', file);
        }
    return true;
}

static bool write_columns(const struct phy_layout *layout, struct directory *folder,
                          sieve_error *error)
{
    TRY(directory_write(folder, "cluster_group.tsv", fill_column,
                        &(struct phy_column){layout, "group", print_verdict}, error));
    return layout->part_count == 1 ||
           (directory_write(folder, "cluster_channel_group.tsv", fill_column,
                            &(struct phy_column){layout, "channel_group", print_group}, error) &&
            directory_write(folder, "cluster_unit.tsv", fill_column,
                            &(struct phy_column){layout, "unit", print_label}, error));
}

static bool check_count(const struct export_job *job, sieve_error *error)
{
    int64_t count = 0;
    for (int i = 0; i < job->group_count; i++)
        count += job->groups[i].count;
    return count >= PHY_FEWEST ||
           FAIL(error, SIEVE_BAD_SETTING,
                "%s: the phy export needs two spikes or more; choose another format",
                job->groups->path);
}

static bool write_phy(const struct export_job *job, struct directory *folder, sieve_error *error)
{
    AUTO(phy) phy = {0};
    const struct phy_layout *layout = &phy.layout;
    struct phy_params params;
    TRY(check_count(job, error) && phy_layout_make(job, &phy.layout, error) &&
        phy_params_link(job, &phy.pool, &params, error));
    const struct export_group *first = layout->spikes->part->group;
    phy.depth = first->depth;
    phy.values = TAKE(&phy.pool, double, ((int64_t)layout->width * layout->samples));
    phy.transposed = TAKE(&phy.pool, float, ((int64_t)layout->width * layout->samples));
    phy.slots = TAKE(&phy.pool, int, layout->channel_count);
    TRY(pool_check(&phy.pool, error));
    /* Once some waveforms are stored, phy shows no others. */
    TRY(!first->dataset || layout->has_probe || choose_stored(&phy, error));

    timeline_explain(&layout->timeline, job, "phy",
                     "rig_times.npy has each spike's time on that clock");
    params.sample_rate = layout->timeline.sample_rate;
    params.columns = params.columns ? params.columns : layout->channel_count;
    return write_arrays(&phy, folder, error) && write_columns(layout, folder, error) &&
           directory_write(folder, "params.py", phy_params_fill, &params, error);
}

static const char *objection(const struct export_job *job, const struct export_group *group)
{
    (void)job;
    return group->count > 0 && group->samples == 0
               ? "needs waveforms, and these are features; nwb can hold their units"
               : NULL;
}

/* A recording's spikes cannot be counted before the sort. */
static bool check(const struct export_job *job, sieve_error *error)
{
    return job->recording_columns > 0 || check_count(job, error);
}

const struct writer phy_writer = {.needs_times = true,
                                  .needs_rate = true,
                                  .stores_waveforms = true,
                                  .objection = objection,
                                  .check = check,
                                  .write = write_phy};
