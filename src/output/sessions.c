#include "output/sessions.h"

#include "base/json_build.h"
#include "base/json_file.h"
#include "base/plain_locale.h"

#include <inttypes.h>
#include <math.h>

/* A double holds every whole number up to here. */
static const double MOST_EXACT = 9e15;

static json_t *pack_span(const struct session_span *span)
{
    json_t *entry = json_pack("{s:o?, s:I, s:o?, s:o?, s:f}",                      //
                              "path", span->path ? json_string(span->path) : NULL, //
                              "spikes", (json_int_t)span->count,                   //
                              "start", json_real(span->start),                     //
                              "stop", json_real(span->stop), "shift", span->shift);
    if (span->frames == 0)
        return entry;
    return json_merged(entry, json_pack("{s:I, s:I}", "first_sample", (json_int_t)span->first_frame,
                                        "samples", (json_int_t)span->frames));
}

json_t *sessions_pack(struct sessions sessions)
{
    json_t *list = json_array();
    for (int i = 0; i < sessions.count; i++)
        list = json_appended(list, pack_span(&sessions.list[i]));
    return list;
}

static bool read_count(const json_t *entry, const char *key, int64_t *count)
{
    const double number = json_member_number(entry, key);
    TRY(number >= 0 && number <= MOST_EXACT);
    *count = (int64_t)number;
    return true;
}

static double read_time(const json_t *entry, const char *key)
{
    return json_is_number(json_object_get(entry, key)) ? json_member_number(entry, key) : NAN;
}

bool sessions_unpack(const json_t *list, int64_t spikes, struct pool *pool,
                     struct sessions *sessions)
{
    const size_t count = json_array_size(list);
    if (count == 0)
        return true;
    *sessions = (struct sessions){(int)count, TAKE(pool, struct session_span, count)};
    TRY(count <= SESSIONS_LIMIT && sessions->list);
    int64_t first = 0;
    for (size_t i = 0; i < count; first += sessions->list[i++].count) {
        const json_t *entry = json_array_get(list, i);
        struct session_span *span = &sessions->list[i];
        const char *path = json_string_value(json_object_get(entry, "path"));
        *span = (struct session_span){
            path ? pool_print(pool, "%s", path) : NULL, first, .start = read_time(entry, "start"),
            .stop = read_time(entry, "stop"), .shift = json_member_number(entry, "shift")};
        TRY(read_count(entry, "spikes", &span->count) &&
            read_count(entry, "first_sample", &span->first_frame) &&
            read_count(entry, "samples", &span->frames));
    }
    return first == spikes;
}

int32_t *sessions_of_spikes(struct sessions sessions, struct pool *pool)
{
    if (sessions.count == 0)
        return NULL;
    const struct session_span *last = &sessions.list[sessions.count - 1];
    int32_t *numbers = TAKE(pool, int32_t, last->first + last->count);
    for (int i = 0; numbers && i < sessions.count; i++)
        for (int64_t row = 0; row < sessions.list[i].count; row++)
            numbers[sessions.list[i].first + row] = i + 1;
    return numbers;
}

bool session_counts_make(struct sessions sessions, const int32_t *labels, int units,
                         struct intervals excluded, struct pool *pool,
                         struct session_counts *counts)
{
    *counts = (struct session_counts){sessions.count, units,
                                      TAKE(pool, int64_t, ((int64_t)units * sessions.count)),
                                      TAKE(pool, double, sessions.count)};
    TRY(counts->spikes && counts->seconds);
    for (int i = 0; i < sessions.count; i++) {
        const struct session_span *span = &sessions.list[i];
        struct valid_time valid = {0};
        const bool timed = span->path && span->start < span->stop;
        TRY(!timed || valid_time_make(span->start, span->stop, excluded, pool, &valid));
        counts->seconds[i] = timed ? valid.seconds : NAN;
        for (int64_t row = span->first; row < span->first + span->count; row++)
            if (labels[row] >= 1 && labels[row] <= units)
                counts->spikes[(labels[row] - 1L) * sessions.count + i]++;
    }
    return true;
}

double session_counts_rate(const struct session_counts *counts, int unit, int session)
{
    const double seconds = counts->seconds[session];
    return seconds > 0
               ? (double)counts->spikes[(int64_t)unit * counts->sessions + session] / seconds
               : NAN;
}

bool session_counts_write(FILE *file, const void *content)
{
    USE_PLAIN_LOCALE;
    const struct session_counts *counts = content;
    fputs("unit,session,count,rate\n", file);
    for (int unit = 0; unit < counts->units; unit++)
        for (int session = 0; session < counts->sessions; session++)
            fprintf(file, "%d,%d,%" PRId64 ",%.10g\n", unit + 1, session + 1,
                    counts->spikes[(int64_t)unit * counts->sessions + session],
                    session_counts_rate(counts, unit, session));
    return true;
}
