/* The vector operations of compute/probe/block.h, as a team's workers do them. */
#pragma once

#include "probe_batch.cuh"

constexpr int WARPS = 8, WORKERS = 32 * WARPS;

static_assert(BASIS_SIZE % 4 == 0, "time courses are read four at a time");
static_assert(TEMPLATE_RANK == 4 && SCORE_LAGS == 32, "a float4 holds the ranks, a warp the lags");

/* A team waits for memory most of the time. The templates do not change while it runs, so they are
 * read through the read-only cache, and their loads can be issued early. */
__device__ inline float4 ranks_at(const waveform_factors &waveform, int sample)
{
    const float *basis = waveform.temporal_basis + sample;
    const int samples = waveform.samples;
    return {__ldg(basis), __ldg(basis + samples), __ldg(basis + 2 * samples),
            __ldg(basis + 3 * samples)};
}

__device__ inline float4 footprint_at(const waveform_factors &waveform, int row)
{
    return __ldg(reinterpret_cast<const float4 *>(waveform.footprint) + row);
}

__device__ inline float dot(float4 a, float4 b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

__device__ inline float element(float4 values, int index)
{
    return index == 0 ? values.x : index == 1 ? values.y : index == 2 ? values.z : values.w;
}

__device__ inline void add_from_lane(float4 &sums, int distance)
{
    sums.x += __shfl_xor_sync(~0U, sums.x, distance);
    sums.y += __shfl_xor_sync(~0U, sums.y, distance);
    sums.z += __shfl_xor_sync(~0U, sums.z, distance);
    sums.w += __shfl_xor_sync(~0U, sums.w, distance);
}

/* Waveforms are taken in steps of this many samples. A worker loads its values of ROWS_IN_FLIGHT
 * rows before it uses any. */
constexpr int STEP_SAMPLES = 64, ROWS_IN_FLIGHT = 8;

/* A worker has one sample of some rows. */
__device__ inline void add_waveform(trace_rows rows, waveform_factors waveform, float amplitude,
                                    int worker)
{
    for (int t = worker % STEP_SAMPLES; t < waveform.samples; t += STEP_SAMPLES) {
        const float4 ranks = ranks_at(waveform, t);
        for (int first = worker / STEP_SAMPLES * ROWS_IN_FLIGHT; first < rows.count;
             first += WORKERS / STEP_SAMPLES * ROWS_IN_FLIGHT) {
            int offsets[ROWS_IN_FLIGHT];
            float sums[ROWS_IN_FLIGHT];
            for (int i = 0; i < ROWS_IN_FLIGHT; i++) {
                const int row = min(first + i, rows.count - 1);
                offsets[i] = __ldg(rows.channels + row) * int(rows.pitch);
                sums[i] = fmaf(amplitude, dot(footprint_at(waveform, row), ranks),
                               rows.values[offsets[i] + t]);
            }
            for (int i = 0; i < ROWS_IN_FLIGHT; i++)
                if (first + i < rows.count && offsets[i] >= 0)
                    rows.values[offsets[i] + t] = sums[i];
        }
    }
}

/* Eight workers share a row, and take it against four time courses at a time. */
__device__ inline void project(trace_rows rows, waveform_factors waveform, int count, int worker,
                               float *products)
{
    constexpr int ROW_WORKERS = 8, COURSES = 4;
    const int samples = waveform.samples, part = worker % ROW_WORKERS;
    for (int first = 0; first < rows.count; first += WORKERS / ROW_WORKERS) {
        const int row = first + worker / ROW_WORKERS;
        const float *values = rows.values + rows.channels[min(row, rows.count - 1)] * rows.pitch;
        for (int k = 0; k < count; k += COURSES) {
            const waveform_factors courses = {nullptr, waveform.temporal_basis + k * samples,
                                              samples};
            float4 sums = {};
#pragma unroll 8
            for (int t = part; t < samples; t += ROW_WORKERS)
                add_multiple(sums, values[t], ranks_at(courses, t));
            for (int step = ROW_WORKERS / 2; step > 0; step /= 2)
                add_from_lane(sums, step);
            if (row < rows.count && part < COURSES && k + part < count)
                products[row * count + k + part] = element(sums, part);
        }
    }
}

/* ---- Scoring a template, by a warp ---- */

constexpr int MIXED_SAMPLES = STEP_SAMPLES + SCORE_LAGS, MIXED_A_LANE = MIXED_SAMPLES / 32;

/* Mixing is over before correlating begins. With their tables in one place, two teams fit into the
 * shared memory of the oldest cards. */
union Scoring {
    struct {
        float4 footprint[SITE_MOST_CHANNELS];
        int offsets[SITE_MOST_CHANNELS]; /* of the rows */
    };
    struct {
        float4 mixed[TEMPLATE_RANK][MIXED_SAMPLES / 4], basis[TEMPLATE_RANK][STEP_SAMPLES / 4];
    };
};

/* Rows of zeros make up a multiple of ROWS_IN_FLIGHT. */
__device__ inline void stage_rows(const trace_rows &rows, const waveform_factors &waveform,
                                  Scoring &scoring)
{
    for (int row = threadIdx.x % 32; row < SITE_MOST_CHANNELS; row += 32) {
        scoring.footprint[row] = row < rows.count ? footprint_at(waveform, row) : float4{};
        scoring.offsets[row] =
            (row < rows.count ? __ldg(rows.channels + row) : -1) * int(rows.pitch);
    }
    __syncwarp();
}

/* Mixes the channels into one trace for each of the template's time courses. A last, short step
 * runs on into the gap between the rows. */
__device__ inline void mix_rows(const float *values, int rows, Scoring &scoring)
{
    const int lane = threadIdx.x % 32;
    float4 sums[MIXED_A_LANE] = {};
    for (int first = 0; first < rows; first += ROWS_IN_FLIGHT) {
        float loaded[ROWS_IN_FLIGHT][MIXED_A_LANE];
        for (int row = 0; row < ROWS_IN_FLIGHT; row++)
            for (int i = 0; i < MIXED_A_LANE; i++)
                loaded[row][i] = (values + lane + scoring.offsets[first + row])[32 * i];
        for (int row = 0; row < ROWS_IN_FLIGHT; row++) {
            const float4 weights = scoring.footprint[first + row];
            for (int i = 0; i < MIXED_A_LANE; i++)
                add_multiple(sums[i], loaded[row][i], weights);
        }
    }
    __syncwarp();
    for (int i = 0; i < MIXED_A_LANE; i++)
        for (int rank = 0; rank < TEMPLATE_RANK; rank++)
            reinterpret_cast<float *>(scoring.mixed[rank])[32 * i + lane] = element(sums[i], rank);
}

/* Adds the products of some quads of taps with a trace, at four consecutive lags. */
__device__ inline void correlate(const float4 *taps, int quads, const float4 *trace, float4 &sums)
{
    float4 a = trace[0];
#pragma unroll 4
    for (int i = 0; i < quads; i++) {
        const float4 b = trace[i + 1], tap = taps[i];
        add_multiple(sums, tap.x, a);
        add_multiple(sums, tap.y, {a.y, a.z, a.w, b.x});
        add_multiple(sums, tap.z, {a.z, a.w, b.x, b.y});
        add_multiple(sums, tap.w, {a.w, b.x, b.y, b.z});
        a = b;
    }
}

/* The inner products of the waveform with the rows at each lag. A lane has four lags of one rank,
 * and fetches two quads of that rank's time course. */
__device__ inline void score(const trace_rows &rows, const waveform_factors &waveform,
                             Scoring &scoring, float *scores)
{
    const int rank = threadIdx.x % 32 / 8, part = threadIdx.x % 8;
    float4 sums = {};
    for (int first = 0; first < waveform.samples; first += STEP_SAMPLES) {
        const int quads = min(STEP_SAMPLES, waveform.samples - first) / 4;
        const float4 *course = reinterpret_cast<const float4 *>(waveform.temporal_basis +
                                                                rank * waveform.samples + first);
        const float4 early = __ldg(course + min(part, quads - 1));
        const float4 late = __ldg(course + min(part + 8, quads - 1));
        stage_rows(rows, waveform, scoring);
        mix_rows(rows.values + first, rows.count, scoring);
        scoring.basis[rank][part] = early;
        scoring.basis[rank][part + 8] = late;
        __syncwarp();
        correlate(scoring.basis[rank], quads, scoring.mixed[rank] + part, sums);
        __syncwarp();
    }
    add_from_lane(sums, 8);
    add_from_lane(sums, 16);
    scores[4 * part + rank] = element(sums, rank);
}
