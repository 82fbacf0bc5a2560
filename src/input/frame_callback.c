#include "input/frame_callback.h"

#include <inttypes.h>
#include <pthread.h>

enum { REQUEST_BYTES = 1 << 22 };

struct frame_callback {
    sieve_frame_reader *read;
    void *context;
    int64_t frame_bytes;
    pthread_mutex_t lock;
    int64_t failed_first, failed_count; /* the count is 0 until a request fails */
};

static bool read_frames(void *context, int64_t first, int64_t count, void *frames,
                        sieve_error *error)
{
    struct frame_callback *callback = context;
    pthread_mutex_lock(&callback->lock);
    for (int64_t done = 0, asked = 0; done < count && callback->failed_count == 0; done += asked) {
        asked = smaller(count - done, REQUEST_BYTES / callback->frame_bytes);
        if (!callback->read(callback->context, first + done, asked,
                            (char *)frames + done * callback->frame_bytes)) {
            callback->failed_first = first + done;
            callback->failed_count = asked;
        }
    }
    const int64_t from = callback->failed_first, failed = callback->failed_count;
    pthread_mutex_unlock(&callback->lock);
    return failed == 0 ||
           FAIL(error, SIEVE_SYSTEM, "samples %" PRId64 " to %" PRId64 " could not be read", from,
                from + failed - 1);
}

bool frame_callback_attach(struct dataset *dataset, const sieve_array *array, sieve_error *error)
{
    struct frame_callback *callback = TAKE(&dataset->pool, struct frame_callback, 1);
    TRY(pool_check(&dataset->pool, error));
    *callback = (struct frame_callback){array->read, array->context, dataset->rows.row_stride,
                                        .lock = PTHREAD_MUTEX_INITIALIZER};
    dataset->reader = (struct frame_reader){read_frames, NULL, callback};
    return true;
}
