/* A result folder, read back. */
#pragma once

#include "input/labels.h"
#include "model/model.h"

#include <jansson.h>
#include <sys/stat.h>

struct stored_group {
    int number;
    int64_t count;     /* of spikes */
    const char *path;  /* of its spike file as it was given, or NULL */
    const char *label; /* of its electrode, or "" */
    const char *folder;
    struct model model;
    struct model extraction; /* of a curated recording; otherwise it has no path */
    struct labels labels;    /* with the times, if there are any */
    int highest; /* label. They may have been edited, so it can exceed the model's units */
    struct dataset features;
    struct sessions sessions; /* every group has equally many */
    sieve_unit *units;        /* one for each of the model's, as units.csv has them */
};

/* The model that found the group's spikes in a recording. */
static inline const struct model *stored_extraction_model(const struct stored_group *group)
{
    return group->extraction.path ? &group->extraction : &group->model;
}

struct stored_result {
    const char *path;
    struct sieve_settings *settings; /* from run.prm */
    int group_count;
    struct stored_group *groups; /* by rising number */
    json_t *summary;
    const char *summary_path;
    struct stat summary_status;
    struct pool pool;
    struct pool unit_pool; /* of the groups' units, so that a caller can take them over */
};

/* Reads what `sort` wrote, and checks that the files belong together. */
bool stored_result_open(const char *path, struct stored_result *result, sieve_error *error);
void stored_result_free(struct stored_result *result);

/* Fails if another sort has replaced the folder since it was opened. */
bool stored_result_check_current(const struct stored_result *result, sieve_error *error);
