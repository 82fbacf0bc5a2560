/* Stands in for SpikeGLX's command server. Each group is a shank. A fetch gives all channels. */
#include "base/observer.h"
#include "commands/simulate/stand_in/stand_in.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In seconds: the data that is buffered for a client that falls behind, and one wait for a client
 * to connect. */
static const double BUFFER = 2, TURN = 0.1;

/* In micrometres. */
enum { SHANK_PITCH = 250, CONTACT_PITCH = 20 };

/* The frames acquired so far. With simulate.pace = 0, another block is always ready. */
static int64_t count_acquired(struct stand_in *rig)
{
    const double began = stand_in_moment(rig, 0);
    const double rate = rig->settings->simulate.pace * rig->settings->simulate.sample_rate;
    const double frames = rate > 0 ? (clock_seconds() - began) * rate
                                   : (double)(rig->position + STAND_IN_MOST_FRAMES);
    return (int64_t)fmin(frames, (double)rig->trace.frames);
}

static void print_geometry(const struct stand_in *rig, FILE *answer)
{
    const int size = rig->settings->simulate.channels;
    fprintf(answer, "head_shankPitch=%d\n", SHANK_PITCH);
    for (int i = 0; i < rig->channels; i++)
        fprintf(answer, "ch%d_s=%d\nch%d_x=%d\nch%d_z=%d\nch%d_u=1\n", i, i / size, i,
                i % size % 2 * CONTACT_PITCH, i, i % size / 2 * CONTACT_PITCH, i);
}

/* The arguments are the stream, the probe, the first frame and the most frames. */
static bool print_frames(struct stand_in *rig, const char *arguments, FILE *answer)
{
    int64_t numbers[4];
    char *end = NULL;
    for (int i = 0; i < LENGTH(numbers); i++, arguments = end)
        numbers[i] = strtoll(arguments, &end, 10);
    const int64_t first = numbers[2], acquired = count_acquired(rig);
    const struct simulate_settings *simulate = &rig->settings->simulate;
    TRY(first >= rig->position &&
        (double)(acquired - first) < BUFFER * simulate->sample_rate * fmax(simulate->pace, 1));
    const int64_t most = smaller(numbers[3], STAND_IN_MOST_FRAMES);
    const int count = (int)larger(smaller(acquired - first, most), 0);
    while (count > 0 && rig->position < first)
        stand_in_take(rig, (int)smaller(first - rig->position, STAND_IN_MOST_FRAMES));
    fprintf(answer, "BINARY_DATA %d %d uint64(%" PRId64 ")\n", rig->channels, count, first);
    fwrite(stand_in_take(rig, count), sizeof(int16_t) * rig->channels, (size_t)count, answer);
    return true;
}

static bool is_command(const char *line, const char *name)
{
    return strncmp(line, name, strlen(name)) == 0;
}

/* Returns the answer's last line. */
static const char *print_answer(struct stand_in *rig, const char *line, FILE *answer)
{
    if (is_command(line, "ISRUNNING"))
        fputs("1\n", answer);
    else if (is_command(line, "GETSTREAMSAMPLERATE"))
        fprintf(answer, "%.17g\n", rig->settings->simulate.sample_rate);
    else if (is_command(line, "GETSTREAMSAMPLECOUNT"))
        fprintf(answer, "%" PRId64 "\n",
                rig->settings->simulate.pace > 0 ? count_acquired(rig) : rig->position);
    else if (is_command(line, "GETSTREAMACQCHANS"))
        fprintf(answer, "%d 0 0\n", rig->channels);
    else if (is_command(line, "GETSTREAMI16TOVOLTS"))
        fprintf(answer, "%g\n", 1e-6 * STAND_IN_MICROVOLTS);
    else if (is_command(line, "GETGEOMMAP"))
        print_geometry(rig, answer);
    else if (!is_command(line, "FETCH "))
        return "ERROR Unknown command.\n";
    else if (!print_frames(rig, line + strlen("FETCH "), answer))
        return "ERROR FETCH: Too late.\n";
    return "OK\n";
}

static bool answer_command(struct stand_in *rig, struct connection *client, sieve_error *error)
{
    const char *line = NULL;
    char *text = NULL;
    size_t size = 0;
    TRY(connection_line(client, INFINITY, &line, error));
    FILE *answer = open_memstream(&text, &size);
    TRY(answer);
    fputs(print_answer(rig, line, answer), answer);
    const bool sent = fclose(answer) == 0 && connection_send(client, text, size, INFINITY, error);
    free(text);
    return sent;
}

bool stand_in_spikeglx(struct stand_in *rig, sieve_error *error)
{
    AUTO(listener) listener = {0};
    AUTO(connection) client = {0};
    TRY(listener_open(rig->port, &listener, error));
    stand_in_announce(rig, "spikeglx", listener.port);
    while (rig->position < rig->trace.frames &&
           (client.open || rig->began == 0 || count_acquired(rig) < rig->trace.frames)) {
        TRY(listener_accept(&listener, clock_seconds() + TURN, &client, error));
        if (client.open && !answer_command(rig, &client, error))
            connection_free(&client);
    }
    return true;
}
