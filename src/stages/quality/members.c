/* A counting sort. The rows are cut into chunks. A first pass counts each chunk's spikes by label,
 * which tells the second pass where every chunk's spikes belong. */
#include "stages/quality/members.h"

#include "types/matrix.h"

#include <math.h>
#include <stdlib.h>

enum { LEAST_CHUNK_ROWS = 1 << 16, MOST_CHUNKS = 64, CACHE_LINE_PADDING = 2 };

/* One label in one chunk. */
struct cursor {
    int64_t place;       /* among the label's spikes */
    int64_t sampled;     /* how many of those before it are in the sample */
    int64_t next_sample; /* the place of the next one that is */
    double probability;
};

struct job {
    const struct labelled_spikes *spikes;
    struct members *members;
    int64_t chunks, stride;
    struct cursor *cursors; /* chunks x stride */
};

static inline int32_t label_at(const struct labelled_spikes *spikes, int64_t row)
{
    return spikes->labels[row] <= spikes->unit_count ? spikes->labels[row] : 0;
}

static int64_t sample_place(const struct members *members, int64_t sample)
{
    return sample < members->sampled ? sample * members->count / members->sampled : -1;
}

static void count_chunk(const struct job *job, int64_t chunk)
{
    const struct labelled_spikes spikes = *job->spikes;
    struct cursor *cursors = job->cursors + chunk * job->stride;
    const int64_t end = (chunk + 1) * spikes.count / job->chunks;
    for (int64_t row = chunk * spikes.count / job->chunks; row < end; row++) {
        struct cursor *cursor = &cursors[label_at(&spikes, row)];
        cursor->place++;
        cursor->probability += spikes.probabilities ? spikes.probabilities[row] : 1;
    }
}

/* Turns a label's counts into the places at which the chunks begin. */
static void place_chunks(const struct job *job, int label)
{
    struct members *members = &job->members[label];
    *members = (struct members){.sampled = members->sampled};
    for (int64_t chunk = 0; chunk < job->chunks; chunk++) {
        struct cursor *cursor = &job->cursors[chunk * job->stride + label];
        const int64_t count = cursor->place;
        cursor->place = members->count;
        members->count += count;
        members->probability += cursor->probability;
    }
    members->sampled = smaller(members->sampled, members->count);
    for (int64_t chunk = 0; members->count > 0 && chunk < job->chunks; chunk++) {
        struct cursor *cursor = &job->cursors[chunk * job->stride + label];
        cursor->sampled = (cursor->place * members->sampled + members->count - 1) / members->count;
        cursor->next_sample = sample_place(members, cursor->sampled);
    }
}

static void fill_chunk(const struct job *job, int64_t chunk)
{
    const struct labelled_spikes spikes = *job->spikes;
    struct cursor *cursors = job->cursors + chunk * job->stride;
    const int64_t end = (chunk + 1) * spikes.count / job->chunks;
    for (int64_t row = chunk * spikes.count / job->chunks; row < end; row++) {
        const int32_t label = label_at(&spikes, row);
        const struct members *members = &job->members[label];
        struct cursor *cursor = &cursors[label];
        if (spikes.times)
            members->times[cursor->place] = spikes.times[row];
        if (cursor->place++ == cursor->next_sample) {
            members->rows[cursor->sampled++] = row;
            cursor->next_sample = sample_place(members, cursor->sampled);
        }
    }
}

static int by_time(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void sort_times(const struct members *members)
{
    int64_t rising = 1;
    while (rising < members->count && members->times[rising - 1] <= members->times[rising])
        rising++;
    if (rising < members->count)
        qsort(members->times, members->count, sizeof *members->times, by_time);
}

static bool take_arrays(const struct job *job, struct pool *pool)
{
    double *times = job->spikes->times ? TAKE(pool, double, job->spikes->count) : NULL;
    for (int label = 0; label <= job->spikes->unit_count; label++) {
        struct members *members = &job->members[label];
        place_chunks(job, label);
        members->rows = TAKE(pool, int64_t, members->sampled);
        members->times = times;
        times = times ? times + members->count : NULL;
    }
    return pool->refused_bytes == 0;
}

bool members_gather(const struct labelled_spikes *spikes, int threads, struct pool *pool,
                    struct members *members)
{
    const int64_t chunks = smaller(spikes->count / LEAST_CHUNK_ROWS + 1, MOST_CHUNKS);
    const int64_t stride = spikes->unit_count + 1 + CACHE_LINE_PADDING;
    const struct job job = {spikes, members, chunks, stride,
                            TAKE(pool, struct cursor, (chunks * stride))};
    TRY(job.cursors);
#pragma omp parallel for num_threads(smaller(threads, chunks))
    for (int64_t chunk = 0; chunk < chunks; chunk++)
        count_chunk(&job, chunk);
    TRY(take_arrays(&job, pool));
#pragma omp parallel num_threads(smaller(threads, chunks))
    {
#pragma omp for
        for (int64_t chunk = 0; chunk < chunks; chunk++)
            fill_chunk(&job, chunk);
#pragma omp for schedule(dynamic)
        for (int label = 0; label <= spikes->unit_count; label++)
            if (spikes->times)
                sort_times(&members[label]);
    }
    return true;
}

int64_t times_find(const double *times, int64_t count, double time)
{
    int64_t first = 0;
    while (first < count) {
        const int64_t middle = first + (count - first) / 2;
        if (times[middle] < time)
            first = middle + 1;
        else
            count = middle;
    }
    return first;
}

/* Where a time can lie and not be a damaged one: within reach of nearly all the others. */
static struct period plausible_period(const struct labelled_spikes *spikes)
{
    enum { SAMPLED = 100, REACH = 10 };
    const struct period any = {-INFINITY, INFINITY};
    double times[SAMPLED];
    if (spikes->count < SAMPLED)
        return any;
    for (int i = 0; i < SAMPLED; i++)
        times[i] = spikes->times[i * spikes->count / SAMPLED];
    qsort(times, SAMPLED, sizeof *times, by_time);
    const double early = times[1], late = times[SAMPLED - 2], reach = REACH * (late - early);
    return reach > 0 ? (struct period){early - reach, late + reach} : any;
}

struct period members_period(const struct labelled_spikes *spikes, const struct members *members)
{
    const struct period plausible = plausible_period(spikes);
    struct period period = {INFINITY, -INFINITY};
    for (const struct members *own = members; own <= members + spikes->unit_count; own++) {
        const int64_t first = times_find(own->times, own->count, plausible.start);
        const int64_t end = times_find(own->times, own->count, plausible.stop);
        if (first < end)
            period = (struct period){fmin(period.start, own->times[first]),
                                     fmax(period.stop, own->times[end - 1])};
    }
    return period.start <= period.stop ? period : (struct period){0, 0};
}
