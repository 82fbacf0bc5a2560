/* Messages and progress on stderr. Progress appears only once a job has run for a while: as a bar
 * on a terminal, and otherwise as one line a minute. */
#include "cli/cli.h"

#include <omp.h>
#include <string.h>
#include <unistd.h>

enum { BAR_WIDTH = 30, STAGE_WIDTH = 20, LINE_WIDTH = 78 };
static const double FIRST_DELAY = 0.5, REDRAW_DELAY = 0.1, LOG_DELAY = 60; /* seconds */

static struct {
    double next_draw;
    bool visible;
} bar;

/* The stage that is under way, and when and where it was first seen. */
static struct {
    char name[STAGE_WIDTH + 1];
    double began, fraction;
} present;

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

/* Estimates the time left in this stage from its pace so far, once that estimate is reliable. */
static const char *time_left(const char *stage, double fraction, double now)
{
    static char text[24];
    if (strncmp(stage, present.name, STAGE_WIDTH) != 0 || fraction < present.fraction) {
        snprintf(present.name, sizeof present.name, "%s", stage);
        present.began = now;
        present.fraction = fraction;
    }
    const double spent = now - present.began, done = fraction - present.fraction;
    if (spent < 2 || !(done > 1e-4))
        return "";
    const double left = spent * (1 - fraction) / done;
    snprintf(text, sizeof text, left < 100 ? ", %.0f s left" : ", %.0f min left",
             left < 100 ? left : left / 60);
    return text;
}

static void draw_bar(void *context, const char *stage, double fraction)
{
    (void)context;
    const double now = omp_get_wtime();
    const char *left = time_left(stage, fraction, now);
    if (now < bar.next_draw)
        return;
    bar.next_draw = now + REDRAW_DELAY;
    bar.visible = true;
    char cells[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        cells[i] = i + 1 <= fraction * BAR_WIDTH ? '#' : '.';
    fprintf(stderr, "\r%-*.*s [%s] %3.0f%%%-16s", STAGE_WIDTH, STAGE_WIDTH, stage, cells,
            100 * fraction, left);
}

static void log_progress(void *context, const char *stage, double fraction)
{
    (void)context;
    const double now = omp_get_wtime();
    const char *left = time_left(stage, fraction, now);
    if (now < bar.next_draw || !*left)
        return;
    bar.next_draw = now + LOG_DELAY;
    fprintf(stderr, "spikesieve: %s: %.0f%%%s\n", stage, 100 * fraction, left);
}

const sieve_observer *console_open(void)
{
    static const sieve_observer terminal = {note, .progress = draw_bar};
    static const sieve_observer plain = {note, .progress = log_progress};
    const bool drawn = isatty(STDERR_FILENO);
    bar.next_draw = omp_get_wtime() + (drawn ? FIRST_DELAY : LOG_DELAY);
    return drawn ? &terminal : &plain;
}
