/* Comparing two sortings: finding their files, and deciding how their spikes are matched. */
#include "commands/compare/compare.h"

#include "base/observer.h"
#include "commands/compare/score.h"
#include "input/labels.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The caller is given a pointer to the first member. */
struct owned_comparison {
    sieve_comparison comparison;
    struct pool pool;
};

struct side {
    struct labels file;
    struct compared sorting;
};

static void side_free(struct side *side)
{
    labels_free(&side->file);
}

static bool is_named(const char *path, const char *name)
{
    return strcmp(basename(path), name) == 0;
}

/* Kilosort and phy count their units from 0, though in our own export to phy 0 is no unit. In any
 * other file a 0 may mean either, unless the file is of a kind that says which. */
static void settle_label_zero(const char *path, const sieve_observer *observer, struct labels *file)
{
    const int64_t count = file->dataset.rows.count;
    int64_t zeros = 0;
    for (int64_t row = 0; row < count; row++)
        zeros += file->values[row] == 0;
    if (zeros == 0 || is_named(path, "labels.npy") || is_named(path, "truth.npy") ||
        cluster_file_is_named(path) || dataset_is_beside(&file->dataset, "input_rows.npy"))
        return;
    if (!is_named(path, "spike_clusters.npy") && !is_named(path, "spike_templates.npy")) {
        observer_note(observer,
                      "%s: %" PRId64 " spikes have the label 0, which is taken for no unit; if "
                      "its units count from 0, add 1 to every label",
                      path, zeros);
        return;
    }
    for (int64_t row = 0; row < count; row++)
        file->values[row] += file->values[row] < INT32_MAX;
    observer_note(observer, "%s: its clusters count from 0, so cluster n is shown as unit n + 1",
                  path);
}

static bool read_side(struct input_settings files, const sieve_observer *observer,
                      struct side *side, sieve_error *error)
{
    struct labels *file = &side->file;
    TRY(labels_locate(&files, &file->dataset.pool, error) &&
        labels_open(&files, observer, file, error));
    settle_label_zero(files.path, observer, file);
    side->sorting = (struct compared){.name = file->dataset.name,
                                      .spikes = file->dataset.rows.count,
                                      .units = file->values,
                                      .times = file->dataset.times};
    return sorting_index_units(&side->sorting, &file->dataset.pool, error);
}

static bool check_times(const struct side *side, const char *key, sieve_error *error)
{
    if (!side->sorting.times)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: has no times to match its %" PRId64 " spikes by; give them as %s",
                    side->sorting.name, side->sorting.spikes, key);
    return !side->file.times_lack_rate ||
           FAIL(error, SIEVE_BAD_SETTING,
                "%s: the times are all whole numbers, as if in samples; set input.sample_rate (to "
                "1 if they are seconds)",
                side->sorting.name);
}

static bool choose_matching(const struct side *truth, const struct side *found,
                            struct compare_settings *settings, sieve_error *error)
{
    const struct compared *a = &found->sorting, *b = &truth->sorting;
    if (settings->by == COMPARE_AUTO)
        settings->by = sortings_share_rows(b, a, settings->window) ? COMPARE_ROWS : COMPARE_TIMES;
    const bool possible =
        settings->by == COMPARE_ROWS
            ? a->spikes == b->spikes || FAIL(error, SIEVE_BAD_INPUT, "set compare.by = times")
            : check_times(found, "compare.sorting_times", error) &&
                  check_times(truth, "compare.truth_times", error);
    if (!possible && a->spikes != b->spikes)
        error_prefix(error, "%s has %" PRId64 " rows and %s has %" PRId64, a->name, a->spikes,
                     b->name, b->spikes);
    return possible;
}

static bool score_side(struct side *found, const sieve_settings *settings,
                       const sieve_observer *observer, sieve_comparison *comparison,
                       struct pool *pool, sieve_error *error)
{
    struct compare_settings compare = settings->compare;
    const struct input_settings files = {compare.truth, compare.truth_times,
                                         .sample_rate = settings->input.sample_rate};
    AUTO(side) truth = {0};
    TRY(read_side(files, observer, &truth, error));
    if (truth.sorting.unit_count == 0)
        return FAIL(error, SIEVE_BAD_INPUT, "%s: has no unit to score; units count from 1",
                    truth.sorting.name);
    TRY(labels_follow_times(&truth.file, found->sorting.times, found->sorting.spikes, error) &&
        labels_follow_times(&found->file, truth.sorting.times, truth.sorting.spikes, error));
    return choose_matching(&truth, found, &compare, error) &&
           compare_sortings(&truth.sorting, &found->sorting, &compare, comparison, pool, error);
}

bool compare_group(const struct sieve_settings *settings, const struct group *group,
                   sieve_comparison *comparison, struct pool *pool, sieve_error *error)
{
    const int64_t spikes = group->result.features.rows;
    struct side found = {.sorting = {.name = group->dataset.name,
                                     .spikes = spikes,
                                     .units = TAKE(pool, int32_t, spikes),
                                     .times = group->dataset.times}};
    TRY(pool_check(pool, error));
    memcpy(found.sorting.units, group->result.labels, (size_t)spikes * sizeof(int32_t));
    return sorting_index_units(&found.sorting, pool, error) &&
           score_side(&found, settings, NULL, comparison, pool, error);
}

static bool compare_files(const sieve_settings *settings, const sieve_observer *observer,
                          struct owned_comparison *owned, sieve_error *error)
{
    const struct compare_settings *compare = &settings->compare;
    if (!compare->sorting || !compare->truth)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "name a sorting and the truth, or set compare.sorting and compare.truth");
    const struct input_settings files = {compare->sorting, compare->sorting_times,
                                         .sample_rate = settings->input.sample_rate};
    AUTO(side) found = {0};
    return read_side(files, observer, &found, error) &&
           score_side(&found, settings, observer, &owned->comparison, &owned->pool, error);
}

sieve_comparison *sieve_compare(const sieve_settings *settings, const sieve_observer *observer,
                                sieve_error *error)
{
    struct owned_comparison *owned = calloc(1, sizeof *owned);
    if (!owned) {
        error_set(error, SIEVE_NO_MEMORY, "out of memory");
        return NULL;
    }
    if (compare_files(settings, observer, owned, error))
        return &owned->comparison;
    sieve_comparison_free(&owned->comparison);
    return NULL;
}

void sieve_comparison_free(sieve_comparison *comparison)
{
    struct owned_comparison *owned = (struct owned_comparison *)comparison;
    if (owned)
        pool_free(&owned->pool);
    free(owned);
}
