#include "commands/stream/result.h"

#include "base/json_fields.h"
#include "base/plain_locale.h"
#include "commands/sort/across_groups.h"
#include "commands/sort/given_model.h"
#include "commands/sort/run.h"
#include "commands/stream/probe_log.h"
#include "commands/stream/probe_result.h"
#include "compute/blas_hold.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define RESULT_FOLDER "result"

struct stream_result {
    const char *path; /* of the stream's folder */
    int lock;
    bool grouped;
    struct sieve_settings *settings;
    struct run run;
    struct directory folder;
    struct pool pool;
};

static void stream_result_free(struct stream_result *result)
{
    directory_free(&result->folder);
    run_free(&result->run);
    sieve_settings_free(result->settings);
    if (result->lock >= 0)
        close(result->lock);
    pool_free(&result->pool);
}

static bool is_stream_folder(const char *path, bool *grouped, struct pool *pool)
{
    const char *summary = pool_print(pool, "%s/summary.json", path);
    AUTO(json_reader) reader = {.error = &(sieve_error){0}};
    TRY(summary && json_reader_open(summary, &reader) &&
        json_is_object(json_field(&reader, "stream")));
    *grouped = json_is_true(json_field(&reader, "stream.grouped"));
    return true;
}

/* The groups that have both spikes and a model become the input. */
static bool list_spike_files(struct stream_result *result, sieve_error *error)
{
    struct input_settings *input = &result->settings->input;
    struct extra_path **end = &input->extra_paths;
    for (int number = 0; number < (result->grouped ? SIEVE_MOST_GROUPS : 1); number++) {
        const char *home = result->grouped
                               ? pool_print(&result->pool, "%s/" GROUP_FOLDER, result->path, number)
                               : result->path;
        TRY(pool_check(&result->pool, error));
        const char *path = pool_print(&result->pool, "%s/" STREAM_SPIKES_NAME, home);
        const char *matches = pool_print(&result->pool, "%s/" STREAM_MATCHES_NAME, home);
        struct extra_path *extra = TAKE(&result->pool, struct extra_path, 1);
        TRY(pool_check(&result->pool, error));
        path = access(matches, F_OK) == 0 ? matches : path;
        if (access(path, F_OK) != 0 || !model_exists(home, WHOLE_RESULT))
            continue;
        if (!input->path) {
            input->path = path;
            continue;
        }
        extra->path = path;
        *end = extra;
        end = &extra->next;
        input->extra_count++;
    }
    return input->path ||
           FAIL(error, SIEVE_BAD_INPUT,
                "%s: the stream kept no spikes, because none got a unit or "
                "stream.keep_spikes was off; sort the rig's own file with -m instead",
                result->path);
}

/* If the stream was killed before its newest unit was saved, that unit's spikes get label 0. */
static bool describe_group(const struct stream_result *result, struct group *group,
                           sieve_error *error)
{
    struct model *model = &group->result.model;
    struct dataset *dataset = &group->dataset;
    const int number = result->grouped ? group->number : WHOLE_RESULT;
    if (probe_result_is_input(dataset->path))
        return model_load(result->path, number, model, error) && probe_result_make(group, error);
    int32_t *labels = TAKE(&dataset->pool, int32_t, dataset->rows.count);
    TRY(pool_check(&dataset->pool, error) &&
        model_load_to_sort(result->path, number, model, error));
    for (int64_t row = 0; row < dataset->rows.count; row++) {
        const int32_t unit = stream_spikes_record(dataset, row).unit;
        labels[row] = unit > 0 && unit <= model->unit_count ? unit : 0;
    }
    TRY(given_model_admit(model, dataset, &group->settings, error));
    struct sieve_settings as_it_is = group->settings;
    as_it_is.input.check_model = TOGGLE_OFF;
    const struct spikes spikes = dataset_spikes(dataset);
    AUTO(pipeline) pipeline = {spikes, &as_it_is, &group->result, .given_labels = labels};
    return pipeline_adopt(&pipeline, error) && pipeline_apply(&pipeline, error);
}

static bool make_result(struct stream_result *result, const struct sieve_settings *given,
                        const sieve_observer *observer, sieve_error *error)
{
    struct run *run = &result->run;
    result->lock = open(result->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (result->lock >= 0 && flock(result->lock, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return FAIL(error, SIEVE_SYSTEM, "%s: a running stream is writing there; stop it first",
                    result->path);
    result->settings = sieve_settings_create(error);
    const char *destination = pool_print(&result->pool, "%s/" RESULT_FOLDER, result->path);
    TRY(result->settings && pool_check(&result->pool, error) && list_spike_files(result, error));
    run->settings = *result->settings;
    run->settings.input.sessions = TOGGLE_OFF;
    run->settings.compute.device = DEVICE_CPU;
    run->settings.compute.threads = given->compute.threads;
    TRY(directory_begin(destination, true, NULL, &result->folder, error) &&
        input_open(&run->settings.input, observer, &run->input, error) &&
        run_make_groups(run, error));
    for (int i = 0; i < run->group_count; i++)
        TRY(observer_allows(observer, error) && describe_group(result, &run->groups[i], error));
    TRY(across_groups_compare(run->groups, run->group_count, error) &&
        run_write(run, &result->folder, error) && directory_commit(&result->folder, error));
    observer_note(observer, "the stream's result is in %s, with its report.html", destination);
    return true;
}

static double time_of_change(const char *folder, const char *name, struct pool *pool)
{
    const char *path = pool_print(pool, "%s/%s", folder, name);
    struct stat status;
    return path && stat(path, &status) == 0
               ? (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec
               : 0;
}

bool stream_result_locate(const char **path, const struct sieve_settings *settings,
                          const sieve_observer *observer, struct pool *pool, sieve_error *error)
{
    AUTO(stream_result) result = {*path, .lock = -1};
    if (!is_stream_folder(*path, &result.grouped, pool))
        return pool_check(pool, error);
    const bool current = time_of_change(*path, RESULT_FOLDER "/summary.json", pool) >
                         time_of_change(*path, "spikes.csv", pool);
    *path = pool_print(pool, "%s/" RESULT_FOLDER, *path);
    return pool_check(pool, error) && (current || make_result(&result, settings, observer, error));
}

sieve_result *sieve_stream_report(const char *folder, const sieve_settings *settings,
                                  const sieve_observer *observer, sieve_error *error)
{
    HOLD_BLAS;
    USE_PLAIN_LOCALE;
    AUTO(stream_result) result = {folder, .lock = -1};
    const bool made = (is_stream_folder(folder, &result.grouped, &result.pool) ||
                       FAIL(error, SIEVE_BAD_INPUT,
                            "%s: is not a folder that `stream -o` wrote; a sort's result has its "
                            "report.html already",
                            folder)) &&
                      make_result(&result, settings, observer, error);
    return made ? run_take_results(&result.run, error) : NULL;
}
