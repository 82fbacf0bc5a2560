/* A recording whose frames the library's caller supplies on demand. */
#pragma once

#include "types/rows.h"

#include <pthread.h>
#include <stdatomic.h>

struct frame_callback {
    sieve_frame_reader *read;
    void *context;
    const char *name;
    struct rows room;     /* for one request's frames */
    pthread_mutex_t lock; /* held from a request until its frames have been used */
    atomic_bool failed;
    sieve_error failure;
};

/* `frames` gives their type and width. NULL if the pool fails. */
struct frame_callback *frame_callback_take(struct pool *pool, const sieve_array *array,
                                           const char *name, const struct rows *frames);

/* As many of these frames as there is room for. They last until frame_callback_return, and other
 * threads wait until then. A source cannot fail, so from a failure on they are zeros, and
 * frame_callback_check tells. */
struct rows frame_callback_borrow(struct frame_callback *callback, int64_t first, int64_t count);
void frame_callback_return(struct frame_callback *callback);

/* `feed` may be NULL. */
bool frame_callback_check(const struct frame_callback *callback, sieve_error *error);
