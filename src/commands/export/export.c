/* Exporting. `sort` also exports from the finished result folder. Its files are therefore the same
 * as those of a later `export`, and a failure here cannot lose the result. */
#include "base/observer.h"
#include "commands/export/names.h"
#include "commands/export/session_view.h"
#include "commands/export/view.h"
#include "commands/stream/probe_result.h"
#include "commands/stream/result.h"
#include "compute/blas_hold.h"
#include "input/infer/resolve_layout.h"
#include "output/cleanup.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct export_context {
    struct stored_result result;
    const struct sieve_settings *settings; /* of the input, the processor and the formats */
    const char *home;                      /* of the formats' folders */
    bool replace;
    const struct run *run; /* holds the input; NULL if that is not available */
    const sieve_observer *observer;
    struct export_job job;
    int session_count;
    struct export_job *sessions; /* a job for each */
    struct pool pool;
};

static void export_context_free(struct export_context *context)
{
    stored_result_free(&context->result);
    pool_free(&context->pool);
}

static bool is_asked(const struct sieve_settings *settings, enum export_format format)
{
    return settings->output.export >> format & 1;
}

static bool check_formats(const struct sieve_settings *settings, const struct export_job *job,
                          sieve_error *error)
{
    for (int format = 0; format < EXPORT_COUNT; format++)
        TRY(!is_asked(settings, format) || writer_check(format, job, error));
    return true;
}

static const char *path_of(const struct run *run, int group)
{
    return run->input.continuous ? run->input.datasets->path : run->groups[group].dataset.path;
}

/* The samples of a waveform, as the sort will settle them, or 0 for features. */
static bool expected_samples(const struct run *run, const struct group *group, int *samples,
                             sieve_error *error)
{
    const struct model *model = &group->result.model;
    struct dataset view = group->dataset;
    struct input_settings input = group->settings.input;
    if (run->input.continuous) {
        *samples = CHANNEL_AXES; /* at least */
    } else if (input.model) {
        *samples = model->kind == KIND_WAVEFORMS ? model->samples : 0;
    } else if (resolve_layout(&view, &input, NULL, error)) {
        *samples = input.kind == KIND_WAVEFORMS ? view.rows.samples : 0;
    } else {
        error_prefix(error, "%s", view.name);
        return false;
    }
    *samples = *samples < CHANNEL_AXES ? 0 : *samples;
    return true;
}

bool run_check_exports(const struct run *run, sieve_error *error)
{
    if (!run->settings.output.export)
        return true;
    AUTO(pool) pool = {0};
    struct export_group *groups = TAKE(&pool, struct export_group, run->group_count);
    TRY(pool_check(&pool, error));
    for (int i = 0; i < run->group_count; i++) {
        const struct dataset *dataset = &run->groups[i].dataset;
        groups[i] = (struct export_group){
            .path = path_of(run, i),
            .count = dataset->rows.count,
            .times = dataset->times,
            .sample_rate = dataset->sample_rate > 0 ? dataset->sample_rate
                                                    : run->groups[i].result.model.sample_rate,
            .dataset = dataset};
        TRY(expected_samples(run, &run->groups[i], &groups[i].samples, error));
    }
    const struct export_job job = {.groups = groups,
                                   .group_count = run->group_count,
                                   .recording_columns = run->input.recording.channels,
                                   .recording =
                                       run->input.continuous ? &run->input.recording : NULL,
                                   .settings = &run->settings.output};
    return check_formats(&run->settings, &job, error);
}

static bool make_job(struct export_context *context, sieve_error *error)
{
    const struct stored_result *result = &context->result;
    const struct run *run = context->run;
    struct export_group *groups = TAKE(&context->pool, struct export_group, result->group_count);
    const bool has_spikes = run && !stored_input_is_probe(result);
    TRY(pool_check(&context->pool, error) &&
        (!has_spikes || stored_input_check(result, run, error)));
    for (int i = 0; i < result->group_count; i++) {
        struct export_group *group = &groups[i];
        TRY(view_group(&result->groups[i], has_spikes ? &run->groups[i].dataset : NULL,
                       &context->settings->compute, &context->pool, group, error));
        group->number = result->groups[i].number;
        group->path = run ? path_of(run, i) : result->groups[i].path;
        group->path = group->path ? group->path : context->settings->input.path;
        group->path = group->path ? group->path : "array";
        if (!run && context->settings->input.sample_rate > 0)
            group->sample_rate = context->settings->input.sample_rate;
    }
    context->job = (struct export_job){
        .groups = groups,
        .group_count = result->group_count,
        .recording_columns = result->groups->model.detection.columns,
        .recording = run && run->input.continuous ? &run->input.recording : NULL,
        .settings = &context->settings->output,
        .sorted = result->summary_status.st_mtime,
        .observer = context->observer};
    TRY(names_choose(groups, result->group_count, &context->pool, error) &&
        names_choose_for_wires(context->job.recording, groups, result->group_count, &context->pool,
                               error));
    return result->groups->sessions.count == 0 || context->job.recording_columns > 0 ||
           names_choose_for_sessions(groups, result->group_count, &context->pool, error);
}

static bool make_session_jobs(struct export_context *context, sieve_error *error)
{
    context->session_count = context->result.groups->sessions.count;
    context->sessions = TAKE(&context->pool, struct export_job, context->session_count);
    TRY(pool_check(&context->pool, error));
    for (int i = 0; i < context->session_count; i++)
        TRY(session_view(&context->result, &context->job, i, &context->pool, &context->sessions[i],
                         error));
    return true;
}

static bool share_a_name(const struct export_job *a, const struct export_job *b)
{
    for (int i = 0; i < a->group_count; i++)
        for (int j = 0; j < b->group_count; j++)
            if (strcmp(a->groups[i].name, b->groups[j].name) == 0)
                return true;
    return false;
}

/* Files that belong beside the input's lie together, as long as their names allow it. */
static bool sessions_need_folders(const struct export_context *context, const struct writer *writer)
{
    bool needed = !writer->labels_files;
    for (int i = 0; !needed && i < context->session_count; i++)
        for (int earlier = 0; !needed && earlier < i; earlier++)
            needed = share_a_name(&context->sessions[earlier], &context->sessions[i]);
    return needed;
}

/* A single session may have too little data for a format that accepts the whole, for example if it
 * has no spikes. */
static bool write_sessions(const struct export_context *context, enum export_format format,
                           struct directory *folder, sieve_error *error)
{
    const struct writer *writer = writer_of(format);
    const bool in_folders = sessions_need_folders(context, writer);
    for (int i = 0; i < context->session_count; i++) {
        const struct export_job *job = &context->sessions[i];
        sieve_error objection;
        if (job->group_count == 0)
            continue;
        if (!writer_check(format, job, &objection)) {
            observer_note(context->observer, "session %d is not exported by itself: %s", i + 1,
                          objection.message);
            continue;
        }
        AUTO(directory) own = {0};
        TRY(in_folders ? directory_open_session(folder, i + 1, &own, error) &&
                             writer->write(job, &own, error) && directory_close_inner(&own, error)
                       : writer->write(job, folder, error));
    }
    return true;
}

static bool claim(struct export_context *context, enum export_format format,
                  struct directory *folder, sieve_error *error)
{
    const char *path = pool_print(&context->pool, "%s/%s", context->home, export_name(format));
    TRY(pool_check(&context->pool, error));
    const bool lacks_waveforms = !context->run && writer_of(format)->stores_waveforms;
    if (lacks_waveforms && context->replace && access(path, F_OK) == 0)
        return FAIL(
            error, SIEVE_SYSTEM,
            "%s: may hold the last copy of the waveforms, so it is not replaced by an export "
            "without them; name the input with -s input.path=FILE, or choose another folder",
            path);
    return directory_begin_export(path, context->replace,
                                  context->run ? context->run->input.paths : NULL, folder, error);
}

static bool write_format(struct export_context *context, enum export_format format,
                         sieve_error *error)
{
    AUTO(directory) folder = {0};
    observer_progress(context->observer, "exporting", (double)format / EXPORT_COUNT);
    const struct writer *writer = writer_of(format);
    const bool writes_whole = context->session_count == 0 || !writer->labels_files;
    TRY(claim(context, format, &folder, error) &&
        (!writes_whole || writer->write(&context->job, &folder, error)) &&
        write_sessions(context, format, &folder, error) &&
        stored_result_check_current(&context->result, error) && directory_commit(&folder, error));
    observer_note(context->observer, "exported to %s", folder.destination);
    return true;
}

static void remove_abandoned(const char *home)
{
    AUTO(directory_handle) folder = {open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    cleanup_abandoned_exports(folder);
}

/* Every check is made before anything is written. */
static bool write_formats(struct export_context *context, sieve_error *error)
{
    TRY(make_job(context, error) && make_session_jobs(context, error) &&
        check_formats(context->settings, &context->job, error));
    for (int format = 0; format < EXPORT_COUNT; format++) {
        AUTO(directory) folder = {0};
        TRY(!is_asked(context->settings, format) || claim(context, format, &folder, error));
    }
    remove_abandoned(context->home);
    for (int format = 0; format < EXPORT_COUNT; format++)
        TRY(!is_asked(context->settings, format) || write_format(context, format, error));
    return true;
}

bool run_export(const struct run *run, const struct directory *folder,
                const sieve_observer *observer, sieve_error *error)
{
    AUTO(export_context) context = {
        .settings = &run->settings, .home = folder->destination, .run = run, .observer = observer};
    if (!run->settings.output.export)
        return true;
    /* A run that was divided among ranks does not hold every group's waveforms. */
    if (run->checkpoint ? sieve_export(folder->destination, &run->settings, false, observer, error)
                        : stored_result_open(folder->destination, &context.result, error) &&
                              write_formats(&context, error))
        return true;
    error_prefix(error,
                 "the result is in %s, but its export failed (`spikesieve export` can try again)",
                 folder->destination);
    return false;
}

/* A pipe may still have a name, such as /dev/stdin, but its data are gone. */
static bool is_readable_again(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && strcmp(path, "/dev/stdin") != 0 && stat(path, &status) == 0 &&
           (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}

static bool is_available(const struct input_settings *input, const sieve_observer *observer)
{
    if (!input->path) {
        observer_note(observer, "the input was an array in memory, so single waveforms are left "
                                "out; to have them, save it and name it with -s input.path=FILE");
        return false;
    }
    const char *lost = is_readable_again(input->path) ? NULL : input->path;
    for (const struct extra_path *extra = input->extra_paths; !lost && extra; extra = extra->next)
        lost = is_readable_again(extra->path) ? NULL : extra->path;
    if (lost)
        observer_note(
            observer,
            "%s%s, so single waveforms are left out; to have them, name the input with -s "
            "input.path=FILE",
            strcmp(lost, "-") == 0 ? "" : lost,
            strcmp(lost, "-") == 0 ? "the input came from stdin" : " is no longer there");
    return !lost;
}

bool sieve_export(const char *result, const sieve_settings *settings, bool replace,
                  const sieve_observer *observer, sieve_error *error)
{
    if (!settings->output.export)
        return FAIL(error, SIEVE_BAD_SETTING, "no format: name one, such as phy or klusters");
    HOLD_BLAS;
    AUTO(export_context) context = {.home = settings->output.dir ? settings->output.dir : result,
                                    .replace = replace,
                                    .observer = observer};
    TRY(stream_result_locate(&result, settings, observer, &context.pool, error) &&
        stored_result_open(result, &context.result, error));
    AUTO(run) run = {.settings = stored_input_settings(context.result.settings, settings)};
    context.settings = &run.settings;
    if (!probe_result_is_input(run.settings.input.path) &&
        (settings->input.path || is_available(&run.settings.input, observer))) {
        TRY(stored_input_is_probe(&context.result)
                ? stored_input_open_recording(&context.result, &run, error)
                : stored_input_open(&context.result, observer, &run, error));
        context.run = &run;
    }
    return write_formats(&context, error);
}
