#include "input/frame_callback.h"

#include "formats/format.h"

#include <inttypes.h>
#include <string.h>

enum { ROOM_BYTES = 1 << 22 };

struct feed *feed_take(struct pool *pool, const sieve_array *array, const char *name,
                       const struct rows *frames)
{
    struct feed *feed = TAKE(pool, struct feed, 1);
    const char *bytes = TAKE(pool, char, ROOM_BYTES);
    if (!feed || !bytes)
        return NULL;
    feed->read = array->read;
    feed->context = array->context;
    feed->name = name;
    feed->room = rows_packed(bytes, frames->dtype, 0, 1, frames->samples);
    feed->room.count = ROOM_BYTES / feed->room.row_stride;
    feed->room.big_endian = frames->big_endian;
    pthread_mutex_init(&feed->lock, NULL);
    return feed;
}

static bool request(const struct feed *feed, int64_t first, const struct rows *frames,
                    sieve_error *error)
{
    if (!feed->read(feed->context, first, frames->count, (void *)frames->data))
        return FAIL(error, SIEVE_SYSTEM, "samples %" PRId64 " to %" PRId64 " could not be read",
                    first, first + frames->count - 1);
    return finite_check_stretch(frames, first, error);
}

struct rows feed_borrow(struct feed *feed, int64_t first, int64_t count)
{
    pthread_mutex_lock(&feed->lock);
    struct rows frames = feed->room;
    frames.count = smaller(count, frames.count);
    if (!feed->failed && !request(feed, first, &frames, &feed->failure)) {
        error_prefix(&feed->failure, "%s", feed->name);
        memset((void *)frames.data, 0, ROOM_BYTES);
        feed->failed = true;
    }
    return frames;
}

void feed_return(struct feed *feed)
{
    pthread_mutex_unlock(&feed->lock);
}

bool feed_check(const struct feed *feed, sieve_error *error)
{
    if (!feed || !feed->failed)
        return true;
    *error = feed->failure;
    return false;
}
