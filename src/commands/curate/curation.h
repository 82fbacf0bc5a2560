/* The state of a result while the user's corrections are applied. docs/reference/curate.md
 * describes them. */
#pragma once

#include "commands/export/stored_input.h"

enum { HIGHEST_CURATED_UNIT = 9999 };

struct given_verdict {
    bool given;
    sieve_verdict verdict;
};

struct curated_group {
    struct stored_group *stored;
    struct pipeline pipeline;       /* whose result has the features, and the model's own labels */
    int32_t *labels;                /* as corrected so far */
    const int32_t *previous;        /* on a dense probe, the model's own */
    int highest;                    /* number that has been used */
    struct given_verdict *verdicts; /* by number, up to HIGHEST_CURATED_UNIT */
};

struct curation {
    struct stored_result stored;
    struct run run;
    struct curated_group *groups; /* one for each of the result's */
    struct pool pool;
};

/* The highest number in the result as it was stored, whose labels may have been edited. */
static inline int curation_stored_highest(const struct stored_group *stored)
{
    return (int)larger(stored->model.unit_count, stored->highest);
}

/* One unit of one group. */
struct curated_unit {
    struct curated_group *group;
    int32_t number;
};

/* ---- curate.c ---- */

/* Treats the verdicts in units.csv that differ from the measured ones as given by the user. */
void curation_take_verdicts(const struct curated_group *group);

/* Puts the person's verdicts into the model, which must have all the units. */
void curation_give_verdicts(const struct curated_group *group);

/* Records in the group what was done, and how well the labels that the model has `learnt` agree. */
bool curation_record(struct curation *curation, int index, json_t *history, const int32_t *learnt,
                     int64_t count, const sieve_observer *observer, sieve_error *error);

/* ---- probe.c ---- */

/* What comes before the edits and after them, for the result of a dense probe. */
bool curation_open_probes(struct curation *curation, const sieve_observer *observer,
                          sieve_error *error);
bool curation_finish_probes(struct curation *curation, json_t *history,
                            const sieve_observer *observer, sieve_error *error);

/* ---- edit.c ---- */

bool curation_edit(struct curation *curation, const sieve_edit *edit, sieve_error *error);
const char *curation_edit_name(sieve_edit_kind kind);

/* Gives out the group's next number. */
bool curation_new_unit(struct curated_group *group, int32_t *number, sieve_error *error);

/* The units become a new one, which keeps a verdict that was given to them all. */
bool curation_merge(const struct curated_unit *units, int count, sieve_error *error);

/* Takes our own words for verdicts, and those of phy and SpikeInterface. */
bool curation_parse_verdict(const char *word, sieve_verdict *verdict);

/* ---- import.c, import_phy.c, import_json.c ---- */

/* `path` is a phy folder, a file of labels, a folder of .clu or .cut files, or a JSON file. */
bool curation_import(struct curation *curation, const char *path, sieve_error *error);
bool curation_import_phy(struct curation *curation, const char *path, sieve_error *error);
bool curation_import_json(struct curation *curation, const char *path, sieve_error *error);

/* `name` is of the file that gave the label. */
bool curation_set_label(struct curated_group *group, int64_t row, int32_t label, const char *name,
                        sieve_error *error);

/* ---- target.c ---- */

/* The spikes that a file of labels refers to: all of a group's, or those of one of its sessions. */
struct target {
    struct curated_group *group;
    int64_t first;
};

bool curation_find_target(struct curation *curation, const struct labels *file,
                          struct target *found, sieve_error *error);

/* ---- other_sessions.c ---- */

/* A group as it was before one session's corrections. */
struct earlier_labels {
    const int32_t *labels;
    int highest;
};

/* Carries those corrections to the other sessions. `numbers` gets, by the number that each unit
 * came with, the one that it has now. */
bool curation_carry_session(struct curated_group *group, const struct session_span *span,
                            const struct earlier_labels *earlier, int32_t *numbers,
                            sieve_error *error);
