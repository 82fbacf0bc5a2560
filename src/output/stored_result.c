#include "output/stored_result.h"

#include "base/json_fields.h"
#include "base/json_file.h"
#include "formats/format.h"
#include "output/directory.h"
#include "output/sessions.h"
#include "output/units_csv.h"

#include <inttypes.h>
#include <unistd.h>

/* Edited labels may number new units up to this. */
enum { HIGHEST_NEW_LABEL = 9999 };

static bool refuse_file(const char *path, const char *problem, sieve_error *error)
{
    return FAIL(error, SIEVE_BAD_INPUT, "%s: %s; restore it, or sort again", path, problem);
}

static bool check_labels(struct stored_group *group, sieve_error *error)
{
    const struct dataset *file = &group->labels.dataset;
    const int most = (int)larger(group->model.unit_count, HIGHEST_NEW_LABEL);
    if (file->rows.count != group->count)
        return refuse_file(file->name, "does not have a label for each row of features.npy", error);
    for (int64_t row = 0; row < group->count; row++) {
        const int32_t label = group->labels.values[row];
        if (label < 0 || label > most)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "%s: row %" PRId64
                        " (counting from 0) has the label %d; units count from 1 "
                        "to %d, and 0 is unassigned",
                        file->name, row, label, most);
        group->highest = (int)larger(group->highest, label);
    }
    return true;
}

static bool read_spikes(const char *folder, struct pool *pool, struct stored_group *group,
                        sieve_error *error)
{
    const struct input_settings features = {.path = pool_print(pool, "%s/features.npy", folder)};
    struct input_settings labels = {.path = pool_print(pool, "%s/labels.npy", folder),
                                    .times = pool_print(pool, "%s/times.npy", folder)};
    TRY(pool_check(pool, error));
    labels.times = access(labels.times, F_OK) == 0 ? labels.times : NULL;

    TRY(read_request_open(&(struct read_request){READ_TABLE, &features, NULL, &group->features},
                          error));
    const struct rows *rows = &group->features.rows;
    if (rows->count != group->count ||
        rows->channels * rows->samples != group->model.mixture.dimensions)
        return refuse_file(features.path, "does not fit summary.json and model.json", error);
    return labels_open(&labels, NULL, &group->labels, error) && check_labels(group, error);
}

/* A recording must be cut again as it was then. Format version 1 did not say which session it took
 * the spikes for, so with a given model they are tested again. */
static bool recall_session(const char *folder, struct stored_group *group, sieve_error *error)
{
    struct model *model = &group->model;
    if (model->mixture.epochs == 1)
        return true;
    AUTO(pool) pool = {0};
    const char *path = pool_print(&pool, "%s/summary.json", folder);
    AUTO(json_reader) summary = {NULL, NULL, error};
    TRY(pool_check(&pool, error));
    const bool stated = json_reader_open(path, &summary) && json_field(&summary, "drift_session");
    if (!summary.document || (stated && !json_read_whole(&summary, "drift_session", 0,
                                                         model->session_count, &model->session))) {
        error_prefix(error, "%s", path);
        return false;
    }
    group->extraction.session = (int)smaller(model->session, group->extraction.session_count);
    const struct source features = rows_source(&group->features.rows);
    return stated || json_member_number(summary.document, "iterations") > 0 ||
           session_choose(model, &features, group->labels.dataset.times, error);
}

/* The sessions are listed in the group's own summary, which is read only if there are several. */
static bool read_sessions(struct stored_result *result, struct stored_group *group,
                          sieve_error *error)
{
    const char *numbers = pool_print(&result->pool, "%s/sessions.npy", group->folder);
    const char *path = pool_print(&result->pool, "%s/summary.json", group->folder);
    TRY(pool_check(&result->pool, error));
    json_auto_t *summary = NULL;
    if (access(numbers, F_OK) == 0 && !json_file_load(path, 0, &summary, error)) {
        error_prefix(error, "%s", path);
        return false;
    }
    return (sessions_unpack(json_object_get(summary, "sessions"), group->count, &result->pool,
                            &group->sessions) &&
            group->sessions.count == result->groups->sessions.count) ||
           refuse_file(path, "has sessions that do not fit the rest of the result", error);
}

/* `entry` is the group's part of the summary. */
static bool read_group(const json_t *entry, struct stored_result *result,
                       struct stored_group *group, sieve_error *error)
{
    const double number = json_member_number(entry, "group");
    const double count = json_member_number(entry, "spikes");
    const int least = group == result->groups ? 0 : group[-1].number + 1;
    if (number < least || number > 2.0 * HIGHEST_GROUP || count < 0 || count > 1e15)
        return refuse_file(result->summary_path, "has an impossible group or count", error);
    group->path = json_string_value(json_object_get(entry, "path"));
    group->label = json_member_text(entry, "label");
    group->number = (int)number;
    group->count = (int64_t)count;
    const char *folder = result->group_count == 1 ? result->path
                                                  : pool_print(&result->pool, "%s/" GROUP_FOLDER,
                                                               result->path, group->number);
    TRY(pool_check(&result->pool, error));
    const char *extraction = pool_print(&result->pool, "%s/" EXTRACTION_MODEL, folder);
    const char *units = pool_print(&result->pool, "%s/units.csv", folder);
    TRY(pool_check(&result->pool, error) && model_load(folder, WHOLE_RESULT, &group->model, error));
    group->folder = folder;
    TRY(read_sessions(result, group, error));
    TRY(access(extraction, F_OK) != 0 ||
        model_load(extraction, WHOLE_RESULT, &group->extraction, error));
    group->units = TAKE(&result->unit_pool, sieve_unit, group->model.unit_count);
    return pool_check(&result->unit_pool, error) &&
           units_csv_read(units, group->model.unit_count, &result->unit_pool, group->units,
                          error) &&
           (group->count == 0 || (read_spikes(folder, &result->pool, group, error) &&
                                  recall_session(folder, group, error)));
}

static bool read_summary(struct stored_result *result, struct json_reader *summary)
{
    const char *path = result->path;
    if (stat(result->summary_path, &result->summary_status) != 0)
        return FAIL(
            summary->error, SIEVE_BAD_INPUT,
            "%s: has no summary.json, so it is not a result; name a folder that `sort` wrote",
            path);
    if (!json_reader_open(result->summary_path, summary)) {
        error_prefix(summary->error, "%s", result->summary_path);
        return false;
    }
    return (json_field(summary, "spikesieve") && json_field(summary, "iterations")) ||
           FAIL(summary->error, SIEVE_BAD_INPUT,
                "%s: is not the result of a sort; name a folder that `sort` wrote", path);
}

bool stored_result_open(const char *path, struct stored_result *result, sieve_error *error)
{
    result->path = path;
    result->summary_path = pool_print(&result->pool, "%s/summary.json", path);
    const char *settings = pool_print(&result->pool, "%s/run.prm", path);
    AUTO(json_reader) summary = {NULL, NULL, error};
    TRY(pool_check(&result->pool, error) && read_summary(result, &summary));
    result->settings = sieve_settings_create(error);
    TRY(result->settings && sieve_settings_load(result->settings, settings, error));

    result->summary = json_incref(summary.document);
    const json_t *index = json_field(&summary, "groups");
    const int count = (int)larger(1, (int64_t)json_array_size(index));
    result->groups = TAKE(&result->pool, struct stored_group, count);
    TRY(pool_check(&result->pool, error));
    result->group_count = count;
    for (int i = 0; i < count; i++)
        TRY(read_group(index ? json_array_get(index, i) : summary.document, result,
                       &result->groups[i], error));
    return stored_result_check_current(result, error);
}

bool stored_result_check_current(const struct stored_result *result, sieve_error *error)
{
    const struct stat *then = &result->summary_status;
    struct stat now;
    return (stat(result->summary_path, &now) == 0 && now.st_ino == then->st_ino &&
            now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
            now.st_mtim.tv_nsec == then->st_mtim.tv_nsec) ||
           FAIL(error, SIEVE_SYSTEM, "%s: was replaced while it was being read; try again",
                result->path);
}

void stored_result_free(struct stored_result *result)
{
    for (int i = 0; i < result->group_count; i++) {
        model_free(&result->groups[i].model);
        model_free(&result->groups[i].extraction);
        labels_free(&result->groups[i].labels);
        dataset_free(&result->groups[i].features);
    }
    json_decref(result->summary);
    sieve_settings_free(result->settings);
    pool_free(&result->pool);
    pool_free(&result->unit_pool);
}
