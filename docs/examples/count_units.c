/* Sorts the text spikes on stdin with a model, and says how many unit 1 has fired so far.
 *
 *     cc count_units.c $(pkg-config --cflags --libs spikesieve) -o count_units
 *     count_units MODEL < spikes.csv
 */
#include <inttypes.h>
#include <spikesieve.h>
#include <unistd.h>

static void receive(void *context, const sieve_answers *block)
{
    int64_t *fired = context;
    for (int i = 0; i < block->count; i++)
        if (block->answers[i].unit == 1)
            printf("spike %" PRId64 " is number %" PRId64 " of unit 1\n", block->answers[i].index,
                   ++*fired);
    fflush(stdout);
}

static bool sort_stdin(const sieve_settings *settings, sieve_error *error)
{
    int64_t fired = 0;
    sieve_stream *stream = sieve_stream_open(settings, 0, receive, &fired, NULL, error);
    if (!stream)
        return false;
    char bytes[4096];
    bool pushed = true;
    for (ssize_t size; pushed && (size = read(STDIN_FILENO, bytes, sizeof bytes)) > 0;)
        pushed = sieve_stream_push(stream, bytes, (size_t)size, error);
    return sieve_stream_close(stream, NULL, error) && pushed;
}

int main(int count, char **arguments)
{
    sieve_error error = {.message = "usage: count_units MODEL < spikes.csv"};
    sieve_settings *settings = count == 2 ? sieve_settings_create(&error) : NULL;
    const bool done = settings &&
                      sieve_settings_set(settings, "input.model", arguments[1], &error) &&
                      sort_stdin(settings, &error);
    if (!done)
        fprintf(stderr, "%s\n", error.message);
    sieve_settings_free(settings);
    return done ? 0 : 1;
}
