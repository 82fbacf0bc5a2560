#include "pipeline/truth.h"

#include "base/algebra.h"
#include "io/destination.h"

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

static bool by_rows(const struct run *run)
{
    return !run->input.continuous && run->settings.compare.by != COMPARE_TIMES &&
           run->truth.dataset.rows.count == run->groups->dataset.rows.count;
}

static bool by_times(const struct run *run)
{
    const struct dataset *truth = &run->truth.dataset;
    TRY(truth->times && !run->truth.times_lack_rate &&
        (run->input.continuous || run->groups->dataset.times));
    for (int64_t row = 1; row < truth->rows.count; row++)
        TRY(truth->times[row] >= truth->times[row - 1]);
    return true;
}

const char *run_truth_path(struct run *run)
{
    const char *given = run->settings.compare.truth;
    return given ? given : simulation_folder(run->settings.input.path, &run->pool);
}

bool run_read_truth(struct run *run, const struct folder *folder, const sieve_observer *observer,
                    sieve_error *error)
{
    const struct sieve_settings *settings = &run->settings;
    const char *given = settings->compare.truth;
    struct input_settings files = {run_truth_path(run), settings->compare.truth_times,
                                   .sample_rate = settings->input.sample_rate};
    if (!files.path || run->group_count > 1)
        return true;
    /* What nobody asked for must not stop a sort. */
    sieve_error ignored;
    sieve_error *failure = given ? error : &ignored;
    const bool opened = labels_locate(&files, &run->pool, failure) &&
                        labels_open(&files, NULL, &run->truth, failure);
    if (opened && folder)
        TRY(destination_check(folder, (const char *[]){files.path, files.times, NULL}, error));
    if (opened && (by_rows(run) || by_times(run)))
        return true;
    run->truth.values = NULL;
    if (opened && given)
        observer_note(observer,
                      "%s: has neither a label for each spike nor rising times to match them by, "
                      "so the report shows no true centres",
                      given);
    return opened || !given;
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
    const int64_t sampled = run->truth.values ? smaller(features->rows, MOST_SAMPLED_ROWS) : 0;
    for (int64_t i = 0; i < sampled; i++) {
        const int64_t row = i * features->rows / sampled;
        const int32_t label = by_rows(run) ? run->truth.values[row]
                                           : label_at(&run->truth, group->dataset.times[row],
                                                      run->settings.compare.window);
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
