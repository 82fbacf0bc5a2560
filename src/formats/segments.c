#include "input/reader.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A clock that breaks more often than this is damaged. */
enum { FRAMES_A_GAP = 256, SPARE_GAPS = 16 };

static int64_t bounded(int64_t stamp)
{
    return larger(-TAPE_STAMP_LIMIT, smaller(stamp, TAPE_STAMP_LIMIT));
}

bool tape_add_splice(struct dataset *dataset, struct splice splice, sieve_error *error)
{
    struct tape *tape = &dataset->tape;
    const int64_t count = tape->splice_count;
    if ((count & (count - 1)) == 0) { /* full at each power of two */
        struct splice *room = TAKE(&dataset->pool, struct splice, larger(2 * count, 1));
        TRY(pool_check(&dataset->pool, error));
        if (count > 0)
            memcpy(room, tape->splices, sizeof splice * count);
        tape->splices = room;
    }
    tape->splices[tape->splice_count++] = splice;
    return true;
}

static const char *address(const struct tape *tape, const struct rows *rows, int64_t place)
{
    const int64_t block = tape->block_frames ? place / tape->block_frames : 0;
    return (const char *)rows->data + block * tape->block_bytes +
           (place - block * tape->block_frames) * rows->row_stride;
}

static int64_t read_counter(const struct dataset *dataset, const struct rows *clock, int64_t frame)
{
    int64_t stamp = 0;
    memcpy(&stamp, address(&dataset->tape, clock, frame), dtype_size(clock->dtype));
    return clock->dtype == DTYPE_INT32 ? (int32_t)stamp : bounded(stamp);
}

/* A counter that has gained just as much as the frames has not jumped between them, so bisection
 * finds the gaps without reading the file through. */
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
            *(read_counter(dataset, clock, middle) - middle == lead ? &from : &after) = middle;
        }
        if (dataset->tape.splice_count > from / FRAMES_A_GAP + SPARE_GAPS)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "its timestamps jump %" PRId64 " times by sample %" PRId64
                        ", so the file is damaged; copy it again",
                        dataset->tape.splice_count, after);
        const struct splice splice = {after, after, read_counter(dataset, clock, after), true};
        TRY(tape_add_splice(dataset, splice, error));
        contents_release(&dataset->contents, 0, dataset->contents.size);
        from = after;
    }
    return true;
}

bool tape_follow_counter(struct dataset *dataset, const struct rows *clock, sieve_error *error)
{
    int64_t count = smaller(clock->count, dataset->rows.count);
    while (count > 0 && read_counter(dataset, clock, count - 1) == 0)
        count--; /* a crash can leave the end of a file unwritten */
    const struct splice first = {.stamp = count > 0 ? read_counter(dataset, clock, 0) : 0};
    dataset->timestamp_rate = dataset->sample_rate;
    TRY(tape_add_splice(dataset, first, error) && find_gaps(dataset, clock, 0, count - 1, error));
    contents_release(&dataset->contents, 0, dataset->contents.size);
    return true;
}

const struct splice *tape_splice(const struct tape *tape, int64_t frame)
{
    int64_t low = 0;
    for (int64_t high = tape->splice_count; high - low > 1;) {
        const int64_t middle = low + (high - low) / 2;
        *(tape->splices[middle].frame <= frame ? &low : &high) = middle;
    }
    return &tape->splices[low];
}

struct rows tape_frames(const struct dataset *dataset, int64_t frame)
{
    const struct tape *tape = &dataset->tape;
    struct rows rows = dataset->rows;
    int64_t place = frame;
    if (tape->splice_count > 0) {
        const struct splice *splice = tape_splice(tape, frame);
        place += splice->place - splice->frame;
        if (splice + 1 < tape->splices + tape->splice_count)
            rows.count = smaller(rows.count, splice[1].frame);
    }
    rows.data = address(tape, &rows, place);
    rows.count -= frame;
    if (tape->block_frames)
        rows.count = smaller(rows.count, tape->block_frames - place % tape->block_frames);
    return rows;
}

int64_t tape_stamp(const struct dataset *dataset, int64_t frame)
{
    const struct tape *tape = &dataset->tape;
    if (tape->splice_count == 0)
        return frame;
    const struct splice *splice = tape_splice(tape, frame);
    if (!tape->block_stamps)
        return splice->stamp + frame - splice->frame;
    const int64_t place = splice->place + frame - splice->frame;
    int64_t stamp;
    memcpy(&stamp, tape->block_stamps + place / tape->block_frames * tape->block_bytes,
           sizeof stamp);
    return stamp + llround((double)(place % tape->block_frames) * dataset->timestamp_rate /
                           dataset->sample_rate);
}

/* Frames that had to be unpacked do not lie in the file. */
static void release_bytes(const struct contents *contents, const char *from, const char *to)
{
    const uintptr_t start = (uintptr_t)from - (uintptr_t)contents->bytes;
    if (start < contents->size)
        contents_release(contents, start, (size_t)(to - from));
}

void tape_release(const struct dataset *dataset, int64_t first, int64_t count)
{
    if (!dataset->contents.mapped)
        return;
    const struct rows *rows = &dataset->rows;
    const char *from = tape_frames(dataset, first).data;
    const char *to = tape_frames(dataset, first + count - 1).data;
    const int64_t width = (rows->samples - 1) * rows->sample_stride;
    if (dataset->tape.block_frames || rows->sample_stride <= rows->row_stride)
        release_bytes(&dataset->contents, from, to + width);
    else /* channel after channel */
        for (int64_t offset = 0; offset <= width; offset += rows->sample_stride)
            release_bytes(&dataset->contents, from + offset, to + offset);
}
