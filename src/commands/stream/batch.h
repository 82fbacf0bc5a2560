/* The spikes that have been decoded and not yet answered. */
#pragma once

#include "base/print_number.h"
#include "input/infer/signedness.h"
#include "settings/settings.h"

enum { BAD_GROUP = -1 };

struct batch {
    /* Answers the spikes, in their order. */
    bool (*answer)(void *context, sieve_error *error);
    void *context;
    const sieve_observer *observer;

    bool sorted; /* the decoder fills in the units itself, and gives no rows */
    enum dtype dtype;
    int columns; /* 0 until it is known */
    size_t row_bytes;
    int count, capacity;
    char *rows; /* as they came */
    sieve_answer *answers;
    char (*written_times)[PRINT_MOST_BYTES]; /* as they came in text, or empty */

    char *gathered;  /* room for as many rows again */
    double *widened; /* one row */
    char *lines;

    int64_t next_index, bad;
    struct signedness signedness;
    struct pool pool;
};

enum { BATCH_MOST_SPIKES = 2048 };

/* Answers the waiting spikes, and then allocates room for rows of this type and width. */
bool batch_shape(struct batch *batch, enum dtype dtype, int columns, sieve_error *error);
void batch_free(struct batch *batch);

/* A decoder calls batch_begin, fills in the answer's time and group and the row, and then either
 * accepts or rejects the spike. batch_accept itself rejects an invalid group or value. */
sieve_answer *batch_begin(struct batch *batch);
bool batch_accept(struct batch *batch, const void *row, sieve_error *error);
bool batch_reject(struct batch *batch, const char *fault, sieve_error *error);

/* Takes the place of both for an answer that already has its unit. */
bool batch_advance(struct batch *batch, sieve_error *error);

bool batch_flush(struct batch *batch, sieve_error *error);

/* Writes the answers into batch->lines, and returns their size. */
size_t batch_print(const struct batch *batch);
#define ANSWER_HEADER "index,time,group,unit,probability\n"
