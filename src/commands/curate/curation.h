/* A result on its way through a person's corrections. docs/curate.md describes them. */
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
    int highest;                    /* number that has been used */
    struct given_verdict *verdicts; /* by number, up to HIGHEST_CURATED_UNIT */
};

struct curation {
    struct stored_result stored;
    struct run run;
    struct curated_group *groups; /* one for each of the result's */
    struct pool pool;
};

/* One unit of one group. */
struct curated_unit {
    struct curated_group *group;
    int32_t number;
};

/* ---- edit.c ---- */

bool curation_edit(struct curation *curation, const sieve_edit *edit, sieve_error *error);
const char *curation_edit_name(sieve_edit_kind kind);

/* Gives out the group's next number. */
bool curation_new_unit(struct curated_group *group, int32_t *number, sieve_error *error);

/* The units become a new one, which keeps a verdict that was given to them all. */
bool curation_merge(const struct curated_unit *units, int count, sieve_error *error);

/* Takes our own words for verdicts, and those of phy and SpikeInterface. */
bool curation_parse_verdict(const char *word, sieve_verdict *verdict);

/* ---- import.c, import_json.c ---- */

/* `path` is a phy folder, a file of labels, a folder of .clu or .cut files, or a curation's JSON.
 */
bool curation_import(struct curation *curation, const char *path, sieve_error *error);
bool curation_import_json(struct curation *curation, const char *path, sieve_error *error);
