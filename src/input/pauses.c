#include "input/pauses.h"

#include "base/observer.h"
#include "formats/stream_gaps.h"
#include "formats/stream_spikes.h"
#include "input/infer/spike_clock.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

/* A silence of all the electrodes is a pause if it lasts this many seconds, and this many times the
 * mean interval between their spikes. */
static const double SHORTEST_PAUSE = 60, INTERVALS_A_PAUSE = 1000;

static bool exclude(struct dataset *dataset, struct intervals more, sieve_error *error)
{
    struct intervals *excluded = &dataset->excluded;
    if (more.count == 0)
        return true;
    struct interval *list = TAKE(&dataset->pool, struct interval, excluded->count + more.count);
    TRY(pool_check(&dataset->pool, error));
    for (int64_t i = 0; i < excluded->count + more.count; i++)
        list[i] = i < excluded->count ? excluded->list[i] : more.list[i - excluded->count];
    *excluded = (struct intervals){excluded->count + more.count, list};
    return true;
}

/* ---- The gaps that a stream noted ---- */

static double rig_time(const struct dataset *dataset, int64_t row)
{
    return stream_spikes_record(dataset, row).seconds;
}

static bool restarts_at(const struct dataset *dataset, int64_t row)
{
    return rig_time(dataset, row) < rig_time(dataset, row - 1) - LONGEST_DISORDER;
}

/* The first row from `row` on that is later than `time`, or whose clock has restarted. */
static int64_t next_row_after(const struct dataset *dataset, int64_t row, double time)
{
    while (row < dataset->rows.count && rig_time(dataset, row) <= time &&
           !restarts_at(dataset, row))
        row++;
    return row;
}

/* The dataset's times run on where the rig's clock restarted. So we walk through the gaps and the
 * spikes together, and shift each gap as the spikes on either side of it were shifted. */
static void place_gaps(const struct dataset *dataset, const struct stream_gap *gaps, int64_t count,
                       struct intervals *placed)
{
    int64_t row = 1;
    for (const struct stream_gap *gap = gaps; gap < gaps + count; gap++) {
        const int64_t next = next_row_after(dataset, row, gap->start);
        const bool restart = gap->stop < gap->start;
        if (next >= dataset->rows.count)
            continue;
        if (restart) {
            row = restarts_at(dataset, next) ? next + 1 : row;
            continue;
        }
        row = next;
        const double shift = dataset->times[row] - rig_time(dataset, row);
        if (rig_time(dataset, row - 1) < gap->start && gap->stop < rig_time(dataset, row))
            placed->list[placed->count++] =
                (struct interval){gap->start + shift, gap->stop + shift, .cause = "gap"};
    }
}

static bool exclude_stream_gaps(struct dataset *dataset, sieve_error *error)
{
    if (dataset->format != &stream_spikes_format || dataset->session_files || dataset->pieces ||
        !dataset->times)
        return true;
    const char *path = dataset_companion(dataset, basename(dataset->path), STREAM_GAPS_NAME);
    struct stat status;
    TRY(pool_check(&dataset->pool, error));
    if (stat(path, &status) != 0 || status.st_size == 0)
        return true;
    AUTO(mapped_file) file = {0};
    if (!mapped_file_open(path, &file, error)) {
        error_prefix(error, "%s", path);
        return false;
    }
    const int64_t count = (int64_t)(file.size / sizeof(struct stream_gap));
    AUTO(pool) pool = {0};
    struct intervals gaps = {0, TAKE(&pool, struct interval, count)};
    TRY(pool_check(&pool, error));
    place_gaps(dataset, file.bytes, count, &gaps);
    return exclude(dataset, gaps, error);
}

/* ---- Pauses that only the times show ---- */

struct span {
    double first, last;
    int64_t spikes;
};

/* Adds each spike to the span of its bin. The bins are `width` long, from `start` on. */
static void bin_spikes(const struct input *input, double start, double width, struct span *bins)
{
    for (const struct dataset *dataset = input->datasets;
         dataset < input->datasets + input->dataset_count; dataset++)
        for (int64_t row = 0; dataset->times && row < dataset->rows.count; row++) {
            const double time = dataset->times[row];
            if (!isfinite(time))
                continue;
            struct span *bin = &bins[isinf(width) ? 0 : (int64_t)((time - start) / width)];
            bin->first = bin->spikes == 0 || time < bin->first ? time : bin->first;
            bin->last = bin->spikes == 0 || time > bin->last ? time : bin->last;
            bin->spikes++;
        }
}

/* The bins are as long as the shortest pause, so that every pause lies between two of them and the
 * times need no sorting. */
static bool find_pauses(const struct input *input, struct pool *pool, struct intervals *pauses,
                        sieve_error *error)
{
    struct span all = {0};
    bin_spikes(input, 0, INFINITY, &all);
    const double length = all.last - all.first;
    const double shortest = fmax(SHORTEST_PAUSE, INTERVALS_A_PAUSE * length / (double)all.spikes);
    if (!(shortest < length))
        return true;
    const int64_t count = (int64_t)(length / shortest) + 1;
    struct span *bins = TAKE(pool, struct span, count);
    pauses->list = TAKE(pool, struct interval, count);
    TRY(pool_check(pool, error));
    bin_spikes(input, all.first, shortest, bins);
    double last = all.first;
    for (const struct span *bin = bins; bin < bins + count; bin++) {
        if (bin->spikes == 0)
            continue;
        /* The margin keeps both spikes outside, however their times are rounded later. */
        if (bin->first - last >= shortest)
            pauses->list[pauses->count++] =
                (struct interval){last + 1e-3, bin->first - 1e-3, .cause = "pause"};
        last = bin->last;
    }
    return true;
}

/* Leaves out the pauses that the dataset excludes already, as between its sessions. */
static bool keep_new(const struct dataset *dataset, struct intervals pauses, struct pool *pool,
                     struct intervals *kept, sieve_error *error)
{
    struct valid_time valid;
    valid_time_make(-INFINITY, INFINITY, dataset->excluded, pool, &valid);
    kept->list = TAKE(pool, struct interval, pauses.count);
    TRY(pool_check(pool, error));
    for (const struct interval *pause = pauses.list; pause < pauses.list + pauses.count; pause++)
        if (valid_time_holds(&valid, pause->start) || valid_time_holds(&valid, pause->stop))
            kept->list[kept->count++] = *pause;
    return true;
}

bool pauses_exclude(struct input *input, const sieve_observer *observer, sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct intervals pauses = {0};
    int64_t most = 0;
    TRY(find_pauses(input, &pool, &pauses, error));
    for (int i = 0; i < input->dataset_count; i++) {
        struct dataset *dataset = &input->datasets[i];
        struct intervals kept = {0};
        TRY(exclude_stream_gaps(dataset, error) &&
            (pauses.count == 0 || keep_new(dataset, pauses, &pool, &kept, error)) &&
            exclude(dataset, kept, error));
        most = larger(most, kept.count);
    }
    if (most > 0)
        observer_note(observer,
                      "the rig seems to have paused %" PRId64
                      " time%s; firing rates leave out that time, which intervals.csv lists",
                      most, most > 1 ? "s" : "");
    return true;
}
