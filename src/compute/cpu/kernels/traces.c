/* The kernels of trace_kernels.h. Only the variants in single precision compile this file. */
#include "compute/cpu/kernels/transpose.h"
#include "compute/cpu/trace_kernels.h"

enum { STEP_VECTORS = TRACE_STEP / LANES, WIDE = 8 };

INLINE float *row_of(const struct trace_rows *rows, int64_t index)
{
    return rows->values + rows->channels[index] * rows->pitch;
}

static bool are_consecutive(const int32_t *columns)
{
    for (int lane = 1; lane < LANES; lane++)
        if (columns[lane] != columns[0] + lane)
            return false;
    return true;
}

INLINE vector load_frame(const char *bytes, const bool whole)
{
    typedef int16_t loose_shorts __attribute__((vector_size(LANES * 2), aligned(1), may_alias));
    if (!whole)
        return load((const float *)bytes);
    return __builtin_convertvector(
        __builtin_convertvector(*(const loose_shorts *)bytes, loose_wholes), vector);
}

INLINE void transpose_typed(const char *frames, int count, int64_t columns,
                            const struct trace_rows *to, const bool whole)
{
    typedef int16_t loose_short __attribute__((aligned(1), may_alias));
    const int64_t size = whole ? sizeof(int16_t) : sizeof(float);
    for (int64_t row = 0; row < to->count;) {
        const bool square = row + LANES <= to->count && are_consecutive(to->channels + row);
        const char *from = frames + to->channels[row] * size;
        float *rows = to->values + row * to->pitch;
        int64_t done = 0;
        for (; square && done + LANES <= count; done += LANES) {
            vector values[LANES];
            FOR_EACH (i, LANES)
                values[i] = load_frame(from + (done + i) * columns * size, whole);
            transpose(values);
            FOR_EACH (i, LANES)
                store(rows + i * to->pitch + done, values[i]);
        }
        const int taken = square ? LANES : 1;
        for (int lane = 0; lane < taken; lane++)
            for (int64_t i = done; i < count; i++)
                rows[lane * to->pitch + i] = whole ? ((const loose_short *)from)[i * columns + lane]
                                                   : ((const float *)from)[i * columns + lane];
        row += taken;
    }
}

static void transpose_frames(const struct rows *frames, const struct trace_rows *to)
{
    if (frames->dtype == DTYPE_INT16)
        transpose_typed(frames->data, (int)frames->count, frames->samples, to, true);
    else
        transpose_typed(frames->data, (int)frames->count, frames->samples, to, false);
}

static void zero_invalid(float *values, int count)
{
    for (int i = 0; i < count; i += LANES) {
        const vector own = load(values + i);
        store(values + i, if_less(magnitude(own), splat(LARGEST_SAMPLE), own, splat(0)));
    }
}

INLINE vector count_up_to(const vector *values, int count, vector limit)
{
    vector_bits counts[2] = {0}; /* a comparison that holds is -1 */
    for (int64_t i = 0; i + 1 < count; i += 2)
        FOR_EACH (k, 2)
            counts[k] -= (vector_bits)(values[i + k] <= limit);
    if (count % 2)
        counts[0] -= (vector_bits)(values[count - 1] <= limit);
    return __builtin_convertvector((loose_wholes)(counts[0] + counts[1]), vector);
}

/* Bisects the values' range until a limit has the lower half of them at or below it, which takes
 * about a dozen steps. Equal values may allow no such limit, and it then closes in on them. */
INLINE vector median_of(const vector *values, int count, vector low, vector high)
{
    enum { MOST_STEPS = 48 };
    const vector half = splat(floorf((float)(count + 1) / 2));
    for (int step = 0; step < MOST_STEPS && lanes_less(low, high); step++) {
        const vector middle = (low + high) * 0.5F, below = count_up_to(values, count, middle);
        low = if_less(half, below, low, middle);
        high = if_less(below, half, high, middle);
    }
    vector lower = splat(-REAL_MAX), upper = splat(REAL_MAX);
    for (int i = 0; i < count; i++) {
        lower = maximum(lower, if_less(high, values[i], splat(-REAL_MAX), values[i]));
        upper = minimum(upper, if_less(high, values[i], values[i], splat(REAL_MAX)));
    }
    if (count % 2)
        return lower;
    return if_less(half, count_up_to(values, count, high), lower, (lower + upper) * 0.5F);
}

/* The rows lie far apart, so each is visited once for several vectors. */
static void subtract_median(const struct trace_rows *rows, int count, float *scratch)
{
    const struct trace_rows own = *rows;
    vector *columns = (vector *)scratch;
    for (int first = 0; first < count; first += TRACE_STEP) {
        vector low[STEP_VECTORS], high[STEP_VECTORS], medians[STEP_VECTORS];
        FOR_EACH (i, STEP_VECTORS)
            low[i] = high[i] = load(row_of(&own, 0) + first + i * LANES);
        for (int row = 0; row < own.count; row++)
            FOR_EACH (i, STEP_VECTORS) {
                const float *place = row_of(&own, row) + first + i * LANES;
                __builtin_prefetch(place + TRACE_STEP);
                const vector values = load(place);
                columns[i * own.count + row] = values;
                low[i] = minimum(low[i], values);
                high[i] = maximum(high[i], values);
            }
        for (int64_t i = 0; i < STEP_VECTORS; i++)
            medians[i] = median_of(columns + i * own.count, own.count, low[i], high[i]);
        for (int row = 0; row < own.count; row++) {
            float *values = row_of(&own, row) + first;
            FOR_EACH (i, STEP_VECTORS)
                store(values + i * LANES, load(values + i * LANES) - medians[i]);
        }
    }
}

INLINE void combine_vectors(const struct trace_rows *rows, const float *weights, int first,
                            float *sums, const int vectors)
{
    vector totals[WIDE];
    FOR_EACH (i, vectors)
        totals[i] = splat(0);
    for (int row = 0; row < rows->count; row++) {
        const float *values = row_of(rows, row) + first;
        FOR_EACH (i, vectors)
            totals[i] = fused(splat(weights[row]), load(values + i * LANES), totals[i]);
    }
    FOR_EACH (i, vectors)
        store(sums + first + i * LANES, totals[i]);
}

static void combine(const struct trace_rows *rows, const float *weights, int count, float *sums)
{
    int done = 0;
    for (; done + WIDE * LANES <= count; done += WIDE * LANES)
        combine_vectors(rows, weights, done, sums, WIDE);
    for (; done < count; done += TRACE_STEP)
        combine_vectors(rows, weights, done, sums, STEP_VECTORS);
}

static void mix(const struct trace_rows *rows, const float *weights, int count, float *sums,
                int64_t pitch)
{
    for (int first = 0; first < count; first += 2 * LANES) {
        vector totals[MIXED_ROWS][2] = {0};
        for (int64_t row = 0; row < rows->count; row++) {
            const float *values = row_of(rows, row) + first;
            __builtin_prefetch(values +
                               2L * TRACE_STEP); /* too many rows for the hardware prefetcher */
            FOR_EACH (i, 2) {
                vector own = load(values + i * LANES);
                KEEP_IN_REGISTER(own);
                FOR_EACH (sum, MIXED_ROWS)
                    totals[sum][i] =
                        fused(splat(weights[row * MIXED_ROWS + sum]), own, totals[sum][i]);
            }
        }
        FOR_EACH (sum, MIXED_ROWS)
            FOR_EACH (i, 2)
                store(sums + sum * pitch + first + i * LANES, totals[sum][i]);
    }
}

static void tally_large(const float *values, int count, float limit, float *tallies)
{
    for (int i = 0; i < count; i += LANES)
        store(tallies + i, load(tallies + i) + if_less(splat(limit), magnitude(load(values + i)),
                                                       splat(1), splat(0)));
}

static void rectify(const float *own, float up, float down, int count, float *heights)
{
    for (int i = 0; i < count; i += LANES) {
        const vector a = load(own + i), b = load(heights + i);
        store(heights + i, maximum(maximum(a, b) * up, minimum(a, b) * -down));
    }
}

static int list_maxima(const float *values, int count, float threshold, int32_t *list)
{
    int listed = 0;
    for (int first = 0; first < count; first += LANES)
        for (unsigned bits = lanes_less(splat(threshold), load(values + first)); bits;
             bits &= bits - 1) {
            const int i = first + __builtin_ctz(bits);
            if (values[i] > values[i - 1] && values[i] >= values[i + 1])
                list[listed++] = i;
        }
    return listed;
}

/* Several sums at once share the loads of the row, and do not wait for each other. */
INLINE void project_row(const float *values, const float *temporal_basis, int samples,
                        float *products, const int count)
{
    vector sums[4] = {0};
    for (int i = 0; i < samples; i += LANES) {
        vector own = load(values + i);
        KEEP_IN_REGISTER(own);
        FOR_EACH (k, count)
            sums[k] = fused(own, load(temporal_basis + k * samples + i), sums[k]);
    }
    FOR_EACH (k, count)
        products[k] = sum_lanes(sums[k]);
}

static void project(const struct trace_rows *rows, const float *temporal_basis, int count,
                    int samples, float *products)
{
    for (int64_t row = 0; row < rows->count; row++, products += count) {
        const float *values = row_of(rows, row);
        int64_t k = 0;
        for (; k + 4 <= count; k += 4)
            project_row(values, temporal_basis + k * samples, samples, products + k, 4);
        for (; k < count; k++)
            project_row(values, temporal_basis + k * samples, samples, products + k, 1);
    }
}

/* The channels are first mixed into one trace for each time course, which is then slid along it. */
static void score(const struct trace_rows *rows, const struct waveform_factors *waveform,
                  float *scratch, float *scores)
{
    const int64_t samples = waveform->samples, pitch = samples + 2L * SCORE_LAGS;
    for (int first = 0; first < samples + SCORE_LAGS; first += 2 * LANES) {
        vector mixed[TEMPLATE_RANK][2] = {0};
        for (int64_t row = 0; row < rows->count; row++) {
            const float *values = row_of(rows, row) + first;
            const float *weights = waveform->footprint + row * TEMPLATE_RANK;
            FOR_EACH (i, 2) {
                vector own = load(values + i * LANES);
                KEEP_IN_REGISTER(own);
                FOR_EACH (rank, TEMPLATE_RANK)
                    mixed[rank][i] = fused(splat(weights[rank]), own, mixed[rank][i]);
            }
        }
        FOR_EACH (rank, TEMPLATE_RANK)
            FOR_EACH (i, 2)
                store(scratch + rank * pitch + first + i * LANES, mixed[rank][i]);
    }
    for (int lag = 0; lag < SCORE_LAGS; lag += 2 * LANES) {
        vector sums[TEMPLATE_RANK][2] = {0};
        for (int64_t first = 0; first < LANES; first++) {
            vector early[TEMPLATE_RANK];
            FOR_EACH (rank, TEMPLATE_RANK)
                early[rank] = load(scratch + rank * pitch + lag + first);
            for (int64_t t = first; t < samples; t += LANES)
                FOR_EACH (rank, TEMPLATE_RANK) {
                    const vector tap = splat(waveform->temporal_basis[rank * samples + t]);
                    sums[rank][0] = fused(tap, early[rank], sums[rank][0]);
                    early[rank] = load(scratch + rank * pitch + lag + t + LANES);
                    sums[rank][1] = fused(tap, early[rank], sums[rank][1]);
                }
        }
        FOR_EACH (i, 2) {
            FOR_EACH (rank, TEMPLATE_RANK - 1)
                sums[0][i] += sums[rank + 1][i];
            store(scores + lag + i * LANES, sums[0][i]);
        }
    }
}

static void add_waveform(const struct trace_rows *rows, const struct waveform_factors *waveform,
                         float amplitude)
{
    const struct trace_rows own = *rows;
    const float *footprint = waveform->footprint;
    for (int first = 0; first < waveform->samples; first += LANES) {
        vector temporal_basis[TEMPLATE_RANK];
        FOR_EACH (rank, TEMPLATE_RANK)
            temporal_basis[rank] =
                load(waveform->temporal_basis + rank * waveform->samples + first) * amplitude;
        for (int64_t row = 0; row < own.count; row++) {
            float *values = row_of(&own, row) + first;
            vector sum = load(values);
            FOR_EACH (rank, TEMPLATE_RANK)
                sum =
                    fused(splat(footprint[row * TEMPLATE_RANK + rank]), temporal_basis[rank], sum);
            store(values, sum);
        }
    }
}

const struct trace_kernels VARIANT(trace_kernels) = {
    .transpose = transpose_frames,
    .zero_invalid = zero_invalid,
    .subtract_median = subtract_median,
    .combine = combine,
    .mix = mix,
    .tally_large = tally_large,
    .rectify = rectify,
    .list_maxima = list_maxima,
    .project = project,
    .score = score,
    .add_waveform = add_waveform,
};
