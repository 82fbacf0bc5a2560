/* A pass over rows on several threads, with a result that does not depend on how many.
 *
 * The rows are cut into parts by the size of the job alone. Each part is summed by one thread, from
 * zero, and the parts' sums are combined in the order of their rows. */
#pragma once

#include "compute/cpu/kernels.h"

/* Memory that is kept from one pass to the next, so that a small pass allocates nothing. */
struct buffer {
    struct pool pool;
    void *memory;
    size_t bytes;
};

/* Makes room for `bytes`. What the buffer held is lost if it has to grow. */
bool buffer_reserve(struct buffer *buffer, size_t bytes, sieve_error *error);
void buffer_free(struct buffer *buffer);

struct team {
    int threads;
    struct buffer scratch, partial_sums;
};

void team_free(struct team *team);

struct pass {
    const struct matrix *rows; /* given to each part; NULL if the work reads its own rows */
    struct span span;
    int64_t row_cost;   /* in multiply-adds, roughly */
    int64_t least_rows; /* in a part, so that its sums are worth combining. 0 for the usual */
    size_t scratch_bytes;
    int64_t sums_length;
    const void *context;

    /* Adds a part to `sums`. Parts start a whole number of tiles into the span. */
    void (*work)(const void *context, const struct row_block *part, double *sums);
    /* Takes a part's sums, which it may overwrite, into the total. NULL adds them. */
    void (*combine)(const void *context, double *sums, double *total, void *scratch);
};

/* How many of the team will work on the pass. */
int pass_threads(const struct team *team, const struct pass *pass);

/* Adds the pass to `total`, of sums_length. */
bool pass_run(struct team *team, const struct pass *pass, double *total, sieve_error *error);
