#include "commands/stream/writer.h"

#include "base/mapped_file.h"
#include "base/observer.h"
#include "formats/text/line.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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

/* A count from a file that may have been damaged. */
static int64_t within(double number, double most)
{
    return number > 0 ? (int64_t)fmin(number, most) : 0;
}

static void note_used(struct groups *groups, double number, double unit)
{
    if (!(number >= 0 && number < SIEVE_MOST_GROUPS))
        return;
    int *used = &groups->numbers_used[(int)number];
    *used = (int)larger(*used, within(unit, MOST_RETIRED_UNITS));
}

/* Returns the answer's index, or -1 if the line is no answer. */
static double note_answer(struct groups *groups, struct text line)
{
    enum { INDEX, TIME, GROUP, UNIT, FIELDS };
    double numbers[FIELDS];
    AUTO(fields) fields = fields_split(line, ',');
    for (int i = 0; i < FIELDS; i++) {
        struct text field;
        if (!fields_next(&fields, &field) ||
            (i != TIME && !field_to_number(field, '.', &numbers[i])))
            return -1;
    }
    note_used(groups, numbers[GROUP], numbers[UNIT]);
    return numbers[INDEX];
}

/* The stream uses a new unit's number before it saves the model, so that it never waits for the
 * disk. If it was killed in between, only the log after the last summary has that number. */
static bool read_unsaved_answers(struct stream_writer *writer, double first_index,
                                 sieve_error *error)
{
    struct directory *place = &writer->folder.place;
    const char *path = pool_print(&place->pool, "%s/spikes.csv", place->path);
    TRY(pool_check(&place->pool, error));
    struct stat status;
    if (stat(path, &status) != 0 || status.st_size == 0)
        return true;
    AUTO(mapped_file) log = {0};
    if (!mapped_file_open(path, &log, error)) {
        error_prefix(error, "%s", path);
        return false;
    }
    const char *start = log.bytes;
    for (const char *end = memrchr(start, '\n', log.size), *before = NULL; end; end = before) {
        before = memrchr(start, '\n', (size_t)(end - start));
        const double index =
            before ? note_answer(writer->groups, (struct text){before + 1, end}) : -1;
        if (index >= 0 && index <= first_index)
            break;
    }
    return true;
}

static bool read_summary(struct stream_writer *writer, sieve_error *error)
{
    struct groups *groups = writer->groups;
    struct directory *place = &writer->folder.place;
    const char *path = pool_print(&place->pool, "%s/summary.json", place->path);
    TRY(pool_check(&place->pool, error));
    AUTO(json_reader) reader = {.error = error};
    if (!json_reader_open(path, &reader) || !json_is_object(json_field(&reader, "stream")))
        return FAIL(error, SIEVE_SYSTEM,
                    "%s: holds no stream to resume, and cannot be replaced because the model is in "
                    "it; choose another folder for -o",
                    place->destination);
    if (groups->settings->input.format != FORMAT_RAW &&
        json_is_true(json_field(&reader, "stream.grouped")) != is_grouped(groups))
        return FAIL(error, SIEVE_BAD_SETTING,
                    "%s: was written with stream.groups=%s; resume it with the same",
                    place->destination, is_grouped(groups) ? "false" : "true");
    writer->bad_before = within(json_number_value(json_field(&reader, "stream.bad")), 1e18);
    const json_t *list = json_field(&reader, "stream.groups");
    groups->count_before = (int)json_array_size(list);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        const double number = json_number_value(json_object_get(entry, "group"));
        if (number >= 0 && number < SIEVE_MOST_GROUPS)
            groups->adapted_before[(int)number] = json_is_true(json_object_get(entry, "adapting"));
        note_used(groups, number, json_number_value(json_object_get(entry, "highest_unit")));
    }
    return read_unsaved_answers(writer, json_number_value(json_field(&reader, "spikes")), error);
}

bool stream_writer_claim(struct stream_writer *writer, struct groups *groups, bool replace,
                         sieve_error *error)
{
    const struct sieve_settings *settings = groups->settings;
    writer->groups = groups;
    if (strcmp(settings->output.dir, "-") == 0)
        return FAIL(error, SIEVE_BAD_SETTING, "the answers go to stdout anyway; leave -o - out");
    TRY(stream_directory_claim(settings->output.dir, replace, &writer->folder, error));
    writer->resuming = names_folder(settings->input.model, writer->folder.place.path);
    return !writer->resuming || read_summary(writer, error);
}

static json_t *pack_summary(const struct stream_writer *writer)
{
    const struct groups *groups = writer->groups;
    json_t *list = json_array();
    for (int number = 0; number < SIEVE_MOST_GROUPS; number++) {
        const struct live_group *group = groups->by_number[number];
        const json_int_t highest = larger(group_highest_unit(group), groups->numbers_used[number]);
        if (!group && highest == 0)
            continue;
        const bool adapting =
            group ? group->settings.stream.adapt == TOGGLE_ON : groups->adapted_before[number];
        json_t *entry =
            json_pack("{s:i, s:i, s:I, s:b}", "group", number, "units", group_units(group),
                      "highest_unit", highest, "adapting", adapting);
        if (json_array_append_new(list, entry) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    const int64_t bad = writer->bad_before + writer->batch->bad;
    return json_pack("{s:s, s:s, s:I, s:i, s:{s:I, s:b, s:o}}",       //
                     "spikesieve", SIEVE_VERSION,                     //
                     "version", SIEVE_VERSION,                        //
                     "spikes", (json_int_t)writer->batch->next_index, //
                     "units", groups_units(groups),                   //
                     "stream",                                        //
                     "bad", (json_int_t)bad,                          //
                     "grouped", is_grouped(groups), "groups", list);
}

static bool has_new_units(const struct live_group *group)
{
    return group && group_highest_unit(group) != group->highest_when_saved;
}

static bool is_unsaved(const struct live_group *group)
{
    return has_new_units(group) ||
           (group_highest_unit(group) > 0 && group->settings.stream.adapt == TOGGLE_ON &&
            group->spikes != group->spikes_when_saved);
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

static bool take_snapshot(struct stream_writer *writer, sieve_error *error)
{
    struct snapshot *snapshot = &writer->snapshot;
    struct groups *groups = writer->groups;
    for (int number = 0; number < SIEVE_MOST_GROUPS; number++) {
        struct live_group *group = groups->by_number[number];
        if (!is_unsaved(group))
            continue;
        snapshot->models[number] = TAKE(&snapshot->pool, struct model, 1);
        TRY(pool_check(&snapshot->pool, error) &&
            model_copy(online_model_to_keep(group->sorter.online), snapshot->models[number],
                       error));
        group->highest_when_saved = group_highest_unit(group);
        group->spikes_when_saved = group->spikes;
    }
    snapshot->summary = pack_summary(writer);
    writer->index_when_saved = writer->batch->next_index;
    writer->next_save = clock_seconds() + groups->settings->stream.save_interval;
    return true;
}

static bool write_summary(FILE *file, const void *content)
{
    return json_write(json_incref(((const struct snapshot *)content)->summary), file);
}

/* The summary is saved first, because resuming a model needs it. */
static bool save_snapshot(void *context, sieve_error *error)
{
    struct stream_writer *writer = context;
    struct snapshot *snapshot = &writer->snapshot;
    bool saved =
        stream_directory_save(&writer->folder, TOP, "summary.json", write_summary, snapshot, error);
    for (int number = 0; saved && number < SIEVE_MOST_GROUPS; number++)
        if (snapshot->models[number])
            saved =
                stream_directory_save(&writer->folder, is_grouped(writer->groups) ? number : TOP,
                                      "model.json", model_write, snapshot->models[number], error);
    snapshot_free(snapshot);
    return saved;
}

static bool await_save(struct stream_writer *writer, sieve_error *error)
{
    return !writer->saver.started || task_finish(&writer->saver, error);
}

bool stream_writer_save(struct stream_writer *writer, sieve_error *error)
{
    return await_save(writer, error) && take_snapshot(writer, error) &&
           save_snapshot(writer, error) && groups_flush_spikes(writer->groups, error);
}

/* A new unit is saved at once, since a run that resumed without it would have to renumber it. */
static bool is_save_due(const struct stream_writer *writer)
{
    for (int number = 0; number < writer->groups->end; number++)
        if (has_new_units(writer->groups->by_number[number]))
            return true;
    return writer->index_when_saved != writer->batch->next_index &&
           clock_seconds() >= writer->next_save;
}

bool stream_writer_poll(struct stream_writer *writer, sieve_error *error)
{
    if (writer->saver.started && !task_is_done(&writer->saver))
        return true;
    TRY(await_save(writer, error));
    return !is_save_due(writer) ||
           (groups_flush_spikes(writer->groups, error) && take_snapshot(writer, error) &&
            task_start(&writer->saver, save_snapshot, writer, TASK_BACKGROUND, error));
}

static bool write_settings(FILE *file, const void *content)
{
    settings_write_stream(content, file);
    return true;
}

bool stream_writer_start(struct stream_writer *writer, struct batch *batch, sieve_error *error)
{
    struct groups *groups = writer->groups;
    const struct sieve_settings *settings = groups->settings;
    struct stream_directory *folder = &writer->folder;
    writer->batch = batch;
    groups->folder = settings->stream.keep_spikes == TOGGLE_ON ? folder : NULL;
    const char *model = settings->input.model;
    const char *const inputs[] = {
        "-", model ? model_locate(model, WHOLE_RESULT, &groups->pool) : NULL, NULL};
    TRY(pool_check(&groups->pool, error));
    /* The summary marks the folder as a stream's, so it is written before the log. */
    if (!writer->resuming)
        TRY(stream_directory_clear(folder, inputs, error) && stream_writer_save(writer, error));
    TRY(stream_directory_open_log(folder, ANSWER_HEADER, &batch->next_index, error));
    if (writer->resuming)
        observer_note(groups->observer, "%s: resumed at spike %" PRId64, settings->output.dir,
                      batch->next_index);
    else if (groups->common.channels > 0)
        TRY(stream_directory_save(folder, TOP, "model.json", model_write, &groups->common, error));
    return stream_directory_save(folder, TOP, "run.prm", write_settings, settings, error);
}

void stream_writer_free(struct stream_writer *writer)
{
    task_discard(&writer->saver);
    snapshot_free(&writer->snapshot);
    stream_directory_free(&writer->folder);
}
