#include "stream/journal.h"

#include "base/observer.h"
#include "pipeline/given_model.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { TOP = -1 }; /* the folder itself, as opposed to a group's */

static bool is_grouped(const struct groups *groups)
{
    return groups->settings->stream.groups == TOGGLE_ON;
}

/* Whether the model is the folder, or the model.json in it. */
static bool names_folder(const char *model, const char *folder)
{
    char path[PATH_MAX];
    const size_t length = strlen(folder);
    return model && realpath(model, path) && strncmp(path, folder, length) == 0 &&
           (path[length] == '\0' || strcmp(path + length, "/model.json") == 0);
}

static bool read_summary(struct journal *journal, sieve_error *error)
{
    struct groups *groups = journal->groups;
    struct folder *place = &journal->folder.place;
    const char *path = pool_print(&place->pool, "%s/summary.json", place->path);
    TRY(pool_check(&place->pool, error));
    AUTO(json_reader) reader = {.error = error};
    if (!json_reader_open(path, &reader) || !json_is_object(json_field(&reader, "stream")))
        return FAIL(error, SIEVE_SYSTEM,
                    "%s: holds no stream to resume, and as the model's folder it is never "
                    "replaced; choose another folder for -o",
                    place->destination);
    if (json_is_true(json_field(&reader, "stream.grouped")) != is_grouped(groups))
        return FAIL(error, SIEVE_BAD_SETTING,
                    "%s: was written with stream.groups=%s; resume it with the same",
                    place->destination, is_grouped(groups) ? "false" : "true");
    const double bad = json_number_value(json_field(&reader, "stream.bad"));
    journal->bad_before = bad > 0 && bad < 1e18 ? (int64_t)bad : 0;
    const json_t *list = json_field(&reader, "stream.groups");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        const double number = json_number_value(json_object_get(entry, "group"));
        if (number >= 0 && number < SIEVE_MOST_GROUPS)
            groups->adapted_before[(int)number] = json_is_true(json_object_get(entry, "adapting"));
    }
    return true;
}

bool journal_claim(struct journal *journal, struct groups *groups, bool replace, sieve_error *error)
{
    const struct sieve_settings *settings = groups->settings;
    journal->groups = groups;
    if (strcmp(settings->output.dir, "-") == 0)
        return FAIL(error, SIEVE_BAD_SETTING, "the answers go to stdout anyway; leave -o - out");
    TRY(growing_folder_claim(settings->output.dir, replace, &journal->folder, error));
    journal->resuming = names_folder(settings->input.model, journal->folder.place.path);
    return !journal->resuming || read_summary(journal, error);
}

static json_t *pack_summary(const struct journal *journal)
{
    const struct groups *groups = journal->groups;
    json_t *list = json_array();
    for (int number = 0; number < SIEVE_MOST_GROUPS; number++) {
        const struct live_group *group = groups->by_number[number];
        if (!group)
            continue;
        json_t *entry =
            json_pack("{s:i, s:I, s:b}", "group", number, "units", larger(group_units(group), 0),
                      "adapting", group->settings.stream.adapt == TOGGLE_ON);
        if (json_array_append_new(list, entry) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    const int64_t bad = journal->bad_before + journal->batch->bad;
    return json_pack("{s:s, s:s, s:I, s:i, s:{s:I, s:b, s:o}}",        //
                     "spikesieve", SIEVE_VERSION,                      //
                     "version", SIEVE_VERSION,                         //
                     "spikes", (json_int_t)journal->batch->next_index, //
                     "units", groups_units(groups),                    //
                     "stream",                                         //
                     "bad", (json_int_t)bad,                           //
                     "grouped", is_grouped(groups), "groups", list);
}

static bool is_unsaved(const struct live_group *group)
{
    return group && (group_units(group) != group->units_when_saved ||
                     (group_units(group) >= 0 && group->settings.stream.adapt == TOGGLE_ON &&
                      group->spikes != group->spikes_when_saved));
}

static void snapshot_free(struct snapshot *snapshot)
{
    for (int number = 0; number < SIEVE_MOST_GROUPS; number++) {
        if (snapshot->models[number])
            model_free(snapshot->models[number]);
        snapshot->models[number] = NULL;
    }
    json_decref(snapshot->summary);
    snapshot->summary = NULL;
    pool_free(&snapshot->pool);
}

static bool take_snapshot(struct journal *journal, sieve_error *error)
{
    struct snapshot *snapshot = &journal->snapshot;
    struct groups *groups = journal->groups;
    for (int number = 0; number < SIEVE_MOST_GROUPS; number++) {
        struct live_group *group = groups->by_number[number];
        if (!is_unsaved(group))
            continue;
        snapshot->models[number] = TAKE(&snapshot->pool, struct model, 1);
        TRY(pool_check(&snapshot->pool, error) &&
            model_copy(live_model(group->sorter.live), snapshot->models[number], error));
        group->units_when_saved = group_units(group);
        group->spikes_when_saved = group->spikes;
    }
    snapshot->summary = pack_summary(journal);
    groups->units_changed = false;
    journal->index_when_saved = journal->batch->next_index;
    journal->next_save = clock_seconds() + groups->settings->stream.save_interval;
    return true;
}

static bool write_summary(FILE *file, const void *content)
{
    return json_write(json_incref(((const struct snapshot *)content)->summary), file);
}

/* The summary is first, as it says how the models are to be resumed. */
static void *save_snapshot(void *context)
{
    struct journal *journal = context;
    struct snapshot *snapshot = &journal->snapshot;
    bool saved = growing_folder_save(&journal->folder, TOP, "summary.json", write_summary, snapshot,
                                     &snapshot->error);
    for (int number = 0; saved && number < SIEVE_MOST_GROUPS; number++)
        if (snapshot->models[number])
            saved = growing_folder_save(&journal->folder,
                                        is_grouped(journal->groups) ? number : TOP, "model.json",
                                        model_write, snapshot->models[number], &snapshot->error);
    snapshot_free(snapshot);
    snapshot->saved = saved;
    journal->done = true;
    return NULL;
}

static bool report_save(const struct journal *journal, sieve_error *error)
{
    if (!journal->snapshot.saved)
        *error = journal->snapshot.error;
    return journal->snapshot.saved;
}

static bool await_save(struct journal *journal, sieve_error *error)
{
    if (!journal->saving)
        return true;
    pthread_join(journal->saver, NULL);
    journal->saving = false;
    return report_save(journal, error);
}

bool journal_save(struct journal *journal, sieve_error *error)
{
    TRY(await_save(journal, error) && take_snapshot(journal, error));
    save_snapshot(journal);
    return report_save(journal, error);
}

/* A new unit is saved at once: a run that resumed without it would give its number to another. */
bool journal_tend(struct journal *journal, sieve_error *error)
{
    if (journal->saving && !journal->done)
        return true;
    TRY(await_save(journal, error));
    if (!journal->groups->units_changed &&
        (journal->index_when_saved == journal->batch->next_index ||
         clock_seconds() < journal->next_save))
        return true;
    TRY(take_snapshot(journal, error));
    journal->done = false;
    const int failure = pthread_create(&journal->saver, NULL, save_snapshot, journal);
    journal->saving = failure == 0;
    return journal->saving ||
           FAIL(error, SIEVE_SYSTEM, "cannot start a thread to save the model: %s",
                strerror(failure));
}

static bool write_settings(FILE *file, const void *content)
{
    settings_write_stream(content, file);
    return true;
}

bool journal_start(struct journal *journal, struct batch *batch, sieve_error *error)
{
    struct groups *groups = journal->groups;
    const struct sieve_settings *settings = groups->settings;
    struct growing_folder *folder = &journal->folder;
    journal->batch = batch;
    const char *model = settings->input.model;
    const char *const inputs[] = {"-", model ? given_model_path(model, &groups->pool) : NULL, NULL};
    TRY(pool_check(&groups->pool, error));
    /* A folder with a summary is known for ours, so that comes before the log. */
    if (!journal->resuming)
        TRY(growing_folder_clear(folder, inputs, error) && journal_save(journal, error));
    TRY(growing_folder_open_log(folder, ANSWER_HEADER, &batch->next_index, error));
    if (journal->resuming)
        observer_note(groups->observer, "%s: resumed at spike %" PRId64, settings->output.dir,
                      batch->next_index);
    else if (groups->common.channels > 0)
        TRY(growing_folder_save(folder, TOP, "model.json", model_write, &groups->common, error));
    return growing_folder_save(folder, TOP, "run.prm", write_settings, settings, error);
}

void journal_free(struct journal *journal)
{
    if (journal->saving)
        pthread_join(journal->saver, NULL);
    snapshot_free(&journal->snapshot);
    growing_folder_free(&journal->folder);
}
