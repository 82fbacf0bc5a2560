/* stream_round_trip RECORDS SIZE COMMAND...
 *
 * Sends a command the file's records, each once the last is answered, and prints every round trip
 * in microseconds. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_BYTES = 4096, MOST_TRIPS = 1 << 20 };

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

static void start(char **command, int *to, int *from)
{
    int input[2], output[2];
    const pid_t child = pipe(input) == 0 && pipe(output) == 0 ? fork() : -1;
    if (child < 0)
        err(1, "cannot start %s", command[0]);
    if (child == 0) {
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        close(input[1]);
        execvp(command[0], command);
        err(1, "%s", command[0]);
    }
    close(output[1]);
    *to = input[1];
    *from = output[0];
}

int main(int count, char **arguments)
{
    FILE *records = count > 3 ? fopen(arguments[1], "rb") : NULL;
    if (!records)
        errx(2, "usage: stream_round_trip RECORDS SIZE COMMAND...");
    const long size = strtol(arguments[2], NULL, 10);
    if (size < 1 || size > MOST_BYTES)
        errx(2, "a record has 1 to %d bytes", MOST_BYTES);
    int to = 0, from = 0, done = 0;
    start(arguments + 3, &to, &from);

    static double trips[MOST_TRIPS];
    char bytes[MOST_BYTES];
    while (done < MOST_TRIPS && fread(bytes, (size_t)size, 1, records) == 1) {
        const double began = microseconds();
        if (write(to, bytes, (size_t)size) != size || read(from, bytes, sizeof bytes) <= 0)
            errx(1, "record %d has no answer", done);
        trips[done++] = microseconds() - began;
    }
    fclose(records);
    close(to);
    int status = 1;
    wait(&status);
    for (int i = 0; i < done; i++)
        printf("%.2f\n", trips[i]);
    return status != 0;
}
