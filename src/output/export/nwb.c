/* One NWB file with a Units table for all the groups. A unit's id is its cluster's number in phy.
 * Unassigned spikes, and units with no spikes, are left out. */
#include "base/digest.h"
#include "formats/nwb/write.h"
#include "output/export/nwb_session.h"
#include "output/export/timeline.h"

#include <math.h>

static const struct {
    const char *name, *description;
    size_t offset, size;
} MEASURES[] = {
#define MEASURE(field, text)                                                                       \
    {                                                                                              \
#field, text, offsetof(sieve_unit, field), sizeof((sieve_unit){0}.field)                   \
    }
    MEASURE(accuracy, "The sorter's estimate of its accuracy, on which the verdict rests."),
    MEASURE(contamination, "The share of its spikes that are estimated to be another's."),
    MEASURE(snr, "The mean waveform's peak over the noise on its channel."),
    MEASURE(isolation_distance, "The isolation distance, among the features that were clustered."),
    MEASURE(l_ratio, "The L-ratio, among the same features."),
    MEASURE(isi_violation_ratio, "The rate of contaminating spikes over the unit's own, as "
                                 "violations of the refractory period suggest."),
    MEASURE(presence_ratio, "The share of time bins that hold a spike of the unit."),
    MEASURE(false_positives, "The share of its spikes that the model expects to be another's."),
    MEASURE(misses, "The share of the neuron's spikes that the model expects to be elsewhere."),
};

/* Each array has room for a row for every label of every group. */
struct table {
    struct nwb_units units;
    double origin;
    int width, samples; /* of the mean waveforms, or 0 if there are none in volts */

    int64_t *ids;
    uint64_t *ends;
    double *times, *origins, *measures[LENGTH(MEASURES)];
    int32_t *groups, *labels, *channels;
    const char **verdicts;
    float *waveforms;
    struct pool pool;
};

static void table_free(struct table *table)
{
    pool_free(&table->pool);
}

/* NWB holds waveforms in volts, and all of one length and rate. */
static void choose_shape(const struct export_job *job, struct table *table)
{
    int width = 0, samples = 0;
    for (const struct export_group *group = job->groups; group < job->groups + job->group_count;
         group++) {
        if (group->count == 0)
            continue;
        if (!group->microvolts || group->sample_rate <= 0 ||
            group->sample_rate != table->units.sample_rate || (width && group->samples != samples))
            return;
        width = (int)larger(width, export_width(group));
        samples = group->samples;
    }
    table->width = width;
    table->samples = samples;
}

static bool take_arrays(const struct export_job *job, struct table *table, sieve_error *error)
{
    int64_t rows = 0, spikes = 0;
    for (int i = 0; i < job->group_count; i++) {
        rows += export_label_count(&job->groups[i]);
        spikes += job->groups[i].count;
    }
    struct pool *pool = &table->pool;
    table->units.ids = table->ids = TAKE(pool, int64_t, rows);
    table->units.ends = table->ends = TAKE(pool, uint64_t, rows);
    table->units.times = table->times = TAKE(pool, double, spikes);
    table->origins = TAKE(pool, double, rows);
    table->groups = TAKE(pool, int32_t, rows);
    table->labels = TAKE(pool, int32_t, rows);
    table->verdicts = TAKE(pool, const char *, rows);
    table->channels = TAKE(pool, int32_t, (rows * table->width));
    table->waveforms = TAKE(pool, float, (rows * table->width * table->samples));
    for (int i = 0; i < LENGTH(MEASURES); i++)
        table->measures[i] = TAKE(pool, double, rows);
    return pool_check(pool, error);
}

static double measure_of(const sieve_unit *unit, int index)
{
    const void *field = (const char *)unit + MEASURES[index].offset;
    return MEASURES[index].size == sizeof(float) ? *(const float *)field : *(const double *)field;
}

static void describe_unit(const struct export_group *group, int label, struct table *table)
{
    const int64_t row = table->units.count;
    const sieve_unit *unit = label <= group->unit_count ? &group->units[label - 1] : NULL;
    table->groups[row] = group->number;
    table->labels[row] = label;
    table->origins[row] = table->origin;
    table->verdicts[row] = unit ? sieve_verdict_name(unit->verdict) : "unsorted";
    for (int i = 0; i < LENGTH(MEASURES); i++)
        table->measures[i][row] = unit ? measure_of(unit, i) : NAN;
}

static void add_waveform(const struct export_group *group, int label, const double *templates,
                         struct table *table)
{
    const int64_t width = table->width, start = table->units.count * width;
    const double *microvolts = templates + (int64_t)label * export_width(group) * group->samples;
    float *volts = table->waveforms + start * table->samples;
    for (int slot = 0; slot < width; slot++) {
        const int channel = export_channel(group, label, slot);
        table->channels[start + slot] =
            channel >= 0 && group->columns ? group->columns[channel] : channel;
        for (int sample = 0; channel >= 0 && sample < table->samples; sample++)
            volts[sample * width + slot] =
                (float)(1e-6 * microvolts[slot * table->samples + sample]);
    }
}

static bool add_group(const struct export_group *group, int64_t first_id, struct table *table,
                      sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct export_means means = {0};
    uint64_t *places = TAKE(&pool, uint64_t, group->highest + 1); /* sizes, at first */
    TRY(pool_check(&pool, error) &&
        (!table->samples || export_measure(group, &pool, &means, error)));
    for (int64_t row = 0; row < group->count; row++)
        places[group->labels[row]]++;
    for (int label = 1; label <= group->highest; label++) {
        const int64_t row = table->units.count;
        if (places[label] == 0)
            continue;
        describe_unit(group, label, table);
        if (table->samples)
            add_waveform(group, label, means.templates, table);
        const uint64_t start = row > 0 ? table->ends[row - 1] : 0;
        table->ids[row] = first_id + label;
        table->ends[row] = start + places[label];
        places[label] = start;
        table->units.count++;
    }
    for (int64_t spike = 0; spike < group->count; spike++) {
        const int64_t row = group->order[spike];
        if (group->labels[row] > 0)
            table->times[places[group->labels[row]]++] = group->times[row] - table->origin;
    }
    return true;
}

static uint64_t digest_of(const struct nwb_units *units)
{
    const uint64_t spikes = units->count > 0 ? units->ends[units->count - 1] : 0;
    uint64_t digest = digest_bytes(DIGEST_START, units->times, sizeof(double) * spikes);
    digest = digest_bytes(digest, units->ends, sizeof *units->ends * units->count);
    for (int field = 0; field < NWB_FIELD_COUNT; field++)
        digest = digest_text(digest, units->session->fields[field]);
    return digest;
}

struct file_task {
    const struct nwb_units *units;
    sieve_error *error;
};

static bool make_file(const char *path, const void *content)
{
    const struct file_task *task = content;
    return nwb_write(path, task->units, task->error);
}

static bool write_table(const struct table *table, const char *name, struct directory *folder,
                        sieve_error *error)
{
    enum { OWN_COLUMNS = 4 };
    struct nwb_units units = table->units;
    const int64_t n = units.count;
    struct nwb_column columns[OWN_COLUMNS + LENGTH(MEASURES) + 1] = {
        {"quality", "The sorter's verdict.", {(void *)table->verdicts, DTYPE_UNKNOWN, 1, {n}}},
        {"group", "The number of its channel group.", {table->groups, DTYPE_INT32, 1, {n}}},
        {"unit", "Its number within that group.", {table->labels, DTYPE_INT32, 1, {n}}},
        {"rig_clock_offset",
         "The seconds to add to its spike times to get those of the rig's clock.",
         {table->origins, DTYPE_FLOAT64, 1, {n}}}};
    units.columns = columns;
    units.column_count = OWN_COLUMNS;
    for (int i = 0; i < LENGTH(MEASURES); i++)
        columns[units.column_count++] = (struct nwb_column){
            MEASURES[i].name, MEASURES[i].description, {table->measures[i], DTYPE_FLOAT64, 1, {n}}};
    if (table->samples) {
        units.waveforms =
            (struct array){table->waveforms, DTYPE_FLOAT32, 3, {n, table->samples, table->width}};
        columns[units.column_count++] = (struct nwb_column){
            "waveform_channels",
            "The input's channels in waveform_mean, counted from 0 and padded with -1.",
            {table->channels, DTYPE_INT32, 2, {n, table->width}}};
    }
    units.digest = digest_of(&units);
    sieve_error cause = {0};
    if (directory_write_by_path(folder, name, make_file, &(struct file_task){&units, &cause},
                                error))
        return true;
    return cause.status != SIEVE_OK && FAIL(error, cause.status, "%s: %s", name, cause.message);
}

static bool write_nwb(const struct export_job *job, struct directory *folder, sieve_error *error)
{
    const struct timeline timeline = timeline_choose(job);
    AUTO(table) table = {.origin = nwb_session_is_input(job->groups) ? 0 : timeline.origin};
    struct nwb_session *session = TAKE(&table.pool, struct nwb_session, 1);
    /* The name differs from an NWB input's, so that copying the file there replaces nothing. */
    const char *name = pool_print(&table.pool, "%s_units.nwb", export_session_name(job));
    table.units = (struct nwb_units){
        .session = session, .created = job->sorted, .sample_rate = timeline.sample_rate};
    choose_shape(job, &table);
    TRY(take_arrays(job, &table, error) && nwb_session_gather(job, job->observer, session, error));
    for (int i = 0, first_id = 0; i < job->group_count; i++) {
        TRY(job->groups[i].count == 0 || add_group(&job->groups[i], first_id, &table, error));
        first_id += export_label_count(&job->groups[i]);
    }
    if (table.origin != 0)
        timeline_explain(&timeline, job, "the NWB file",
                         "add its column rig_clock_offset to get times on that clock");
    return write_table(&table, name, folder, error);
}

static bool check(const struct export_job *job, sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct nwb_session *session = TAKE(&pool, struct nwb_session, 1);
    return pool_check(&pool, error) && nwb_session_gather(job, NULL, session, error);
}

const struct writer nwb_writer = {.needs_times = true, .check = check, .write = write_nwb};
