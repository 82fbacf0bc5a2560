/* One channel group on its way from spikes to a result. */
#pragma once

#include "input/labels.h"
#include "input/recording.h"
#include "pipeline/pipeline.h"

#include <jansson.h>

struct group {
    int number;
    bool skipped;                   /* whether another rank sorts it, or an earlier job did */
    struct sieve_settings settings; /* a view, resolved for this group */
    struct dataset dataset;
    struct intervals unstamped;  /* dataset.excluded, in seconds from a recording's first frame */
    struct feature_cache *cache; /* of a sweep, or NULL */
    struct directory *folder;    /* where its large files are written during the sort, or NULL */
    struct labels truth;         /* for the report. Its values are NULL if it is not known */
    sieve_result result;         /* with input.model, it begins with that model */

    /* Of a group that was curated, and otherwise NULL. */
    json_t *curation;                     /* what summary.json says of that */
    const struct model *extraction_model; /* the one that found a recording's spikes */
    const struct given_labels *given;     /* for the spikes of a dense probe */
    struct stored_probe_spikes *stored;   /* the same */
};

/* Of those that are not sorted elsewhere. */
int groups_count_own(const struct group *groups, int count);

/* A group's share of the threads while its files are written, beside those of the others. */
int group_writing_threads(const struct group *group);

/* The groups as the pipeline takes them. NULL if the pool fails. */
struct pipeline_group *groups_for_pipeline(struct group *groups, int count, struct pool *pool);

/* Fits a model to the group's dataset unless it has one, applies it, and assesses the units. */
bool group_sort(struct group *group, const sieve_observer *observer, sieve_error *error);

/* Tells a model that was just fitted of the sessions among its spikes. */
bool group_record_sessions(struct group *group, sieve_error *error);

/* Once the spikes are labelled: says so if a given model or a given k does not suit them. */
void group_report_misfit(const struct group *group, const sieve_observer *observer);

/* Finds the spikes of each of the recording's groups, and sorts them. `groups` come with their
 * numbers, settings and any given models. They leave with results, and with datasets of the
 * filtered waveforms, on the rig's clock. `crossings` may be NULL. */
bool groups_sort_recording(const struct recording *recording, struct group *groups,
                           struct crossing_cache *crossings, const sieve_observer *observer,
                           sieve_error *error);

/* Only cuts the spikes, by the models of a stored result, as they were cut for it. */
bool groups_extract_again(const struct recording *recording, struct group *groups,
                          const sieve_observer *observer, sieve_error *error);
