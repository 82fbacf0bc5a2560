/* An array's rows as the passes of PCA see them, block by block: aligned, centred, and in floating
 * point. */
#pragma once

#include "align.cuh"
#include "partials.cuh"
#include "stored.cuh"

constexpr int CENTRING_ROWS = 8; /* that a block of threads takes at once */

/* The grid is shares of the rows by slices of WARP columns. The records gain the columns' sums. */
template <typename Stored, typename Real>
__global__ void centre_rows(StoredRows stored, const double *centre, Real *__restrict__ centred,
                            int pitch, Partials partials)
{
    __shared__ double sums[CENTRING_ROWS][WARP];
    const int column = blockIdx.y * WARP + threadIdx.x;
    const int64_t end = column < stored.columns ? partials.end_row(stored.count) : 0;
    const double offset = centre[min(column, stored.columns - 1)];
    double sum = 0;
#pragma unroll 4
    for (int64_t row = partials.first_row() + threadIdx.y; row < end; row += CENTRING_ROWS) {
        const double value = stored.at<Stored>(row, column) - offset;
        centred[row * pitch + column] = value;
        sum += value;
    }
    sums[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (partials.records && threadIdx.y == 0 && column < stored.columns) {
        for (int y = 1; y < CENTRING_ROWS; y++)
            sum += sums[y][threadIdx.x];
        partials.record()[column] += sum;
    }
}

template <typename Real> class CentredBlocks
{
  public:
    int64_t most_rows; /* in a block */
    Partials sums;     /* of the columns, over all the blocks so far */

    CentredBlocks(const centred_rows &rows, int64_t most_bytes)
        : gpu(*array_of(rows.array).gpu), stored(stored_rows(array_of(rows.array))),
          aligning(rows.alignment && rows.alignment->enabled ? rows.alignment : nullptr),
          slices(divide_up(stored.columns, WARP))
    {
        const int64_t columns = stored.columns, bytes = smaller(most_bytes, gpu.workspace_bytes());
        most_rows = larger(1, smaller(stored.count, bytes / sizeof(Real) / columns));
        sums =
            divide_rows(gpu, most_rows, 8 * gpu.properties.multiProcessorCount / slices, columns);
        block = gpu.scratch.reserve<Real>(most_rows * columns);
        aligned = aligning ? gpu.staged.reserve<Real>(most_rows * columns) : nullptr;

        /* Waveforms lose their baselines before they are aligned, and the rest of the centre after.
         * The channels' weights follow those two. */
        const int channels = aligning ? aligning->channels : 0;
        double *offsets = gpu.centre.host.reserve<double>(2 * columns + channels);
        for (int64_t j = 0; j < columns; j++) {
            offsets[j] = aligning ? aligning->baselines[j / aligning->samples] : 0;
            offsets[columns + j] = rows.centre[j] - offsets[j];
        }
        for (int channel = 0; channel < channels; channel++)
            offsets[2 * columns + channel] = alignment_weight(aligning, channel);
        baselines = gpu.centre.send<double>(2 * columns + channels, gpu.stream());
    }

    /* Queues the work that leaves up to most_rows of the rows at `to`, `pitch` values apart. */
    void fill(span part, Real *to, int pitch)
    {
        StoredRows from = stored.slice(part);
        if (aligning) {
            Partials unsummed = sums;
            unsummed.records = nullptr;
            alignment on_card = *aligning;
            on_card.weights = baselines + 2 * stored.columns;
            subtract(from, baselines, block, stored.columns, unsummed);
            gpu.launch(align_rows<Real>, divide_up(part.count, ALIGN_WARPS), ALIGN_WARPS * WARP, 0,
                       block, part.count, on_card, alignment_search(aligning), aligned);
            from = stored_rows(aligned, part.count, stored.columns);
        }
        subtract(from, baselines + stored.columns, to, pitch, sums);
    }

    /* The same, into a block without gaps, which holds until the next call. */
    const Real *fill(span part)
    {
        fill(part, block, stored.columns);
        return block;
    }

    template <typename Use> void for_each(Use use)
    {
        for (int64_t first = 0; first < stored.count; first += most_rows)
            use(span{first, smaller(most_rows, stored.count - first)});
    }

  private:
    Gpu &gpu;
    StoredRows stored;
    const alignment *aligning;
    int slices;
    Real *block, *aligned;
    double *baselines;

    void subtract(StoredRows from, const double *centre, Real *to, int pitch, Partials partials)
    {
        const auto kernel =
            with_dtype(from.dtype, [](auto value) { return &centre_rows<decltype(value), Real>; });
        gpu.launch(kernel, dim3(sums.blocks, slices), dim3(WARP, CENTRING_ROWS), 0, from, centre,
                   to, pitch, partials);
    }
};
