/* Offline sorting: read, sort each group, write. */
#include "base/ranks.h"
#include "commands/sort/across_groups.h"
#include "commands/sort/checkpoint.h"
#include "commands/sort/resume.h"
#include "commands/sort/truth.h"
#include "compute/blas_hold.h"
#include "compute/gpus.h"
#include "output/overwrite.h"

/* The files that the result must not replace, as far as they are known. Ends with NULL. */
static const char *const *list_inputs(struct run *run)
{
    const struct input_settings *input = &run->settings.input;
    const char *model = input->model ? model_locate(input->model, WHOLE_RESULT, &run->pool) : NULL;
    const char *named[] = {input->path,
                           input->times,
                           input->probe,
                           model,
                           input->time_range.path,
                           input->exclude.path,
                           run->settings.cluster.centers.path};
    int files = 0;
    while (run->input.paths && run->input.paths[files])
        files++;
    const char **inputs = TAKE(&run->pool, const char *,
                               LENGTH(named) + input->extra_count + files + run->group_count + 1);
    if (!inputs)
        return NULL;
    int count = 0;
    for (int i = 0; i < LENGTH(named); i++)
        if (named[i])
            inputs[count++] = named[i];
    for (const struct extra_path *extra = input->extra_paths; extra; extra = extra->next)
        inputs[count++] = extra->path;
    for (int i = 0; i < files; i++)
        inputs[count++] = run->input.paths[i];
    for (int i = 0; i < run->group_count; i++)
        if (run->groups[i].settings.input.model)
            inputs[count++] = run->groups[i].settings.input.model;
    return inputs;
}

static bool claim_folder(struct run *run, bool replace, struct directory *folder,
                         sieve_error *error)
{
    if (!run->settings.input.path && !run->array)
        return FAIL(error, SIEVE_BAD_SETTING, "no input: name a file, or set input.path");
    if (!run->settings.output.dir)
        return FAIL(error, SIEVE_BAD_SETTING, "no result folder: give -o DIR, or set output.dir");
    if (run->settings.ranks && input_is_piped(&run->settings.input))
        return FAIL(error, SIEVE_BAD_SETTING,
                    "every rank reads the input, so it cannot be stdin or a pipe; name a file, or "
                    "start one process");
    const char *const *inputs = list_inputs(run);
    return pool_check(&run->pool, error) &&
           directory_begin(run->settings.output.dir, replace, inputs, folder, error);
}

static bool read_input(struct run *run, const struct directory *folder,
                       const sieve_observer *observer, sieve_error *error)
{
    if (run->settings.grid)
        observer_note(observer, "the sweep group is ignored here; `spikesieve sweep` runs it");
    const struct input_settings *settings = &run->settings.input;
    TRY(run->array ? input_view(run->array, settings, observer, &run->input, error)
                   : input_open(settings, observer, &run->input, error));
    TRY(run_prepare(run, observer, error));
    const char *const *inputs = list_inputs(run);
    return pool_check(&run->pool, error) && (!folder || overwrite_check(folder, inputs, error));
}

/* Flushing a large result takes as long as sorting it, so the two go on side by side. */
static bool writes_early(const struct run *run)
{
    enum { LEAST_SPIKES = 50000 };
    return run->group_count == 1 && run->groups->dataset.rows.count >= LEAST_SPIKES &&
           compute_threads(&run->settings.compute) > 1;
}

/* All ranks read the same input, so one says what there is to say of it. */
static bool sort_own_groups(struct run *run, bool replace, struct directory *folder,
                            const sieve_observer *observer, sieve_error *error)
{
    const sieve_observer *common = ranks_own(run->settings.ranks) == 0 ? observer : NULL;
    TRY(!folder || claim_folder(run, replace, folder, error));
    const double began = clock_seconds();
    TRY(read_input(run, folder, common, error) && run_read_truth(run, folder, common, error) &&
        run_check_exports(run, error));
    const double reading = clock_seconds() - began;
    if (writes_early(run))
        run->groups->folder = folder;
    /* Nothing tells one array from another, so no groups of an earlier sort may be taken up. */
    return (run->array || run_divide(run, folder, common, error)) &&
           run_sort_groups(run, reading, observer, error);
}

static bool publish(struct run *run, struct directory *folder, const sieve_observer *observer,
                    sieve_error *error)
{
    TRY(run_write(run, folder, error) && directory_commit(folder, error));
    if (run->checkpoint)
        checkpoint_clear(run->checkpoint);
    return run_export(run, folder, observer, error);
}

/* `folder` is NULL if nothing is to be written. */
static bool sort_and_publish(struct run *run, bool replace, struct directory *folder,
                             const sieve_observer *observer, sieve_error *error)
{
    sieve_ranks *ranks = run->settings.ranks;
    const bool sorted =
        sort_own_groups(run, replace, folder, observer, error) && observer_allows(observer, error);
    TRY(sieve_ranks_agree(ranks, sorted, error) && sorted);
    TRY(ranks_own(ranks) > 0 ||
        (run_collect_groups(run, error) && run_review_groups(run, observer, error) &&
         across_groups_compare(run->groups, run->group_count, error)));
    return !folder || ranks_own(ranks) > 0 || publish(run, folder, observer, error);
}

static sieve_result *sort(struct run *run, bool replace, const sieve_observer *observer,
                          sieve_error *error)
{
    HOLD_BLAS;
    AUTO(gpu_start) gpu = {0};
    if (!run->settings.input.model)
        gpus_start_early(&run->settings.compute, &(struct job_cost){0}, &gpu);
    AUTO(directory) folder = {0};
    const bool writes = !run->array || run->settings.output.dir || run->settings.output.export;
    if (!sort_and_publish(run, replace, writes ? &folder : NULL, observer, error))
        return NULL;
    return run_take_results(run, error);
}

sieve_result *sieve_sort(const sieve_settings *settings, bool replace,
                         const sieve_observer *observer, sieve_error *error)
{
    AUTO(run) run = {.settings = *settings};
    return sort(&run, replace, observer, error);
}

sieve_result *sieve_sort_array(const sieve_array *array, const sieve_settings *settings,
                               bool replace, const sieve_observer *observer, sieve_error *error)
{
    AUTO(run) run = {.settings = *settings, .array = array};
    run.settings.ranks = NULL;
    run.settings.input = caller_array_settings(&settings->input);
    return sort(&run, replace, observer, error);
}
