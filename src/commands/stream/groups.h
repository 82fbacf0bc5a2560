/* The channel groups of a stream, each with its own sorter. */
#pragma once

#include "commands/stream/batch.h"
#include "output/spike_log.h"
#include "pipeline/online/online.h"

enum { NO_SPIKE = -1 };

struct live_group {
    struct sieve_settings settings; /* a view, with nothing in stream.* left to `auto` */
    char name[24];
    struct open_online_sorter sorter;
    struct rows layout; /* of one row of the batch; all zero until the first spike */

    /* The first spikes, which show the order of values that suits a given model. */
    char *first_spikes;
    int first_count;

    double latest; /* the last spike's time */
    double shift;  /* the offset that undoes the clock's restarts */

    struct spike_log log;
    struct spike_log waveform_log; /* of a dense probe, whose `log` has no waveforms */
    float *restored;               /* room for one cut spike, as it is kept there */

    int64_t spikes;
    int64_t spikes_when_saved;
    int highest_when_saved; /* -1 before the first time */
    int first, last;        /* of its spikes in the batch. The first may be NO_SPIKE */
};

struct groups {
    struct sieve_settings *settings;
    const sieve_observer *observer;
    const struct stream_directory *folder; /* in which spikes are kept, or NULL */
    bool recorded;                         /* whether the input can wait for a fit */

    /* Of every given model and of the settings, or 0 where none says. */
    int channels, samples;
    double sample_rate;

    struct model common; /* for the groups that have none of their own, if its channels are not 0 */
    struct live_group *by_number[SIEVE_MOST_GROUPS];
    int end; /* one more than the highest number in use */

    /* The state of the earlier run, when one is resumed. */
    int count_before;
    bool adapted_before[SIEVE_MOST_GROUPS];
    int numbers_used[SIEVE_MOST_GROUPS]; /* the highest unit that it answered with or saved */

    struct pool pool;
};

/* Opens a group's sorter. It takes over the model, or learns one if that is NULL. */
bool groups_add(struct groups *groups, int number, struct model *model, sieve_error *error);
void groups_free(struct groups *groups);

/* Replaces a group's sorter by one that has yet to learn its model. */
bool groups_restart(struct groups *groups, int number, sieve_error *error);

/* A log for the spikes that the group's model takes. It is not open yet. */
struct spike_log groups_describe_log(const struct groups *groups, int number);

/* Whether this spike is to be kept. That needs a folder, and a group's log begins with its first
 * spike that has a unit. */
bool groups_would_keep(const struct groups *groups, const sieve_answer *answer);

/* Keeps the spike if it is to be kept. Its values are as the model takes them. */
bool groups_keep_spike(const struct groups *groups, const sieve_answer *answer, const float *values,
                       sieve_error *error);
bool groups_flush_spikes(const struct groups *groups, sieve_error *error);

/* See online_poll and online_finish. */
bool groups_poll(struct groups *groups, sieve_error *error);
bool groups_finish(struct groups *groups, sieve_error *error);

/* -1 while it has no model. */
int group_highest_unit(const struct live_group *group);

/* The units that can still be answered with. */
int group_units(const struct live_group *group);
int groups_units(const struct groups *groups);

/* ---- cut_spikes.c ---- */

/* Fills in the unit and the probability of every spike that is not bad. */
bool groups_sort(struct groups *groups, const struct batch *batch, sieve_error *error);

/* ---- given_groups.c ---- */

/* Whether this input.model, which may be NULL, names the model of a continuous recording. */
bool groups_given_for_trace(const char *given);

/* Reads every model that input.model names, and settles the spikes' shape. This is done before the
 * first spike, so that no answer has to wait for the disk. A run that is resumed may have no model
 * yet. */
bool groups_read_given(struct groups *groups, bool resuming, sieve_error *error);
