/* A Klusters session: base.res.N, .clu.N, .fet.N and .spk.N for each group, and one base.xml. A
 * cluster's number is the label plus 1, so the unassigned spikes are in Klusters' noise cluster.
 * base.seconds.N is our own addition, and has each spike's time on the rig's clock. */
#include "base/observer.h"
#include "base/print_number.h"
#include "output/export/timeline.h"

#include <math.h>

/* Features, and waveforms that do not fit 16 bits as they are, are scaled to reach this. */
static const double FULL_SCALE = 32000;

/* Beside the widest feature, one that varies by less than this share does so by rounding alone. */
static const double FLAT = 1e-9;

/* In volts. With 16 bits, a count is VOLTAGE_RANGE / 2^16 / amplification. */
enum { VOLTAGE_RANGE = 20, USUAL_AMPLIFICATION = 1000 };

struct electrode {
    const struct export_group *group;
    int number;         /* from 1 */
    int first_channel;  /* in the session, unless a recording numbers them */
    double *low, *high; /* per feature */

    /* A constant feature makes KlustaKwik find one cluster, so dead channels are left out. */
    int *live, live_count;

    const struct session *session;
    double *values; /* room for a waveform or its features */
    bool *seen;     /* per label */
};

struct session {
    const struct export_job *job;
    struct electrode *electrodes;
    int channels;
    double factor; /* from the input's counts to those of the .spk */
    struct timeline timeline;
    struct pool pool;
};

static void session_free(struct session *session)
{
    pool_free(&session->pool);
}

/* A probe's units have their features on different channels, which a .fet file cannot express. */
static bool has_features(const struct export_group *group)
{
    return !group->probe;
}

static void find_ranges(struct electrode *electrode)
{
    const struct export_group *group = electrode->group;
    if (!has_features(group)) {
        for (int channel = 0; channel < group->channels; channel++)
            electrode->live[electrode->live_count++] = channel;
        return;
    }
    const int columns = group->features.columns;
    double *low = electrode->low, *high = electrode->high, widest = 0;
    for (int64_t row = 0; row < group->count; row++) {
        export_read(&group->features, row, electrode->values);
        for (int j = 0; j < columns; j++) {
            const double value = electrode->values[j];
            low[j] = row == 0 || value < low[j] ? value : low[j];
            high[j] = row == 0 || value > high[j] ? value : high[j];
        }
    }
    for (int j = 0; j < columns; j++)
        widest = fmax(widest, high[j] - low[j]);
    for (int channel = 0, j = 0; channel < group->channels; channel++, j += group->depth)
        if (high[j] - low[j] >= FLAT * widest)
            electrode->live[electrode->live_count++] = channel;
}

static bool has_waveforms(const struct export_group *group)
{
    return group->dataset && group->samples > 0;
}

/* 1 if all the samples are 16-bit integers already. */
static double choose_factor(const struct session *session)
{
    double largest = 0;
    bool whole = true;
    for (int i = 0; i < session->job->group_count; i++) {
        const struct export_group *group = &session->job->groups[i];
        double *values = session->electrodes[i].values;
        for (int64_t row = 0; has_waveforms(group) && row < group->count; row++) {
            export_read(&group->waveforms, row, values);
            for (int j = 0; j < group->waveforms.columns; j++) {
                largest = fabs(values[j]) > largest ? fabs(values[j]) : largest;
                whole = whole && values[j] >= INT16_MIN && values[j] <= INT16_MAX &&
                        values[j] == (int16_t)values[j];
            }
        }
    }
    return whole ? 1 : FULL_SCALE / largest;
}

static bool prepare(struct session *session, sieve_error *error)
{
    const struct export_job *job = session->job;
    struct pool *pool = &session->pool;
    session->electrodes = TAKE(pool, struct electrode, job->group_count);
    TRY(pool_check(pool, error));
    const bool from_zero = job->recording_columns > 0 || job->groups->number == 0;
    for (int i = 0; i < job->group_count; i++) {
        const struct export_group *group = &job->groups[i];
        const int features = group->features.columns;
        session->electrodes[i] = (struct electrode){
            .group = group,
            .session = session,
            .number = group->number + from_zero,
            .first_channel = session->channels,
            .low = TAKE(pool, double, features),
            .high = TAKE(pool, double, features),
            .live = TAKE(pool, int, group->channels),
            .values = TAKE(pool, double, larger(features, group->waveforms.columns)),
            .seen = TAKE(pool, bool, group->highest + 1)};
        TRY(pool_check(pool, error));
        find_ranges(&session->electrodes[i]);
        session->channels += group->channels;
    }
    session->channels = job->recording_columns ? job->recording_columns : session->channels;
    session->factor = choose_factor(session);
    return true;
}

static void put_number(int64_t number, char after, FILE *file)
{
    char text[PRINT_MOST_BYTES + 1], *end = print_integer(text, number);
    *end++ = after;
    fwrite_unlocked(text, 1, (size_t)(end - text), file);
}

static void put_sample(const struct electrode *electrode, int64_t spike, FILE *file)
{
    const struct export_group *group = electrode->group;
    put_number(timeline_sample(&electrode->session->timeline, group, group->order[spike]), '\n',
               file);
}

static bool fill_times(FILE *file, const void *content)
{
    const struct electrode *electrode = content;
    for (int64_t spike = 0; spike < electrode->group->count; spike++)
        put_sample(electrode, spike, file);
    return true;
}

static bool fill_rig_times(FILE *file, const void *content)
{
    const struct export_group *group = ((const struct electrode *)content)->group;
    for (int64_t spike = 0; spike < group->count; spike++) {
        char text[PRINT_MOST_BYTES + 1],
            *end = print_seconds(text, group->times[group->order[spike]]);
        *end++ = '\n';
        fwrite_unlocked(text, 1, (size_t)(end - text), file);
    }
    return true;
}

/* The first line counts the clusters that have spikes. */
static bool fill_clusters(FILE *file, const void *content)
{
    const struct electrode *electrode = content;
    const struct export_group *group = electrode->group;
    int clusters = 0;
    for (int64_t row = 0; row < group->count; row++) {
        clusters += !electrode->seen[group->labels[row]];
        electrode->seen[group->labels[row]] = true;
    }
    put_number(clusters, '\n', file);
    for (int64_t spike = 0; spike < group->count; spike++)
        put_number(group->labels[group->order[spike]] + 1, '\n', file);
    return true;
}

static int64_t scaled_feature(const struct electrode *electrode, int column)
{
    const double low = electrode->low[column], range = electrode->high[column] - low;
    return range > 0 ? llrint(FULL_SCALE * (2 * (electrode->values[column] - low) / range - 1)) : 0;
}

static bool fill_features(FILE *file, const void *content)
{
    const struct electrode *electrode = content;
    const struct export_group *group = electrode->group;
    put_number(electrode->live_count * group->depth + 1, '\n', file);
    for (int64_t spike = 0; spike < group->count; spike++) {
        export_read(&group->features, group->order[spike], electrode->values);
        for (int i = 0; i < electrode->live_count; i++)
            for (int axis = 0; axis < group->depth; axis++)
                put_number(scaled_feature(electrode, electrode->live[i] * group->depth + axis), ' ',
                           file);
        put_sample(electrode, spike, file);
    }
    return true;
}

static bool fill_waveforms(FILE *file, const void *content)
{
    const struct electrode *electrode = content;
    const struct export_group *group = electrode->group;
    AUTO(pool) pool = {0};
    int16_t *record = TAKE(&pool, int16_t, group->waveforms.columns);
    TRY(record);
    for (int64_t spike = 0; spike < group->count; spike++) {
        export_read(&group->waveforms, group->order[spike], electrode->values);
        int16_t *to = record;
        for (int sample = 0; sample < group->samples; sample++)
            for (int i = 0; i < electrode->live_count; i++)
                *to++ =
                    (int16_t)lrint(electrode->session->factor *
                                   electrode->values[electrode->live[i] * group->samples + sample]);
        fwrite(record, sizeof *record, (size_t)(to - record), file);
    }
    return true;
}

/* The session has one gain, so the channels' own is given only if they share it. */
static long choose_amplification(const struct session *session)
{
    double gain = 0;
    for (int i = 0; i < session->job->group_count; i++) {
        const struct electrode *electrode = &session->electrodes[i];
        const struct export_group *group = electrode->group;
        for (int j = 0; group->count > 0 && j < electrode->live_count; j++) {
            const double own = fabs(export_gain(group, electrode->live[j]));
            if (!group->microvolts || (gain > 0 && own != gain))
                return USUAL_AMPLIFICATION;
            gain = own;
        }
    }
    return gain > 0 ? lrint(fmax(1, 1e6 * VOLTAGE_RANGE / 65536 * session->factor / gain))
                    : USUAL_AMPLIFICATION;
}

static void print_channels(const struct electrode *electrode, FILE *file)
{
    const int *columns = electrode->group->columns;
    for (const int *live = electrode->live; live < electrode->live + electrode->live_count; live++)
        fprintf(file, "<channel>%d</channel>",
                columns ? columns[*live] : electrode->first_channel + *live);
}

/* A file's number is its group's place in the list, so a number that is not used gets an empty one.
 */
static void print_spike_groups(const struct session *session, FILE *file)
{
    const struct electrode *end = session->electrodes + session->job->group_count;
    int number = 1;
    for (const struct electrode *electrode = session->electrodes; electrode < end; electrode++) {
        const struct export_group *group = electrode->group;
        while (number++ < electrode->number)
            fputs("   <group><channels/></group>\n", file);
        fputs("   <group>\n    <channels>", file);
        print_channels(electrode, file);
        fprintf(
            file,
            "</channels>\n    <nSamples>%d</nSamples>\n    <peakSampleIndex>%d</peakSampleIndex>\n"
            "    <nFeatures>%d</nFeatures>\n   </group>\n",
            group->samples, group->samples ? group->peak + 1 : 0, group->depth);
    }
}

static bool fill_parameters(FILE *file, const void *content)
{
    const struct session *session = content;
    const struct export_job *job = session->job;
    fprintf(file,
            "<?xml version=\"1.0\"?>\n<parameters creator=\"spikesieve\" version=\"1.0\">\n"
            " <acquisitionSystem>\n  <nBits>16</nBits>\n  <nChannels>%d</nChannels>\n"
            "  <samplingRate>%.17g</samplingRate>\n  <voltageRange>%d</voltageRange>\n"
            "  <amplification>%ld</amplification>\n  <offset>0</offset>\n </acquisitionSystem>\n"
            " <anatomicalDescription>\n  <channelGroups>\n",
            session->channels, session->timeline.sample_rate, VOLTAGE_RANGE,
            choose_amplification(session));
    for (int i = 0; i < job->group_count; i++) {
        fputs("   <group>", file);
        print_channels(&session->electrodes[i], file);
        fputs("</group>\n", file);
    }
    fputs("  </channelGroups>\n </anatomicalDescription>\n <spikeDetection>\n  <channelGroups>\n",
          file);
    print_spike_groups(session, file);
    fputs("  </channelGroups>\n </spikeDetection>\n</parameters>\n", file);
    return true;
}

static bool write_electrode(const struct electrode *electrode, const char *base,
                            struct directory *folder, sieve_error *error)
{
    static const struct {
        const char *extension;
        file_filler *fill;
    } files[] = {{"res", fill_times},
                 {"clu", fill_clusters},
                 {"seconds", fill_rig_times},
                 {"fet", fill_features},
                 {"spk", fill_waveforms}};
    AUTO(pool) pool = {0};
    const int count =
        LENGTH(files) - !has_waveforms(electrode->group) - !has_features(electrode->group);
    for (int i = 0; i < count; i++) {
        const char *name =
            pool_print(&pool, "%s.%s.%d", base, files[i].extension, electrode->number);
        TRY(pool_check(&pool, error) &&
            directory_write(folder, name, files[i].fill, electrode, error));
    }
    return true;
}

/* Klusters counts the spikes by the size of the .spk, and demands a waveform's length. */
static void note_missing_waveforms(const struct export_job *job)
{
    const struct export_group *lacking = NULL;
    for (const struct export_group *group = job->groups; group < job->groups + job->group_count;
         group++)
        if (group->count > 0 && !has_waveforms(group) && (!lacking || group->probe))
            lacking = group;
    if (!lacking)
        return;
    const char *cause = lacking->samples ? "is not available" : "holds features, not waveforms";
    observer_note(job->observer,
                  "%s: %s, so there is no .spk file and Klusters cannot open the export; "
                  "%sNeuroScope and SpikeInterface do not need one",
                  lacking->path,
                  lacking->probe ? "is from a dense probe, whose waveforms are not kept" : cause,
                  has_features(lacking) ? "KlustaKwik, " : "");
}

static bool write_klusters(const struct export_job *job, struct directory *folder,
                           sieve_error *error)
{
    AUTO(session) session = {.job = job, .timeline = timeline_choose(job)};
    const char *base = export_session_name(job);
    const char *parameters = pool_print(&session.pool, "%s.xml", base);
    TRY(prepare(&session, error));
    note_missing_waveforms(job);
    timeline_explain(&session.timeline, job, "Klusters",
                     "the .seconds files have each spike's time on that clock");
    for (int i = 0; i < job->group_count; i++)
        TRY(job->groups[i].count == 0 ||
            write_electrode(&session.electrodes[i], base, folder, error));
    return directory_write(folder, parameters, fill_parameters, &session, error);
}

static const char *objection(const struct export_job *job, const struct export_group *group)
{
    for (int i = 0; group->count > 0 && i < job->group_count; i++)
        if (job->groups[i].count > 0 && job->groups[i].sample_rate != group->sample_rate)
            return "has one sample rate for all groups, and these differ; sort them apart";
    return NULL;
}

const struct writer klusters_writer = {.needs_times = true,
                                       .needs_rate = true,
                                       .stores_waveforms = true,
                                       .objection = objection,
                                       .write = write_klusters};
