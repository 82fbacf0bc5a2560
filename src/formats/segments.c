#include "formats/dataset.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A clock that breaks more often than this is damaged. */
enum { FRAMES_A_GAP = 256, SPARE_GAPS = 16 };

static int64_t bounded(int64_t stamp)
{
    return larger(-SEGMENT_STAMP_LIMIT, smaller(stamp, SEGMENT_STAMP_LIMIT));
}

bool segments_add(struct dataset *dataset, struct segment segment, sieve_error *error)
{
    struct segments *segments = &dataset->segments;
    segments->list = pool_grow(&dataset->pool, segments->list, segments->count, sizeof segment);
    TRY(pool_check(&dataset->pool, error));
    segments->list[segments->count++] = segment;
    return true;
}

double segments_frames_between(const struct dataset *dataset, int64_t stamp, int64_t later_stamp)
{
    return (double)(later_stamp - stamp) / dataset->timestamp_rate * dataset->sample_rate;
}

bool segments_is_gap(const struct dataset *dataset, double late)
{
    return fabs(late) > fmax(dataset->segments.tolerance, 0.5);
}

static const char *address(const struct segments *segments, const struct rows *rows, int64_t place)
{
    const int64_t block = segments->block_frames ? place / segments->block_frames : 0;
    return (const char *)rows->data + block * segments->block_bytes +
           (place - block * segments->block_frames) * rows->row_stride;
}

static int64_t read_counter(const struct dataset *dataset, const struct rows *clock, int64_t frame)
{
    int64_t stamp = 0;
    memcpy(&stamp, address(&dataset->segments, clock, frame), dtype_size(clock->dtype));
    return clock->dtype == DTYPE_INT32 ? (int32_t)stamp : bounded(stamp);
}

/* If the counter has advanced by exactly the number of frames, it has not jumped between them. So
 * bisection finds the gaps without reading the whole file. */
static bool find_gaps(struct dataset *dataset, const struct rows *clock, int64_t from, int64_t to,
                      sieve_error *error)
{
    while (from < to) {
        const int64_t lead = read_counter(dataset, clock, from) - from;
        if (read_counter(dataset, clock, to) - to == lead)
            return true;
        int64_t after = to;
        while (after - from > 1) {
            const int64_t middle = from + (after - from) / 2;
            if (read_counter(dataset, clock, middle) - middle == lead)
                from = middle;
            else
                after = middle;
        }
        if (dataset->segments.count > from / FRAMES_A_GAP + SPARE_GAPS)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "its timestamps jump %" PRId64 " times by sample %" PRId64
                        ", so the file is damaged; copy it again",
                        dataset->segments.count, after);
        const struct segment segment = {after, after, read_counter(dataset, clock, after),
                                        .gap = true};
        TRY(segments_add(dataset, segment, error));
        mapped_file_release(&dataset->contents, 0, dataset->contents.size);
        from = after;
    }
    return true;
}

bool segments_follow_counter(struct dataset *dataset, const struct rows *clock, sieve_error *error)
{
    int64_t count = smaller(clock->count, dataset->rows.count);
    while (count > 0 && read_counter(dataset, clock, count - 1) == 0)
        count--; /* a crash can leave the end of a file unwritten */
    const struct segment first = {.stamp = count > 0 ? read_counter(dataset, clock, 0) : 0};
    dataset->timestamp_rate = dataset->sample_rate;
    TRY(segments_add(dataset, first, error) && find_gaps(dataset, clock, 0, count - 1, error));
    mapped_file_release(&dataset->contents, 0, dataset->contents.size);
    return true;
}

const struct segment *segments_find(const struct segments *segments, int64_t frame)
{
    int64_t low = 0;
    for (int64_t high = segments->count; high - low > 1;) {
        const int64_t middle = low + (high - low) / 2;
        if (segments->list[middle].frame <= frame)
            low = middle;
        else
            high = middle;
    }
    return &segments->list[low];
}

struct rows segments_frames(const struct dataset *dataset, int64_t frame)
{
    const struct segments *segments = &dataset->segments;
    struct rows rows = dataset->rows;
    int64_t place = frame;
    if (segments->count > 0) {
        const struct segment *segment = segments_find(segments, frame);
        place += segment->place - segment->frame;
        rows.data = (const char *)rows.data + segment->skipped;
        if (segment + 1 < segments->list + segments->count)
            rows.count = smaller(rows.count, segment[1].frame);
    }
    rows.data = address(segments, &rows, place);
    rows.count -= frame;
    if (segments->block_frames)
        rows.count = smaller(rows.count, segments->block_frames - place % segments->block_frames);
    return rows;
}

int64_t segments_stamp(const struct dataset *dataset, int64_t frame)
{
    const struct segments *segments = &dataset->segments;
    if (segments->count == 0)
        return frame;
    const struct segment *segment = segments_find(segments, frame);
    int64_t stamp = segment->stamp, later = frame - segment->frame;
    if (segments->block_stamps) {
        const int64_t place = segment->place + later, frames = larger(segments->block_frames, 1);
        const int64_t bytes =
            segments->block_frames ? segments->block_bytes : dataset->rows.row_stride;
        memcpy(&stamp, segments->block_stamps + place / frames * bytes, sizeof stamp);
        later = place % frames;
    }
    return stamp + llround((double)later * (dataset->timestamp_rate / dataset->sample_rate));
}

/* Frames that had to be unpacked do not lie in the file. */
static void release_bytes(const struct mapped_file *contents, const char *from, const char *to)
{
    const uintptr_t start = (uintptr_t)from - (uintptr_t)contents->bytes;
    if (start < contents->size)
        mapped_file_release(contents, start, (size_t)(to - from));
}

void segments_release(const struct dataset *dataset, int64_t first, int64_t count)
{
    if (!dataset->contents.mapped || dataset->reader.read)
        return;
    const struct rows *rows = &dataset->rows;
    const char *from = segments_frames(dataset, first).data;
    const char *to = segments_frames(dataset, first + count - 1).data;
    const int64_t width = (rows->samples - 1) * rows->sample_stride;
    if (dataset->segments.block_frames || rows->sample_stride <= rows->row_stride)
        release_bytes(&dataset->contents, from, to + width);
    else /* channel after channel */
        for (int64_t offset = 0; offset <= width; offset += rows->sample_stride)
            release_bytes(&dataset->contents, from + offset, to + offset);
}
