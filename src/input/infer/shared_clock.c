#include "input/infer/shared_clock.h"

#include "formats/neuralynx/header.h"

#include <string.h>

/* Times that step back more often than once in this many rows are in no order at all. */
enum { ROWS_A_RESTART = 20 };
enum { CONFIRMING_ROWS = 8 };

/* A stretch may extend beyond its first and last spikes by this many of their mean intervals. */
static const double MARGIN_INTERVALS = 10;

struct stretch {
    double start, end, shift;
};

struct electrode {
    struct dataset *dataset;
    int64_t restarts;
    int64_t *stretch_of; /* for each row */
};

struct shared_clock {
    struct electrode *electrodes;
    int count;
    struct stretch *stretches;
    int64_t restarts;
    double margin; /* in seconds */
};

static bool steps_back(const double *times, int64_t row)
{
    return row > 0 && times[row] < times[row - 1] - LONGEST_DISORDER;
}

/* The rows on both sides must agree, so that chance or a damaged timestamp makes no restart. */
bool shared_clock_restarts_at(const struct dataset *dataset, int64_t row)
{
    const double *times = dataset->times;
    TRY(row >= CONFIRMING_ROWS && row + CONFIRMING_ROWS <= dataset->rows.count);
    TRY(steps_back(times, row));
    for (int64_t before = row - CONFIRMING_ROWS; before < row; before++)
        for (int64_t after = row; after < row + CONFIRMING_ROWS; after++)
            TRY(times[after] < times[before]);
    return true;
}

int64_t shared_clock_count_restarts(const struct dataset *dataset, enum spike_clock clock)
{
    const int64_t count = dataset->times && clock != SPIKE_CLOCK_STEADY ? dataset->rows.count : 0;
    int64_t steps = 0, restarts = 0;
    for (int64_t row = 1; row < count; row++)
        if (steps_back(dataset->times, row)) {
            steps++;
            restarts += shared_clock_restarts_at(dataset, row);
        }
    return clock == SPIKE_CLOCK_AUTO && steps > count / ROWS_A_RESTART ? 0 : restarts;
}

/* The files of one session lie in one folder. They are named base.1, base.2 ..., or they have the
 * same number, if any, before their extension, as TT1_0001.ntt and TT2_0001.ntt do. */
static bool is_same_session(const struct dataset *a, const struct dataset *b)
{
    const char *name = basename(a->path), *other = basename(b->path);
    TRY(a->format == b->format && name - a->path == other - b->path &&
        strncmp(a->path, b->path, name - a->path) == 0);
    if (format_numeric_extension(name) != NO_GROUP)
        return strncmp(name, other, strrchr(name, '.') + 1 - name) == 0;
    int sequel = 0, other_sequel = 0;
    neuralynx_stem(name, &sequel);
    neuralynx_stem(other, &other_sequel);
    return a->path == b->path || (sequel == other_sequel && a->format != &blackrock_spikes_format &&
                                  a->format != &plexon_format);
}

static bool holds(const struct shared_clock *clock, int64_t stretch, double time)
{
    return time >= clock->stretches[stretch].start - clock->margin &&
           time <= clock->stretches[stretch].end + clock->margin;
}

/* An electrode with few spikes may not show every restart. A spike goes to the earliest stretch
 * that holds its time and leaves room for the steps back that follow. Returns how many it has. */
static int64_t place_sparse_spikes(const struct shared_clock *clock,
                                   const struct electrode *electrode)
{
    const struct dataset *dataset = electrode->dataset;
    int64_t steps = 0;
    for (int64_t row = 0; row < dataset->rows.count; row++)
        steps += steps_back(dataset->times, row);
    for (int64_t row = 0, stretch = 0, later = steps; row < dataset->rows.count; row++) {
        if (steps_back(dataset->times, row)) {
            stretch = smaller(stretch + 1, clock->restarts);
            later--;
        }
        int64_t fitting = stretch;
        while (fitting + later <= clock->restarts && !holds(clock, fitting, dataset->times[row]))
            fitting++;
        stretch = fitting + later <= clock->restarts ? fitting : stretch;
        electrode->stretch_of[row] = stretch;
    }
    return steps;
}

/* Only the first and last spikes of a stretch count, so one damaged timestamp moves nothing. */
static void widen_stretches(const struct shared_clock *clock, const struct electrode *electrode)
{
    const int64_t count = electrode->dataset->rows.count, *of = electrode->stretch_of;
    for (int64_t row = 0; row < count; row++) {
        struct stretch *stretch = &clock->stretches[of[row]];
        if (row == 0 || of[row - 1] != of[row])
            stretch->start = fmin(stretch->start, electrode->dataset->times[row]);
        if (row == count - 1 || of[row + 1] != of[row])
            stretch->end = fmax(stretch->end, electrode->dataset->times[row]);
    }
}

/* The electrodes that show every restart give the stretches, and then the others are fitted in. */
static void find_stretches(struct shared_clock *clock, const sieve_observer *observer)
{
    const struct electrode *end = clock->electrodes + clock->count;
    for (int64_t i = 0; i <= clock->restarts; i++)
        clock->stretches[i] = (struct stretch){INFINITY, -INFINITY, 0};
    double spikes = 0, seconds = 0;
    for (const struct electrode *electrode = clock->electrodes; electrode < end; electrode++) {
        if (electrode->restarts < clock->restarts)
            continue;
        for (int64_t row = 1; row < electrode->dataset->rows.count; row++)
            electrode->stretch_of[row] =
                electrode->stretch_of[row - 1] + shared_clock_restarts_at(electrode->dataset, row);
        widen_stretches(clock, electrode);
        spikes += (double)electrode->dataset->rows.count;
    }
    for (int64_t i = 0; i <= clock->restarts; i++)
        seconds += clock->stretches[i].end - clock->stretches[i].start;
    clock->margin = LONGEST_DISORDER + MARGIN_INTERVALS * seconds / spikes;
    for (const struct electrode *electrode = clock->electrodes; electrode < end; electrode++) {
        if (electrode->restarts == clock->restarts)
            continue;
        if (place_sparse_spikes(clock, electrode) != clock->restarts)
            observer_note(
                observer,
                "%s: its spikes do not show where the clock starts again, so each is put in "
                "the earliest stretch that its timestamp fits",
                electrode->dataset->name);
        widen_stretches(clock, electrode);
    }
}

bool shared_clock_run_on(const struct dataset *restarted, struct dataset *datasets, int count,
                         enum spike_clock setting, const sieve_observer *observer,
                         sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct shared_clock clock = {.electrodes = TAKE(&pool, struct electrode, count)};
    TRY(pool_check(&pool, error));
    for (struct dataset *dataset = datasets; dataset < datasets + count; dataset++) {
        if (!dataset->times || dataset->rows.count == 0 || !is_same_session(restarted, dataset))
            continue;
        const int64_t restarts = shared_clock_count_restarts(dataset, setting);
        if (restarts == 0 && !dataset->format->from_rig && dataset->path != restarted->path)
            continue; /* two arrays in a folder need not be of one session */
        clock.electrodes[clock.count++] =
            (struct electrode){dataset, restarts, TAKE(&pool, int64_t, dataset->rows.count)};
        clock.restarts = larger(clock.restarts, restarts);
    }
    clock.stretches = TAKE(&pool, struct stretch, clock.restarts + 1);
    TRY(pool_check(&pool, error));
    find_stretches(&clock, observer);
    for (struct stretch *stretch = clock.stretches + 1; stretch <= clock.stretches + clock.restarts;
         stretch++)
        stretch->shift = stretch[-1].end + stretch[-1].shift + LONGEST_DISORDER - stretch->start;

    /* The times may be a view of the file, so they are replaced and not changed. */
    for (const struct electrode *electrode = clock.electrodes;
         electrode < clock.electrodes + clock.count; electrode++) {
        struct dataset *dataset = electrode->dataset;
        double *times = TAKE(&dataset->pool, double, dataset->rows.count);
        TRY(pool_check(&dataset->pool, error));
        for (int64_t row = 0; row < dataset->rows.count; row++)
            times[row] = dataset->times[row] + clock.stretches[electrode->stretch_of[row]].shift;
        dataset->times = times;
    }
    return true;
}
