#include "input/caller_array.h"
#include "input/channel_groups.h"
#include "input/finite.h"
#include "input/infer/array.h"
#include "input/infer/file_format.h"
#include "input/infer/signedness.h"
#include "input/infer/spike_clock.h"
#include "input/input_files.h"
#include "input/pauses.h"
#include "input/sessions.h"
#include "input/table_parts.h"
#include "input/time_selection.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Completes what a format has described. */
static bool interpret(const struct read_request *request, sieve_error *error)
{
    struct dataset *file = request->dataset;
    if (file->continuous)
        return !file->rows.data || finite_check_frames(file, error);
    if (file->array.rank > 0)
        return spike_clock_convert(file, error) && array_interpret(request, error);
    TRY(!file->row_parts || spike_clock_convert_parts(request, error));
    for (int i = 0; file->format->from_rig && i < larger(file->part_count, 1); i++) {
        struct dataset *part = file->parts ? &file->parts[i] : file;
        part->kind = KIND_WAVEFORMS;
        TRY(finite_check(&part->rows, error) && (part->times || spike_clock_convert(part, error)) &&
            array_confirm_shape(request->settings, part, error));
    }
    return true;
}

/* input.format=raw ignores a header beside the file, but must not contradict it. An unreadable
 * header is not an error, since it is a good reason to choose `raw`. */
static bool check_header_beside(const struct read_request *request, sieve_error *error)
{
    const struct input_settings *settings = request->settings;
    AUTO(dataset) file = {.name = request->dataset->name,
                          .path = settings->path,
                          .format = file_format_describing(settings->path)};
    if (!file.format)
        return true;
    sieve_error fault;
    if (!mapped_file_open(file.path, &file.contents, &fault) ||
        !file.format->read(&(struct read_request){READ_SPIKES, settings, NULL, &file}, &fault))
        return fault.status != SIEVE_BAD_SETTING || FAIL(error, fault.status, "%s", fault.message);
    if (file.continuous && !sample_rate_check(settings->sample_rate, file.sample_rate,
                                              "leave input.format and that setting out", error)) {
        error_prefix(error, "the header beside it (%s)", file.format->name);
        return false;
    }
    const bool channels =
        settings->channels == AUTOMATIC || settings->channels == file.rows.samples;
    const bool dtype = settings->dtype == DTYPE_UNKNOWN || settings->dtype == file.rows.dtype;
    return !file.continuous || (channels && dtype) ||
           FAIL(error, SIEVE_BAD_SETTING,
                "the header beside it (%s) gives %d channels of %s, which input.%s contradicts; "
                "leave input.format and that setting out",
                file.format->name, file.rows.samples, dtype_name(file.rows.dtype),
                channels ? "dtype" : "channels");
}

static bool read_contents(const struct read_request *request, sieve_error *error)
{
    TRY(mapped_file_open(request->settings->path, &request->dataset->contents, error));
    const struct format *format = request->dataset->format = file_format_choose(request);
    if (format && format->from_rig && request->purpose != READ_SPIKES)
        return FAIL(error, SIEVE_BAD_INPUT, "is a rig's file (%s); give a .npy or text file",
                    format->name);
    if (format == &raw_format)
        TRY(check_header_beside(request, error));
    if (format)
        return format->read(request, error) && interpret(request, error);
    return FAIL(error, SIEVE_BAD_INPUT, "is neither .npy nor text, nor a known rig's file; %s",
                request->purpose == READ_SPIKES
                    ? "for headerless waveforms set input.format=binary, with input.dtype, "
                      "input.channels and input.samples, and for a recording input.format=raw"
                    : "save it as .npy or text");
}

bool read_request_open(const struct read_request *request, sieve_error *error)
{
    const char *path = request->settings->path;
    request->dataset->path = path;
    request->dataset->group = NO_GROUP;
    request->dataset->name = strcmp(path, "-") == 0 ? "stdin" : path;
    if (read_contents(request, error))
        return true;
    error_prefix(error, "%s", request->dataset->name);
    return false;
}

bool read_request_add_times(const struct read_request *spikes, sieve_error *error)
{
    struct dataset *dataset = spikes->dataset;
    const struct input_settings settings = {.path = spikes->settings->times,
                                            .sample_rate = dataset->sample_rate};
    AUTO(dataset) file = {0};
    TRY(read_request_open(&(struct read_request){READ_TIMES, &settings, spikes->observer, &file},
                          error));
    const struct rows rows = file.rows;
    const int columns = rows.channels * rows.samples;
    if (columns != 1 && rows.count != 1)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: has %d columns; give one column of seconds, with a decimal "
                    "point, or head one of them \"time\"",
                    file.name, columns);
    if (rows.count * columns != dataset->rows.count)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: holds %" PRId64 " times, but %s holds %" PRId64
                    " spikes; give one time for each spike",
                    file.name, rows.count * columns, dataset->name, dataset->rows.count);
    struct matrix times;
    TRY(rows_copy(&rows, PRECISION_DOUBLE, &dataset->pool, &times, error));
    dataset->times = times.values;
    dataset->timestamps = NULL;
    return true;
}

/* Settings that would otherwise be ignored. */
static bool check_settings(const struct input_settings *settings, const struct dataset *dataset,
                           sieve_error *error)
{
    const char *for_recordings = settings->probe                                    ? "input.probe"
                                 : settings->kind == KIND_RECORDING                 ? "input.kind"
                                 : settings->offset                                 ? "input.offset"
                                 : settings->groups.every || settings->groups.count ? "input.groups"
                                                                                    : NULL;
    const char *for_spikes = settings->times                           ? "input.times"
                             : settings->samples != AUTOMATIC          ? "input.samples"
                             : settings->kind == KIND_FEATURES         ? "input.kind"
                             : settings->layout == LAYOUT_SIDE_BY_SIDE ? "input.layout"
                                                                       : NULL;
    const char *unexpected = dataset->continuous ? for_spikes : for_recordings;
    const char *kinds[] = {"spikes", "a continuous recording"};
    return !unexpected ||
           FAIL(error, SIEVE_BAD_SETTING, "%s: is read as %s, but %s is for %s; leave it out",
                dataset->name, kinds[dataset->continuous], unexpected, kinds[!dataset->continuous]);
}

/* If the format names no electrode, the label is the file's name without its extension. The group
 * is the label's last number that follows a letter (TT3_0001, rat12-TT3), or else its first
 * number. */
static bool name_electrode(struct dataset *dataset, sieve_error *error)
{
    const char *file = basename(dataset->name), *dot = strrchr(file, '.');
    if (!dataset->label)
        dataset->label =
            pool_print(&dataset->pool, "%.*s", (int)(dot ? dot - file : NAME_MAX), file);
    TRY(pool_check(&dataset->pool, error));
    long number = NO_GROUP;
    for (const char *at = dataset->label; *at; at++)
        if (isdigit((unsigned char)*at) && (number == NO_GROUP || isalpha((unsigned char)at[-1])))
            number = strtol(at, NULL, 10);
    if (dataset->group == NO_GROUP && number <= HIGHEST_GROUP)
        dataset->group = (int)number;
    return true;
}

/* Moves the file's dataset, or its parts, into the input. */
static bool move_datasets(struct dataset *file, struct input *input, sieve_error *error)
{
    struct dataset *found = file->parts ? file->parts : file;
    const int count = file->parts ? file->part_count : 1;
    if (input->dataset_count + count > MOST_INPUTS)
        return FAIL(error, SIEVE_BAD_INPUT, "%s: a run takes up to %d groups; sort them in parts",
                    file->name, MOST_INPUTS);
    struct dataset *all = reallocarray(input->datasets, input->dataset_count + count, sizeof *all);
    if (!all)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory");
    input->datasets = all;
    for (int i = 0; i < count; i++) {
        if (!found[i].continuous && found[i].rows.count > INT32_MAX)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "%s: holds %" PRId64 " spikes, and the limit is %d; sort them in parts",
                        found[i].name, found[i].rows.count, INT32_MAX);
        found[i].named_by_file = found[i].label && (file->parts || file->format->from_rig);
        TRY(name_electrode(&found[i], error));
        all[input->dataset_count++] = found[i];
        found[i] = (struct dataset){0};
    }
    const struct dataset *last = &all[input->dataset_count - 1];
    return last->continuous == all->continuous ||
           FAIL(error, SIEVE_BAD_INPUT, "%s holds spikes, but %s is a recording; sort them apart",
                (all->continuous ? last : all)->name, (all->continuous ? all : last)->name);
}

/* Frames that must be decoded cannot all be examined, so only the first ones are. */
static bool check_sign(const struct dataset *file, sieve_error *error)
{
    struct rows rows = file->rows;
    AUTO(pool) pool = {0};
    if (file->reader.read && rows.count > 0) {
        rows.count = smaller(rows.count, 4096);
        char *frames = TAKE(&pool, char, (rows.count * rows.row_stride));
        TRY(pool_check(&pool, error) &&
            file->reader.read(file->reader.context, 0, rows.count, frames, error));
        rows.data = frames;
    }
    return signedness_check(&rows, error);
}

/* There is one gain for all channels, since the layout may not be known yet. */
static bool give_gain(const struct read_request *request, struct dataset *dataset, bool tell,
                      sieve_error *error)
{
    if (request->settings->kind == KIND_FEATURES || dataset->kind == KIND_FEATURES)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "%s: holds features, which have no gain; leave input.gain out", dataset->name);
    if (dataset->microvolts) {
        observer_note(tell ? request->observer : NULL,
                      "%s: gives its own gain, so input.gain is ignored", dataset->name);
        return true;
    }
    const int most = (int)larger((int64_t)dataset->rows.channels * dataset->rows.samples, 1);
    double *microvolts = TAKE(&dataset->pool, double, most);
    TRY(pool_check(&dataset->pool, error));
    for (int i = 0; i < most; i++)
        microvolts[i] = request->settings->gain;
    dataset->microvolts = microvolts;
    dataset->kind = dataset->continuous ? dataset->kind : KIND_WAVEFORMS;
    return true;
}

/* Checks what was read, gives it its times, and adds it. A rig's own file knows its type. */
static bool add_dataset(const struct read_request *request, struct input *input, sieve_error *error)
{
    struct dataset *file = request->dataset;
    const bool features = request->settings->kind == KIND_FEATURES || file->kind == KIND_FEATURES;
    if (!features && file->timestamp_rate == 0 && !file->parts && !check_sign(file, error)) {
        error_prefix(error, "%s", file->name);
        return false;
    }
    TRY(!request->settings->times || read_request_add_times(request, error));
    if (file->timestamps && file->timestamp_rate == 0)
        observer_note(request->observer,
                      "%s: its times are in samples; set input.sample_rate to use them",
                      file->name);
    const int first = input->dataset_count;
    TRY(table_parts_make(request, error) && move_datasets(file, input, error));
    for (int i = first; request->settings->gain != AUTOMATIC && i < input->dataset_count; i++)
        TRY(give_gain(request, &input->datasets[i], i == 0, error));
    return true;
}

static bool refuse_times(sieve_error *error)
{
    return FAIL(error, SIEVE_BAD_SETTING,
                "input.times is for one electrode's spikes; leave it out, or sort one file");
}

static bool add_file(struct input_settings settings, const char *path,
                     const sieve_observer *observer, struct input *input, sieve_error *error)
{
    AUTO(dataset) file = {.sample_rate = settings.sample_rate};
    const struct read_request request = {READ_SPIKES, &settings, observer, &file};
    settings.path = path;
    TRY(read_request_open(&request, error) && check_settings(&settings, &file, error));
    if (settings.variable && file.format != &matlab_format && file.format != &nwb_format)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "%s: is not a MATLAB or NWB file; leave input.variable out", file.name);
    if (settings.times && (file.parts || (input->paths[1] && settings.sessions != TOGGLE_ON)))
        return refuse_times(error);
    settings.times = input->paths[1] ? NULL : settings.times;
    return add_dataset(&request, input, error);
}

/* For the sessions of one electrode, input.times has the times of one file after another. */
static bool share_times(const struct input_settings *settings, const struct session_plan *plan,
                        const sieve_observer *observer, struct input *input, sieve_error *error)
{
    AUTO(dataset) all = {.name = "the input", .sample_rate = input->datasets->sample_rate};
    for (int i = 0; i < input->dataset_count; i++)
        all.rows.count += input->datasets[i].rows.count;
    TRY((plan->electrodes == 1 || refuse_times(error)) &&
        read_request_add_times(&(struct read_request){READ_SPIKES, settings, observer, &all},
                               error));
    const double *times = all.times;
    for (struct dataset *file = input->datasets; file < input->datasets + input->dataset_count;
         times += file++->rows.count) {
        file->times = pool_copy(&file->pool, times, file->rows.count, sizeof *times);
        file->timestamps = NULL;
        TRY(pool_check(&file->pool, error));
    }
    return true;
}

static bool settle_spikes(const struct input_settings *settings, const sieve_observer *observer,
                          struct input *input, sieve_error *error)
{
    struct session_plan plan;
    TRY((settings->sessions != TOGGLE_AUTO || sequel_files_join(observer, input, error)) &&
        session_files_plan(settings, input, &plan, error));
    if (settings->times && input->paths[1])
        TRY(share_times(settings, &plan, observer, input, error));
    TRY(spike_clock_settle(settings, observer, input->datasets, input->dataset_count, error) &&
        (plan.sessions == 0 || session_spikes_join(&plan, observer, input, error)));
    input_files_number(input->datasets, input->dataset_count, observer);
    return time_selection_apply(settings, input, error) &&
           session_spikes_exclude_pauses(input, error) && pauses_exclude(input, observer, error);
}

bool input_open(const struct input_settings *settings, const sieve_observer *observer,
                struct input *input, sieve_error *error)
{
    TRY(input_files_list(settings, observer, &input->pool, &input->paths, error));
    for (const char **path = input->paths; *path; path++)
        TRY(add_file(*settings, *path, observer, input, error));
    input->continuous = input->datasets->continuous;
    if (!input->continuous)
        return settle_spikes(settings, observer, input, error);
    struct recording *recording = &input->recording;
    return recording_join(input->datasets, input->dataset_count, settings->sessions, observer,
                          recording, error) &&
           session_recording_divide(settings, NULL, observer, recording, error) &&
           recording_choose_groups(settings, observer, recording, error) &&
           time_selection_apply(settings, input, error);
}

bool input_borrow(const struct input *input, struct input *view, sieve_error *error)
{
    struct dataset *datasets = calloc((size_t)input->dataset_count, sizeof *datasets);
    if (!datasets)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory");
    *view = *input;
    view->datasets = datasets;
    view->session_files = view->pieces = NULL;
    view->session_file_count = view->piece_count = 0;
    view->pool = view->recording.pool = (struct pool){0};
    for (int i = 0; i < input->dataset_count; i++) {
        datasets[i] = input->datasets[i];
        datasets[i].part_count = 0;
        datasets[i].reader.close = NULL;
        datasets[i].contents = (struct mapped_file){0};
        datasets[i].pool = (struct pool){0};
    }
    return true;
}

bool input_view(const sieve_array *array, const struct input_settings *settings,
                const sieve_observer *observer, struct input *input, sieve_error *error)
{
    const char *name = array->name ? array->name : "array";
    AUTO(dataset) view = {.name = name,
                          .path = name,
                          .label = name,
                          .format = &caller_array_format,
                          .sample_rate = settings->sample_rate};
    const struct read_request request = {READ_SPIKES, settings, observer, &view};
    if (!caller_array_read(&request, array, error)) {
        error_prefix(error, "%s", name);
        return false;
    }
    TRY(check_settings(settings, &view, error) && add_dataset(&request, input, error) &&
        spike_clock_settle(settings, observer, input->datasets, 1, error));
    input->continuous = input->datasets->continuous;
    struct recording *recording = &input->recording;
    TRY(!input->continuous ||
        (recording_join(input->datasets, 1, TOGGLE_OFF, observer, recording, error) &&
         caller_array_add_breaks(array, recording, error) &&
         session_recording_divide(settings, array, observer, recording, error) &&
         recording_choose_groups(settings, observer, recording, error)));
    return time_selection_apply(settings, input, error);
}

void input_free(struct input *input)
{
    recording_free(&input->recording);
    for (int i = 0; i < input->dataset_count; i++)
        dataset_free(&input->datasets[i]);
    for (int i = 0; i < input->session_file_count; i++)
        dataset_free(&input->session_files[i]);
    for (int i = 0; i < input->piece_count; i++)
        dataset_free(&input->pieces[i]);
    free(input->datasets);
    free(input->session_files);
    free(input->pieces);
    pool_free(&input->pool);
}

bool table_read(struct table_setting *table, struct pool *pool, sieve_error *error)
{
    if (!table->path)
        return true;
    const struct input_settings settings = {.path = table->path};
    AUTO(dataset) file = {0};
    TRY(read_request_open(&(struct read_request){READ_TABLE, &settings, NULL, &file}, error));
    if (file.rows.count == 0 || file.rows.count > INT_MAX)
        return FAIL(error, SIEVE_BAD_INPUT, "%s: has %" PRId64 " rows; a table needs 1 to %d",
                    file.name, file.rows.count, INT_MAX);
    struct matrix copy;
    TRY(rows_copy(&file.rows, PRECISION_DOUBLE, pool, &copy, error));
    *table = (struct table_setting){NULL, copy.values, (int)copy.rows, copy.columns};
    return true;
}
