#include "commands/sort/truth.h"

#include "base/algebra.h"
#include "output/overwrite.h"

#include <jansson.h>
#include <libgen.h>
#include <math.h>
#include <string.h>

enum { MOST_SAMPLED_ROWS = 200000 };

/* The folder of an input that `simulate` wrote, else NULL. */
static const char *simulation_folder(const char *input, struct pool *pool)
{
    if (!input)
        return NULL;
    char *folder = pool_print(pool, "%s", input);
    const char *slash = strrchr(input, '/'), *name = slash ? slash + 1 : input;
    if (!folder || (strcmp(name, "waveforms.npy") != 0 && strcmp(name, "recording.bin") != 0))
        return NULL;
    folder = dirname(folder);
    const char *path = pool_print(pool, "%s/summary.json", folder);
    json_t *summary = path ? json_load_file(path, 0, NULL) : NULL;
    const bool simulated = json_is_true(json_object_get(summary, "simulated"));
    json_decref(summary);
    return simulated ? folder : NULL;
}

static bool by_rows(const struct run *run, const struct group *group)
{
    return !run->input.continuous && run->settings.compare.by != COMPARE_TIMES &&
           group->truth.dataset.rows.count == group->dataset.rows.count;
}

static bool by_times(const struct run *run, const struct group *group)
{
    const struct dataset *truth = &group->truth.dataset;
    TRY(truth->times && !group->truth.times_lack_rate &&
        (run->input.continuous || group->dataset.times));
    for (int64_t row = 1; row < truth->rows.count; row++)
        TRY(truth->times[row] >= truth->times[row - 1]);
    return true;
}

const char *run_truth_path(struct run *run)
{
    const char *given = run->settings.compare.truth;
    return given ? given : simulation_folder(run->settings.input.path, &run->pool);
}

const char *group_truth_path(struct run *run, const struct group *group, const char *truth)
{
    return run->group_count == 1 ? truth
                                 : pool_print(&run->pool, "%s/" GROUP_FOLDER, truth, group->number);
}

static bool read_truth(struct run *run, struct group *group, const char *path,
                       const struct directory *folder, const sieve_observer *observer,
                       sieve_error *error)
{
    const struct sieve_settings *settings = &run->settings;
    const char *given = settings->compare.truth;
    struct input_settings files = {path, settings->compare.truth_times,
                                   .sample_rate = settings->input.sample_rate};
    /* A truth that was only found beside the input may be unreadable without stopping the sort. */
    sieve_error ignored;
    sieve_error *failure = given ? error : &ignored;
    const bool opened = labels_locate(&files, &run->pool, failure) &&
                        labels_open(&files, NULL, &group->truth, failure);
    if (opened && folder)
        TRY(overwrite_check(folder, (const char *[]){files.path, files.times, NULL}, error));
    if (opened && !run->input.continuous)
        TRY(labels_follow_times(&group->truth, group->dataset.times, group->dataset.rows.count,
                                error));
    if (opened && (by_rows(run, group) || by_times(run, group)))
        return true;
    group->truth.values = NULL;
    if (opened && given)
        observer_note(observer,
                      "%s: has neither a label for each spike nor rising times to match them by, "
                      "so the report shows no true centres",
                      path);
    return opened || !given;
}

/* A simulation's groups need not be those that are sorted, so several have only a given truth. */
bool run_read_truth(struct run *run, const struct directory *folder, const sieve_observer *observer,
                    sieve_error *error)
{
    const char *truth = run->group_count == 1 ? run_truth_path(run) : run->settings.compare.truth;
    for (int i = 0; truth && i < run->group_count; i++) {
        const char *path = group_truth_path(run, &run->groups[i], truth);
        TRY(pool_check(&run->pool, error) &&
            read_truth(run, &run->groups[i], path, folder, observer, error));
    }
    return true;
}

/* The label of the true spike that is nearest in time, if that is near enough, else 0. */
static int32_t label_at(const struct labels *truth, double time, double window)
{
    const double *times = truth->dataset.times;
    int64_t low = 0, high = truth->dataset.rows.count - 1;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (time - times[middle] > times[middle + 1] - time)
            low = middle + 1;
        else
            high = middle;
    }
    return high >= 0 && fabs(times[low] - time) <= window ? truth->values[low] : 0;
}

int true_centres(const struct run *run, const struct group *group, int dimensions, int most,
                 double *centres)
{
    const struct matrix *features = &group->result.features;
    AUTO(pool) pool = {0};
    int32_t *numbers = TAKE(&pool, int32_t, most), *spikes = TAKE(&pool, int32_t, most);
    double *values = TAKE(&pool, double, features->columns);
    if (!numbers || !spikes || !values)
        return -1;
    int count = 0;
    const int64_t sampled = group->truth.values ? smaller(features->rows, MOST_SAMPLED_ROWS) : 0;
    for (int64_t i = 0; i < sampled; i++) {
        const int64_t row = i * features->rows / sampled;
        const int32_t label =
            by_rows(run, group)
                ? group->truth.values[row]
                : label_at(&group->truth, group->dataset.times[row], run->settings.compare.window);
        int64_t index = 0;
        while (index < count && numbers[index] != label)
            index++;
        if (label <= 0 || index == most)
            continue;
        count += index == count;
        numbers[index] = label;
        spikes[index]++;
        matrix_get_row(features, row, values);
        add_scaled(centres + index * dimensions, 1, values, dimensions);
    }
    for (int64_t index = 0; index < count; index++)
        scale(centres + index * dimensions, 1.0 / spikes[index], dimensions);
    return count;
}
