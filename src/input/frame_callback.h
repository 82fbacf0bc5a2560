/* A recording whose frames the library's caller supplies on demand. */
#pragma once

#include "types/rows.h"

#include <pthread.h>
#include <stdatomic.h>

struct feed {
    sieve_frame_reader *read;
    void *context;
    const char *name;
    struct rows room;     /* for one request's frames */
    pthread_mutex_t lock; /* held from a request until its frames have been used */
    atomic_bool failed;
    sieve_error failure;
};

/* `frames` gives their type and width. NULL if the pool fails. */
struct feed *feed_take(struct pool *pool, const sieve_array *array, const char *name,
                       const struct rows *frames);

/* As many of these frames as there is room for. They last until feed_return, and other threads wait
 * until then. A source cannot fail, so from a failure on they are zeros, and feed_check tells. */
struct rows feed_borrow(struct feed *feed, int64_t first, int64_t count);
void feed_return(struct feed *feed);

/* `feed` may be NULL. */
bool feed_check(const struct feed *feed, sieve_error *error);
