/* Messages, and a progress bar that appears only on a terminal and only once work proves long. */
#include "cli/cli.h"

#include <omp.h>
#include <unistd.h>

enum { BAR_WIDTH = 30, STAGE_WIDTH = 12, LINE_WIDTH = 72 };
static const double FIRST_DELAY = 0.5, REDRAW_DELAY = 0.1; /* seconds */

static struct {
    double next_draw;
    bool visible;
} bar;

void console_clear_bar(void)
{
    if (bar.visible)
        fprintf(stderr, "\r%*s\r", LINE_WIDTH, "");
    bar.visible = false;
}

void console_say(const char *message)
{
    console_clear_bar();
    fprintf(stderr, "spikesieve: %s\n", message);
}

void console_show_status(const char *status)
{
    bar.visible = true;
    fprintf(stderr, "\r%-*.*s", LINE_WIDTH, LINE_WIDTH, status);
}

static void note(void *context, const char *message)
{
    (void)context;
    console_say(message);
}

static void draw_bar(void *context, const char *stage, double fraction)
{
    (void)context;
    const double now = omp_get_wtime();
    if (now < bar.next_draw)
        return;
    bar.next_draw = now + REDRAW_DELAY;
    bar.visible = true;
    char cells[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        cells[i] = i + 1 <= fraction * BAR_WIDTH ? '#' : '.';
    fprintf(stderr, "\r%-*.*s [%s] %3.0f%%", STAGE_WIDTH, STAGE_WIDTH, stage, cells,
            100 * fraction);
}

const sieve_observer *console_open(void)
{
    static const sieve_observer terminal = {note, .progress = draw_bar}, plain = {.note = note};
    bar.next_draw = omp_get_wtime() + FIRST_DELAY;
    return isatty(STDERR_FILENO) ? &terminal : &plain;
}
