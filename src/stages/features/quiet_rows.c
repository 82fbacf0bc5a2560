/* A waveform's first sample comes before its spike, and so shows the noise. The rows are judged in
 * blocks. A block is noisy if its rows come far faster than is usual and their first samples vary
 * far more. A burst of spikes raises only the rate. */
#include "stages/features/quiet_rows.h"

#include "base/select.h"

#include <math.h>

enum { BLOCK = 32, SAMPLED_BLOCKS = 256, FEWEST_BLOCKS = 8 };

/* Noise may give most of the rows, so the slowest blocks, from this quantile on, are the usual. */
static const double USUAL_SPAN = 0.85;

/* Multiples of the usual rate and of the usual noise. */
static const double FLOOD = 4, NOISY = 2.5;

/* A smaller share of noisy rows does the fit no harm. */
static const double LEAST_NOISY_SHARE = 0.02;

struct blocks {
    struct source source;
    int channels, samples;
    const double *times;
    int64_t count; /* the last few rows are in none */
    double usual_span, usual_level;
    struct matrix rows; /* of one block */
    float *steps;
};

static float block_span(const struct blocks *blocks, int64_t block)
{
    return (float)fabs(blocks->times[block * BLOCK + BLOCK - 1] - blocks->times[block * BLOCK]);
}

/* A block's noise, from the differences between the first samples of consecutive rows. The lower
 * quartile of these comes from two spikes of one neuron, even if other neurons begin at other
 * levels. */
static float block_level(const struct blocks *blocks, int64_t block)
{
    blocks->source.read(&blocks->source, block * BLOCK, NULL, &blocks->rows);
    const double *values = blocks->rows.values;
    const int64_t count = (BLOCK - 1L) * blocks->channels;
    for (int64_t i = 0; i < count; i++) {
        const double *first = values + i * blocks->samples;
        blocks->steps[i] = (float)fabs(first[blocks->rows.columns] - first[0]);
    }
    return select_quantile(blocks->steps, count, 0.25);
}

static bool is_noisy(const struct blocks *blocks, int64_t block)
{
    return block < blocks->count && FLOOD * block_span(blocks, block) < blocks->usual_span &&
           block_level(blocks, block) > NOISY * blocks->usual_level;
}

/* Sets what is usual from a sample of the blocks, and tells whether enough of those are noisy. */
static bool measure_blocks(struct blocks *blocks)
{
    const int64_t sampled = smaller(blocks->count, SAMPLED_BLOCKS);
    float values[SAMPLED_BLOCKS];
    for (int64_t i = 0; i < sampled; i++)
        values[i] = block_span(blocks, i * blocks->count / sampled);
    blocks->usual_span = select_quantile(values, sampled, USUAL_SPAN);

    int64_t slow = 0, noisy = 0;
    for (int64_t i = 0; i < sampled; i++)
        if (block_span(blocks, i * blocks->count / sampled) >= blocks->usual_span)
            values[slow++] = block_level(blocks, i * blocks->count / sampled);
    blocks->usual_level = select_quantile(values, slow, 0.5);
    for (int64_t i = 0; i < sampled && blocks->usual_level > 0; i++)
        noisy += is_noisy(blocks, i * blocks->count / sampled);
    return (double)noisy > LEAST_NOISY_SHARE * (double)sampled;
}

/* The blocks beside a noisy one hold the ends of its stretch, and go with it. */
static int64_t list_quiet_rows(const struct blocks *blocks, int64_t *list)
{
    int64_t count = 0;
    bool before = false, here = is_noisy(blocks, 0);
    for (int64_t first = 0; first < blocks->source.rows; first += BLOCK) {
        const bool after = is_noisy(blocks, first / BLOCK + 1);
        const int64_t end = smaller(first + BLOCK, blocks->source.rows);
        for (int64_t row = first; !before && !here && !after && row < end; row++)
            list[count++] = row;
        before = here;
        here = after;
    }
    return count;
}

bool quiet_rows_find(const struct rows *waveforms, const double *times, struct pool *pool,
                     struct quiet_rows *quiet, sieve_error *error)
{
    *quiet = (struct quiet_rows){waveforms->count, NULL};
    if (!times || waveforms->count / BLOCK < FEWEST_BLOCKS)
        return true;
    AUTO(pool) scratch = {0};
    struct blocks blocks = {rows_source(waveforms),
                            waveforms->channels,
                            waveforms->samples,
                            times,
                            waveforms->count / BLOCK,
                            .rows = matrix_take(&scratch, BLOCK,
                                                waveforms->channels * waveforms->samples,
                                                PRECISION_DOUBLE),
                            .steps = TAKE(&scratch, float, ((int64_t)BLOCK * waveforms->channels))};
    TRY(pool_check(&scratch, error));
    if (!measure_blocks(&blocks))
        return true;
    int64_t *list = TAKE(pool, int64_t, waveforms->count);
    TRY(pool_check(pool, error));
    const int64_t count = list_quiet_rows(&blocks, list);
    if (count / BLOCK >= FEWEST_BLOCKS)
        *quiet = (struct quiet_rows){count, list};
    return true;
}

static void read_quiet(const struct source *source, int64_t first, const double *centre,
                       const struct matrix *block)
{
    const struct quiet_source *rows = source->context;
    for (int64_t i = 0; i < block->rows; i++) {
        const struct matrix one = matrix_slice(block, i, 1);
        rows->all->read(rows->all, rows->quiet.list[first + i], centre, &one);
    }
}

struct source quiet_rows_source(const struct quiet_source *rows)
{
    if (!rows->quiet.list)
        return *rows->all;
    return (struct source){rows->quiet.count, rows->all->columns, read_quiet, rows,
                           rows->all->single};
}
