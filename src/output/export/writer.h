/* The one way out to other programs. A new format is one file that defines a `struct writer`, a
 * name in output.export, and an entry in the table in writer.c. */
#pragma once

#include "input/reader.h"
#include "output/directory.h"

#include <time.h>

/* On a dense probe a unit lies on a few of the group's channels, and no single waveforms are kept.
 * Labels that have no unit have no channels. */
struct export_probe {
    int width;               /* channels of a template */
    const int32_t *channels; /* units x width: places in the group, nearest first, or -1 */
    const double *templates; /* units x width x samples, in microvolts where the gain is known */
    const double *scales;    /* per spike: its size as a multiple of its unit's template */
};

/* One group's sorted spikes. Whatever is per spike is in the order of the input's rows. */
struct export_group {
    int number;
    const char *path;      /* of the file that the spikes came from */
    const char *base;      /* its name without extensions, fit for a file's name */
    const char *name;      /* the same, made unique among the groups */
    const char *extension; /* the last, with its dot, or "" */

    int64_t count;
    const int32_t *labels; /* 0 is unassigned */
    int highest;           /* label */
    int unit_count;
    const sieve_unit *units; /* of unit 1 and on. Edited labels may go beyond them */

    const double *times;   /* seconds on the rig's clock, or NULL */
    double sample_rate;    /* or 0 */
    const int64_t *frames; /* each spike's sample in the recording, or NULL */
    const int64_t *order;  /* the rows by time */

    /* The input, or NULL if it is not available. The waveforms are then rebuilt from what was
     * clustered: good for means, heights and features, but not to be written as spikes. */
    const struct dataset *dataset;
    struct source waveforms;     /* in the input's counts */
    int channels, samples, peak; /* with no samples, the input held features */
    const double *baselines;     /* per channel, in counts */
    const double *microvolts;    /* per channel, for a count; or NULL */
    const int *columns;          /* each channel's place in a recording, or NULL */
    const float *positions;      /* channels x 2, in micrometres, or NULL */

    const struct export_probe *probe; /* or NULL, where every spike is on all the channels */

    struct source features; /* `depth` for each of the first of a unit's channels in turn */
    int depth;
};

/* The channels of a template. */
static inline int export_width(const struct export_group *group)
{
    return group->probe ? group->probe->width : group->channels;
}

/* The place in the group of a label's channel number `slot`, or -1 if it has no more. */
int export_channel(const struct export_group *group, int label, int slot);

struct export_job {
    const struct export_group *groups;
    int group_count;
    int recording_columns;             /* 0 unless the spikes were cut from a recording */
    const struct recording *recording; /* if it is available */
    const struct output_settings *settings;
    time_t sorted; /* when the result was written */
    const sieve_observer *observer;
};

struct writer {
    bool needs_times, needs_rate;
    bool stores_waveforms; /* if they are available */
    bool labels_files;     /* each goes with one file of the input, so no two sessions share one */

    /* Says why the format cannot hold a group, or NULL if it can. It is also asked before the sort,
     * of a group that has only its count, times, sample rate, dataset and samples. May be NULL. */
    const char *(*objection)(const struct export_job *job, const struct export_group *group);

    /* Refuses a job for a reason that is not one group's, also before the sort. May be NULL. */
    bool (*check)(const struct export_job *job, sieve_error *error);

    bool (*write)(const struct export_job *job, struct directory *folder, sieve_error *error);
};

extern const struct writer phy_writer, klusters_writer, tint_writer, wave_clus_writer,
    neuralynx_writer, nwb_writer;

const struct writer *writer_of(enum export_format format);

/* Fails, with the remedy, unless every group can be written in the format. */
bool writer_check(enum export_format format, const struct export_job *job, sieve_error *error);

/* ---- For the writers ---- */

/* The base that all the groups share, or else "session". */
const char *export_session_name(const struct export_job *job);

void export_read(const struct source *source, int64_t row, double *values);

/* Microvolts a count, or 1 if that is unknown. */
double export_gain(const struct export_group *group, int channel);

/* A row's waveform, times the gain. */
void export_read_microvolts(const struct export_group *group, int64_t row, double *values);

/* A group's mean waveforms and amplitudes, in microvolts where the gain is known. */
struct export_means {
    int64_t *sizes;    /* for each label, from 0 */
    double *templates; /* for each label, the mean waveform on its channels */
    float *amplitudes; /* for each row, the farthest point from the baseline */
};
bool export_measure(const struct export_group *group, struct pool *pool, struct export_means *means,
                    sieve_error *error);

/* phy and NWB number the units of all groups as one series, in which each group with spikes takes
 * one number for each label, 0 included. This is how many. */
static inline int export_label_count(const struct export_group *group)
{
    return group->count > 0 ? group->highest + 1 : 0;
}
