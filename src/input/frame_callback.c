#include "input/frame_callback.h"

#include "input/finite.h"

#include <inttypes.h>
#include <string.h>

enum { ROOM_BYTES = 1 << 22 };

struct frame_callback *frame_callback_take(struct pool *pool, const sieve_array *array,
                                           const char *name, const struct rows *frames)
{
    struct frame_callback *callback = TAKE(pool, struct frame_callback, 1);
    const char *bytes = TAKE(pool, char, ROOM_BYTES);
    if (!callback || !bytes)
        return NULL;
    callback->read = array->read;
    callback->context = array->context;
    callback->name = name;
    callback->room = rows_packed(bytes, frames->dtype, 0, 1, frames->samples);
    callback->room.count = ROOM_BYTES / callback->room.row_stride;
    callback->room.big_endian = frames->big_endian;
    pthread_mutex_init(&callback->lock, NULL);
    return callback;
}

static bool request(const struct frame_callback *callback, int64_t first, const struct rows *frames,
                    sieve_error *error)
{
    if (!callback->read(callback->context, first, frames->count, (void *)frames->data))
        return FAIL(error, SIEVE_SYSTEM, "samples %" PRId64 " to %" PRId64 " could not be read",
                    first, first + frames->count - 1);
    return finite_check_stretch(frames, first, error);
}

struct rows frame_callback_borrow(struct frame_callback *callback, int64_t first, int64_t count)
{
    pthread_mutex_lock(&callback->lock);
    struct rows frames = callback->room;
    frames.count = smaller(count, frames.count);
    if (!callback->failed && !request(callback, first, &frames, &callback->failure)) {
        error_prefix(&callback->failure, "%s", callback->name);
        memset((void *)frames.data, 0, ROOM_BYTES);
        callback->failed = true;
    }
    return frames;
}

void frame_callback_return(struct frame_callback *callback)
{
    pthread_mutex_unlock(&callback->lock);
}

bool frame_callback_check(const struct frame_callback *callback, sieve_error *error)
{
    if (!callback || !callback->failed)
        return true;
    *error = callback->failure;
    return false;
}
