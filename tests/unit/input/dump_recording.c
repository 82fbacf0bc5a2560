/* `dump_recording FRAMES PATH [KEY VALUE]...` reads a recording as a sort would, for the tests that
 * compare readers. It writes the frames to FRAMES, and all else that is known as JSON to stdout. */
#include "input/reader.h"

#include <jansson.h>

/* It divides none of the formats' blocks, so that reads begin and end within them. */
enum { FRAMES_A_READ = 777 };

static void print_note(void *context, const char *text)
{
    (void)context;
    fprintf(stderr, "%s\n", text);
}

static json_t *list_values(const void *values, enum dtype dtype, int64_t count)
{
    json_t *list = values ? json_array() : json_null();
    const struct rows rows = rows_packed(values, dtype, count, 1, 1);
    const struct source source = rows_source(&rows);
    for (int64_t i = 0; values && i < count; i++) {
        double value = 0;
        source.read(&source, i, NULL, &(struct matrix){&value, 1, 1, PRECISION_DOUBLE});
        json_array_append_new(list, json_real(value));
    }
    return list;
}

static bool write_frames(const struct recording *recording, const char *path, sieve_error *error)
{
    AUTO(pool) pool = {0};
    char *frames = TAKE(&pool, char, (FRAMES_A_READ * recording_frame_bytes(recording)));
    FILE *file = fopen(path, "wb");
    bool read = file && frames;
    for (int64_t first = 0; read && first < recording->frames; first += FRAMES_A_READ) {
        const int64_t count = smaller(FRAMES_A_READ, recording->frames - first);
        read = recording->read(recording, first, count, frames, error);
        fwrite(frames, recording_frame_bytes(recording), count, file);
    }
    return file && fclose(file) == 0 && read;
}

static bool print_description(const struct recording *recording, sieve_error *error)
{
    AUTO(dataset) frames = {.rows.count = recording->frames};
    frames.timestamps = TAKE(&frames.pool, int64_t, recording->frames);
    frames.times = TAKE(&frames.pool, double, recording->frames);
    TRY(pool_check(&frames.pool, error));
    for (int64_t i = 0; i < recording->frames; i++) {
        frames.timestamps[i] = i;
        frames.times[i] = (double)i / recording->sample_rate;
    }
    recording_stamp(recording, &frames);
    json_t *groups = json_array(), *excluded = json_array();
    for (int i = 0; i < recording->group_count; i++) {
        const struct channel_group *group = &recording->groups[i];
        json_array_append_new(
            groups,
            json_pack("{s:o, s:o}", "channels",
                      list_values(group->channels, DTYPE_INT32, group->count), "positions",
                      list_values(group->probe.positions, DTYPE_FLOAT32, 2L * group->count)));
    }
    for (int64_t i = 0; i < recording->exclusion_count; i++) {
        const struct exclusion *exclusion = &recording->exclusions[i];
        json_array_append_new(excluded, json_pack("[I, I, s]", (json_int_t)exclusion->first,
                                                  (json_int_t)exclusion->count, exclusion->cause));
    }
    json_t *all =
        json_pack("{s:s, s:i, s:f, s:s?, s:o, s:o, s:o, s:o, s:o}", "dtype",
                  dtype_name(recording->dtype), "channels", recording->channels, "rate",
                  recording->sample_rate, "start", recording->files->leader->start_time, "gains",
                  list_values(recording->microvolts, DTYPE_FLOAT64, recording->channels), "delays",
                  list_values(recording->delays, DTYPE_FLOAT32, recording->channels), "times",
                  list_values(frames.times, DTYPE_FLOAT64, recording->frames), "groups", groups,
                  "excluded", excluded);
    json_dumpf(all, stdout, JSON_COMPACT);
    json_decref(all);
    return true;
}

static bool dump(sieve_settings *settings, char **arguments, sieve_error *error)
{
    const sieve_observer observer = {.note = print_note};
    for (char **setting = arguments + 2; setting[0] && setting[1]; setting += 2)
        TRY(sieve_settings_set(settings, setting[0], setting[1], error));
    settings->input.path = arguments[1];
    AUTO(input) input = {0};
    TRY(input_open(&settings->input, &observer, &input, error));
    return (input.continuous || FAIL(error, SIEVE_BAD_INPUT, "holds spikes")) &&
           write_frames(&input.recording, arguments[0], error) &&
           print_description(&input.recording, error);
}

int main(int count, char **arguments)
{
    sieve_error error = {.message = "usage: dump_recording FRAMES PATH [KEY VALUE]..."};
    sieve_settings *settings = count > 2 ? sieve_settings_create(&error) : NULL;
    const bool dumped = settings && dump(settings, arguments + 1, &error);
    sieve_settings_free(settings);
    if (!dumped)
        fprintf(stderr, "%s\n", error.message);
    return !dumped;
}
