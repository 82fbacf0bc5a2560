/* The loop from stdin to stdout, in which a lone spike costs one read and one write. A timer
 * interrupts both calls, so that a request to stop is seen and the status line is drawn even while
 * the pipes are idle. */
#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <omp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

/* One read can take 45 ms of a probe with 384 channels, which is enough work for many threads. */
enum { READ_BYTES = 1 << 20 };

enum { TICK_MICROSECONDS = 250000 };
static const double STATUS_INTERVAL = 1; /* seconds */
static const double STOP_PATIENCE = 2;   /* seconds to wait for a blocked output, after a signal */

static volatile sig_atomic_t stop_signal;

struct loop_state {
    sieve_stream *stream;
    bool shows_status;
    int64_t written;   /* answers */
    int write_failure; /* an errno, or 0 */
    int read_failure;

    /* Since the status was last drawn. */
    double since, latency_sum;
    int64_t written_before, reads;
};

static void on_signal(int number)
{
    if (number != SIGALRM)
        stop_signal = number;
}

/* A signal that was set to be ignored, as by nohup, stays so. */
static void catch_signals(void)
{
    const struct sigaction action = {.sa_handler = on_signal};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

static void set_timer(int microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

/* After a read or write that failed: whether to try again. The other end may be non-blocking. */
static bool may_retry(int descriptor, short event)
{
    if (errno != EAGAIN)
        return errno == EINTR;
    poll(&(struct pollfd){descriptor, event, 0}, 1, -1);
    return true;
}

/* The answers in the first `size` bytes of a block. */
static int64_t count_whole(const sieve_answers *block, size_t size)
{
    if (size == block->size)
        return block->count;
    if (block->bytes == block->answers)
        return (int64_t)(size / sizeof *block->answers);
    int64_t lines = 0;
    for (size_t i = 0; i < size; i++)
        lines += ((const char *)block->bytes)[i] == '\n';
    return lines;
}

static void write_answers(void *context, const sieve_answers *block)
{
    struct loop_state *loop = context;
    size_t done = 0;
    for (double deadline = 0; done < block->size && !loop->write_failure;) {
        const ssize_t size =
            write(STDOUT_FILENO, (const char *)block->bytes + done, block->size - done);
        if (size < 0 && !may_retry(STDOUT_FILENO, POLLOUT))
            loop->write_failure = errno;
        else if (size >= 0 || !stop_signal)
            deadline = 0;
        else if (deadline == 0)
            deadline = omp_get_wtime() + STOP_PATIENCE;
        else if (omp_get_wtime() > deadline)
            loop->write_failure = ETIMEDOUT;
        done += size > 0 ? (size_t)size : 0;
    }
    loop->written += count_whole(block, done);
}

static void draw_status(struct loop_state *loop, double now)
{
    const sieve_stream_counts counts = sieve_stream_count(loop->stream);
    char status[128];
    const int length = snprintf(
        status, sizeof status, "%" PRId64 " spikes, %.0f a second, %d units", counts.spikes,
        (double)(loop->written - loop->written_before) / (now - loop->since), counts.units);
    if (!sieve_stream_has_rig(loop->stream))
        snprintf(status + length, sizeof status - length, ", latency %.0f us",
                 loop->reads ? 1e6 * loop->latency_sum / (double)loop->reads : 0);
    console_show_status(status);
    loop->since = now;
    loop->written_before = loop->written;
    loop->latency_sum = 0;
    loop->reads = 0;
}

/* A rig has no end of input. */
static bool pull_loop(struct loop_state *loop, sieve_error *error)
{
    loop->since = omp_get_wtime();
    while (!stop_signal && !loop->write_failure) {
        if (!sieve_stream_pull(loop->stream, 1e-6 * TICK_MICROSECONDS, error))
            return false;
        if (loop->shows_status && omp_get_wtime() >= loop->since + STATUS_INTERVAL)
            draw_status(loop, omp_get_wtime());
    }
    return true;
}

static bool read_loop(struct loop_state *loop, sieve_error *error)
{
    static char bytes[READ_BYTES];
    fcntl(STDIN_FILENO, F_SETPIPE_SZ, READ_BYTES); /* if this fails, the reads are only smaller */
    loop->since = omp_get_wtime();
    while (!stop_signal && !loop->write_failure) {
        const ssize_t size = read(STDIN_FILENO, bytes, sizeof bytes);
        if (size == 0 || (size < 0 && !may_retry(STDIN_FILENO, POLLIN))) {
            loop->read_failure = size < 0 ? errno : 0;
            break;
        }
        const double began = loop->shows_status ? omp_get_wtime() : 0;
        if (!sieve_stream_push(loop->stream, bytes, size > 0 ? (size_t)size : 0, error))
            return false;
        if (!loop->shows_status)
            continue;
        const double now = omp_get_wtime();
        loop->latency_sum += size > 0 ? now - began : 0;
        loop->reads += size > 0;
        if (now >= loop->since + STATUS_INTERVAL)
            draw_status(loop, now);
    }
    return true;
}

static void say_counts(const struct loop_state *loop, sieve_stream_counts counts, bool failed)
{
    const char *cause = failed                             ? "failed"
                        : loop->write_failure == EPIPE     ? "the output was closed"
                        : loop->write_failure == ETIMEDOUT ? "stopped, with the output blocked"
                        : stop_signal                      ? "stopped"
                                                           : "end of input";
    char message[256];
    snprintf(message, sizeof message,
             "%s: %" PRId64 " spikes in, %" PRId64 " out, %" PRId64 " bad; %d unit%s", cause,
             counts.spikes, loop->written, counts.bad, counts.units, counts.units == 1 ? "" : "s");
    console_say(message);
}

static bool check_pipes(const struct loop_state *loop, sieve_error *error)
{
    const bool reader_left = loop->write_failure == EPIPE || loop->write_failure == ETIMEDOUT;
    const int failure = loop->read_failure ? loop->read_failure
                        : reader_left      ? 0
                                           : loop->write_failure;
    if (failure == 0)
        return true;
    error->status = SIEVE_SYSTEM;
    snprintf(error->message, sizeof error->message, "cannot %s: %s",
             loop->read_failure ? "read stdin" : "write to stdout", strerror(failure));
    return false;
}

static bool run(const struct request *request, sieve_error *error)
{
    struct stat input;
    const bool recorded = fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode);
    const unsigned flags = (recorded ? SIEVE_STREAM_RECORDED : 0) |
                           (request->given & OPTION_FORCE ? SIEVE_STREAM_REPLACE : 0);
    const sieve_observer notes = {request->observer->note, .context = request->observer->context};
    struct loop_state loop = {.shows_status = isatty(STDERR_FILENO) && !isatty(STDOUT_FILENO)};
    catch_signals();
    loop.stream = sieve_stream_open(request->settings, flags, write_answers, &loop, &notes, error);
    if (!loop.stream)
        return false;

    set_timer(TICK_MICROSECONDS);
    sieve_stream_counts counts;
    sieve_error later;
    bool done = (sieve_stream_has_rig(loop.stream) ? pull_loop : read_loop)(&loop, error);
    done = sieve_stream_close(loop.stream, &counts, done ? error : &later) && done;
    set_timer(0);
    done = done && check_pipes(&loop, error);
    say_counts(&loop, counts, !done);
    return done;
}

const struct command STREAM_COMMAND = {
    .name = "stream",
    .summary = "sort spikes live, from a rig or from standard input",
    .details = "Sorts spikes as they arrive, and prints a line for each:\n"
               "index,time,group,unit,probability. Set stream.source to read from Open Ephys,\n"
               "Intan RHX or SpikeGLX. Otherwise the spikes or the signal come from standard\n"
               "input. Without -m, a model is learnt from the first spikes. With -o, the\n"
               "answers and the model are saved, and -m DIR -o DIR resumes that run.\n"
               "`spikesieve settings stream` lists the settings.\n\n"
               "  spikesieve stream -s stream.source=open_ephys -m out | controller",
    .options = OPTIONS_OF_A_RUN | OPTION_MODEL,
    .run = run,
};
