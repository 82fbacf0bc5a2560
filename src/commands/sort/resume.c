/* A group's checkpoint is a result folder, which appears whole or not at all. It is named by the
 * digest of the run, so one of other settings or of a changed input is never taken. */
#include "commands/sort/resume.h"

#include "base/algebra.h"
#include "base/digest.h"
#include "base/json_fields.h"
#include "base/json_file.h"
#include "base/ranks.h"
#include "commands/sort/checkpoint.h"
#include "commands/sort/summary.h"
#include "output/edits.h"
#include "output/report/report.h"
#include "output/stored_result.h"
#include "settings/table.h"

#include <inttypes.h>
#include <unistd.h>

static const char *checkpoint_path(const struct run *run, const struct group *group,
                                   const char *ending, struct pool *pool)
{
    return pool_print(pool, "%s/%016" PRIx64 "-%d%s", run->checkpoint, run->digest, group->number,
                      ending);
}

static bool find_finished(const struct run *run, bool *finished, const sieve_observer *observer,
                          sieve_error *error)
{
    AUTO(pool) pool = {0};
    int count = 0;
    for (int i = 0; run->checkpoint && i < run->group_count; i++) {
        const char *summary = checkpoint_path(run, &run->groups[i], "/summary.json", &pool);
        TRY(pool_check(&pool, error));
        count += finished[i] = access(summary, F_OK) == 0;
    }
    if (count > 0)
        observer_note(observer, "%d of the %d groups are kept from a sort that did not finish",
                      count, run->group_count);
    return true;
}

static bool cannot_collect(const struct run *run, const struct group *group, sieve_error *error)
{
    const sieve_error cause = *error;
    return FAIL(error, cause.status,
                "group %d cannot be collected (%.2000s); check that all ranks share the folder %s, "
                "delete that, and sort again",
                group->number, cause.message, run->checkpoint);
}

/* The search for artefacts goes by the noise of every group's model, as it was converted to this
 * recording. So a finished group's given model is replaced by the one that it was sorted with. */
static bool recall_model(struct run *run, struct group *group, sieve_error *error)
{
    struct model *model = &group->result.model;
    const char *path = checkpoint_path(run, group, "", &run->pool);
    TRY(pool_check(&run->pool, error));
    group->settings.input.model = path;
    model_free(model);
    *model = (struct model){0};
    return model_load(path, WHOLE_RESULT, model, error) || cannot_collect(run, group, error);
}

bool run_divide(struct run *run, struct directory *folder, const sieve_observer *observer,
                sieve_error *error)
{
    sieve_ranks *ranks = run->settings.ranks;
    const char *checkpoint = directory_hidden_path(folder, "-groups");
    bool *finished = TAKE(&run->pool, bool, run->group_count);
    TRY(pool_check(&folder->pool, error) && pool_check(&run->pool, error));
    if (!ranks && (access(checkpoint, F_OK) != 0 || input_is_piped(&run->settings.input)))
        return true;
    if (run->group_count > 1)
        run->checkpoint = checkpoint;
    else if (ranks)
        observer_note(observer, "the input has one channel group, so only rank 0 has work");

    TRY(checkpoint_digest(&run->settings, TOPICS_OF_A_RUN, &run->digest, error));
    run->digest = checkpoint_digest_input(run->digest, &run->input);
    for (int i = 0; i < run->group_count; i++)
        run->digest = checkpoint_digest_dataset(run->digest, &run->groups[i].dataset);
    TRY(find_finished(run, finished, observer, error) &&
        ranks_share_plan(ranks, digest_text(run->digest, checkpoint), finished,
                         run->group_count * sizeof *finished, error));
    int pending = 0;
    for (int i = 0; i < run->group_count; i++) {
        run->groups[i].skipped = finished[i] || pending++ % ranks_count(ranks) != ranks_own(ranks);
        if (finished[i] && run->input.continuous && run->settings.input.model)
            TRY(recall_model(run, &run->groups[i], error));
    }
    run->divided = ranks_count(ranks) > 1 && run->group_count > 1 && pending > 0;
    return true;
}

bool run_checkpoint_group(const struct run *run, const struct group *group, sieve_error *error)
{
    if (!run->checkpoint)
        return true;
    AUTO(pool) pool = {0};
    const char *path = checkpoint_path(run, group, "", &pool);
    AUTO(directory) folder = {0};
    return pool_check(&pool, error) && directory_begin(path, true, NULL, &folder, error) &&
           run_write_group(run, group, &folder, error) && directory_commit(&folder, error);
}

static bool read_array(const char *folder, const char *name, enum dtype dtype, int64_t count,
                       void *array, sieve_error *error)
{
    AUTO(pool) pool = {0};
    const char *path = pool_print(&pool, "%s/%s", folder, name);
    AUTO(mapped_file) contents = {0};
    struct rows values;
    TRY(pool_check(&pool, error) && mapped_file_open(path, &contents, error) &&
        npy_values(&contents, &values, error));
    if (values.count != count || values.dtype != dtype)
        return FAIL(error, SIEVE_BAD_INPUT, "%s does not fit model.json", name);
    memcpy(array, values.data, count * dtype_size(dtype));
    return true;
}

/* The file has them in microvolts, and a result in the input's counts. */
static bool read_templates(const char *folder, sieve_result *result, sieve_error *error)
{
    const struct model *model = &result->model;
    const int64_t count = (int64_t)model->unit_count * model_columns(model);
    const int64_t channels = (int64_t)model->unit_count * model->channels;
    result->templates = TAKE(&result->pool, double, count);
    result->template_columns = model->probe ? TAKE(&result->pool, int32_t, channels) : NULL;
    TRY(pool_check(&result->pool, error) &&
        read_array(folder, "templates.npy", DTYPE_FLOAT64, count, result->templates, error));
    TRY(!model->probe || read_array(folder, "template_channels.npy", DTYPE_INT32, channels,
                                    result->template_columns, error));
    for (int64_t i = 0; model->microvolts && i < count; i++)
        result->templates[i] /= model->microvolts[i / model->samples % model->channels];
    return true;
}

/* A file that was cut short or changed must not be published with a fresh checksum. */
static bool check_files(const char *folder, json_t *summary, sieve_error *error)
{
    json_t *files = json_object_get(summary, "checksums");
    for (void *file = json_object_iter(files); file; file = json_object_iter_next(files, file))
        if (edits_in_result(folder, json_object_iter_key(file)))
            return FAIL(error, SIEVE_BAD_INPUT, "%s has changed since it was written",
                        json_object_iter_key(file));
    return true;
}

static bool collect_group(struct run *run, struct group *group, sieve_error *error)
{
    const char *path = checkpoint_path(run, group, "", &run->pool);
    AUTO(stored_result) stored = {0};
    TRY(pool_check(&run->pool, error) && stored_result_open(path, &stored, error));
    sieve_result *result = &group->result;
    result_clear(result);
    *result = (sieve_result){.model = stored.groups->model,
                             .features.rows = stored.groups->count,
                             .units = stored.groups->units,
                             .pool = stored.unit_pool};
    stored.groups->model = (struct model){0};
    stored.unit_pool = (struct pool){0};
    summary_unpack(stored.summary, result);
    TRY(check_files(path, stored.summary, error));
    result->labels = TAKE(&result->pool, int32_t, stored.groups->count);
    TRY(pool_check(&result->pool, error) && read_templates(path, result, error));
    for (int64_t row = 0; row < stored.groups->count; row++)
        result->labels[row] = stored.groups->labels.values[row];
    if (!run->input.continuous)
        return true;
    const struct recording *recording = &run->input.recording;
    group->dataset.sample_rate = recording->sample_rate;
    group->dataset.times = TAKE(&group->dataset.pool, double, stored.groups->count);
    TRY(pool_check(&group->dataset.pool, error));
    if (stored.groups->labels.dataset.times)
        copy(group->dataset.times, stored.groups->labels.dataset.times, stored.groups->count);
    return recording_give_gains(recording, &recording->groups[group - run->groups], &group->dataset,
                                error);
}

bool run_collect_groups(struct run *run, sieve_error *error)
{
    for (struct group *group = run->groups; group < run->groups + run->group_count; group++)
        TRY(!group->skipped || collect_group(run, group, error) ||
            cannot_collect(run, group, error));
    return true;
}

struct kept_file {
    const char *name;
    const struct mapped_file *contents;
    const sieve_result *result;
};

static bool write_kept_file(FILE *file, const void *content)
{
    const struct kept_file *kept = content;
    const struct report_group verdicts = {.unit_count = kept->result->model.unit_count,
                                          .units = kept->result->units};
    if (strcmp(kept->name, "report.html") == 0)
        return report_update_verdicts(file, kept->contents->bytes, kept->contents->size, &verdicts);
    fwrite(kept->contents->bytes, 1, kept->contents->size, file);
    return true;
}

static bool copy_file(const char *from, const char *name, const sieve_result *result,
                      struct directory *folder, bool *readable, sieve_error *error)
{
    AUTO(pool) pool = {0};
    AUTO(mapped_file) bytes = {0};
    const char *path = pool_print(&pool, "%s/%s", from, name);
    TRY(pool_check(&pool, error));
    *readable = mapped_file_open(path, &bytes, error);
    if (!*readable)
        error_prefix(error, "%s", name);
    return *readable && directory_write(folder, name, write_kept_file,
                                        &(struct kept_file){name, &bytes, result}, error);
}

/* The summary lists the files, so one that has gone, as from a scratch disk that is purged, cannot
 * be left out of the result unnoticed. The other groups may have changed the verdicts. */
bool run_copy_group(const struct run *run, const struct group *group, struct directory *folder,
                    sieve_error *error)
{
    AUTO(pool) pool = {0};
    const char *from = checkpoint_path(run, group, "", &pool);
    const char *path = checkpoint_path(run, group, "/summary.json", &pool);
    AUTO(json_reader) summary = {0};
    TRY(pool_check(&pool, error) &&
        (json_file_load(path, 0, &summary.document, error) || cannot_collect(run, group, error)));
    json_t *files = json_field(&summary, "checksums");
    json_object_del(files, "summary.json");
    json_object_del(files, "units.csv");
    bool readable = true;
    for (void *file = json_object_iter(files); file; file = json_object_iter_next(files, file))
        TRY(copy_file(from, json_object_iter_key(file), &group->result, folder, &readable, error) ||
            (!readable && cannot_collect(run, group, error)));
    return run_write_units(run, group, folder, error) &&
           directory_write_summary(folder, json_incref(summary.document), error);
}
