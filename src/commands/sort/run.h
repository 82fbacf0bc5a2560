/* One offline sort: its input, and every group in it. */
#pragma once

#include "commands/sort/group.h"
#include "output/directory.h"

#include <jansson.h>

struct run {
    struct sieve_settings settings; /* a view, as given */
    const sieve_array *array;       /* in the place of input.path, or NULL */
    struct input input;
    int group_count;
    struct group *groups;
    struct crossing_cache *crossings; /* of a sweep over a recording, or NULL */
    const char *checkpoint;           /* the folder of finished groups, or NULL: see resume.h */
    uint64_t digest;                  /* of the work there */
    bool divided;                     /* whether ranks share groups that are still to be sorted */
    struct pool pool;
};

void run_free(struct run *run);

/* Makes the groups of an input that has been opened. */
bool run_make_groups(struct run *run, sieve_error *error);

/* The steps after opening the input: making its groups, with any given models, and sorting them.
 * `reading` is the seconds spent so far. */
bool run_prepare(struct run *run, const sieve_observer *observer, sieve_error *error);
bool run_sort_groups(struct run *run, double reading, const sieve_observer *observer,
                     sieve_error *error);

/* Gives each group the model that input.model holds for it. */
bool run_read_models(struct run *run, const sieve_observer *observer, sieve_error *error);

/* Its parts. `entries` are the groups in a summary.json, whose numbers the electrodes take. */
bool run_match_electrodes(struct run *run, const json_t *entries, const sieve_observer *observer,
                          sieve_error *error);
bool run_read_group_model(struct run *run, struct group *group, int number, sieve_error *error);

/* Once every group has its result. It says which groups of a recording show no neuron, and fails if
 * most do not fit their given models. */
bool run_review_groups(const struct run *run, const sieve_observer *observer, sieve_error *error);

/* Over all the groups. */
struct run_totals {
    json_int_t spikes, units, iterations;
    double seconds[STAGE_COUNT];
    bool stage_on_gpu[STAGE_COUNT]; /* in any group */
    const char *device;             /* "gpu" if any group used one */
};
struct run_totals run_totals(const struct run *run);

/* One group fills the folder itself. Several get a folder each, and an index. */
bool run_write(const struct run *run, struct directory *folder, sieve_error *error);
bool run_write_group(const struct run *run, const struct group *group, struct directory *folder,
                     sieve_error *error);

/* Parts of that. The first two start the large files in the background, and may be called as soon
 * as the features or the labels are final, and again if those should change. */
bool run_start_features(const struct group *group, struct directory *folder, sieve_error *error);
bool run_start_labels(const struct group *group, struct directory *folder, sieve_error *error);
bool run_write_units(const struct run *run, const struct group *group, struct directory *folder,
                     sieve_error *error);

/* Before the sort, refuses what output.export asks for but could not be made. */
bool run_check_exports(const struct run *run, sieve_error *error);

/* Once the folder has been committed. */
bool run_export(const struct run *run, const struct directory *folder,
                const sieve_observer *observer, sieve_error *error);

/* Moves the groups' results out of the run, into what the library returns. */
sieve_result *run_take_results(struct run *run, sieve_error *error);
