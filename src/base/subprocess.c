#include "base/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Writes or reads all the bytes. */
static bool transfer(int pipe_end, bool writing, char *bytes, size_t size)
{
    while (size > 0) {
        const ssize_t count = writing ? write(pipe_end, bytes, size) : read(pipe_end, bytes, size);
        TRY(count > 0 || (count < 0 && errno == EINTR));
        bytes += count > 0 ? count : 0;
        size -= count > 0 ? (size_t)count : 0;
    }
    return true;
}

/* Passes the job's outcome through the pipe and, if it succeeded, its answer. */
static bool pass_outcome(int pipe_end, bool writing, const struct subprocess_job *job,
                         sieve_error *outcome)
{
    return transfer(pipe_end, writing, (char *)outcome, sizeof *outcome) &&
           (outcome->status != SIEVE_OK || transfer(pipe_end, writing, job->answer, job->size));
}

/* With every signal blocked none of the parent's handlers runs, and a fault kills at once. The
 * child ends with its parent, and leaves neither a core file nor a message. */
static _Noreturn void run_child(const struct subprocess_job *job, int pipe_end)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_DUMPABLE, 0);
    setrlimit(RLIMIT_CPU, &(struct rlimit){job->seconds, job->seconds});
    if (pipe_end != STDERR_FILENO)
        close(STDERR_FILENO);
    sieve_error outcome = {0};
    if (job->run(job->context, job->answer, &outcome))
        outcome.status = SIEVE_OK;
    _exit(!pass_outcome(pipe_end, true, job, &outcome));
}

static bool cannot_start(int cause, sieve_error *error)
{
    return FAIL(error, cause == ENOMEM ? SIEVE_NO_MEMORY : SIEVE_SYSTEM,
                "no process could be started to read it: %s", strerror(cause));
}

/* The pipe tells how the job went, since a host program may reap its children itself. */
bool subprocess_run(const struct subprocess_job *job, sieve_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return cannot_start(errno, error);
    const pid_t child = fork();
    const int cause = errno;
    if (child == 0) {
        close(ends[0]);
        run_child(job, ends[1]);
    }
    close(ends[1]);
    sieve_error outcome;
    const bool answered = pass_outcome(ends[0], false, job, &outcome);
    close(ends[0]);
    if (child < 0)
        return cannot_start(cause, error);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    if (!answered)
        return FAIL(error, SIEVE_BAD_INPUT, "%s", job->crash_message);
    return outcome.status == SIEVE_OK || FAIL(error, outcome.status, "%s", outcome.message);
}
