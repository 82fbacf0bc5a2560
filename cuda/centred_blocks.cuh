/* A source's rows on the card, block by block, centred and in double. They travel in single
 * precision where that is exact, and only once if the source is held. */
#pragma once

#include "partials.cuh"
#include "transfer.cuh"

constexpr int CENTRING_ROWS = 8; /* that a block of threads takes at once */

inline matrix stored_form(const source *rows, void *values, int64_t count)
{
    return {values, count, rows->columns, rows->single ? PRECISION_SINGLE : PRECISION_DOUBLE};
}

inline size_t stored_row_bytes(const source *rows)
{
    return rows->columns * (rows->single ? sizeof(float) : sizeof(double));
}

/* `enqueue` is given rows that count from the stretch's first. */
inline void upload_source(Gpu &gpu, const source *rows, span stretch, const RowHandler &enqueue)
{
    const auto read = [&](span part, void *pinned) {
        const matrix piece = stored_form(rows, pinned, part.count);
        rows->read(rows, stretch.first + part.first, nullptr, &piece);
    };
    upload(gpu, stretch.count, stored_row_bytes(rows), read, enqueue);
}

/* The grid is shares of the rows by slices of WARP columns. The records gain the columns' sums. */
template <typename Stored>
__global__ void centre_rows(matrix stored, const double *centre, double *centred, Partials partials)
{
    __shared__ double sums[CENTRING_ROWS][WARP];
    const Stored *__restrict__ values = static_cast<const Stored *>(stored.values);
    const int column = blockIdx.y * WARP + threadIdx.x;
    const int64_t end = column < stored.columns ? partials.end_row(stored.rows) : 0;
    const double offset = centre[min(column, stored.columns - 1)];
    double sum = 0;
#pragma unroll 4
    for (int64_t row = partials.first_row() + threadIdx.y; row < end; row += CENTRING_ROWS) {
        const int64_t place = row * stored.columns + column;
        sum += centred[place] = __ldg(values + place) - offset;
    }
    sums[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y == 0 && column < stored.columns) {
        for (int y = 1; y < CENTRING_ROWS; y++)
            sum += sums[y][threadIdx.x];
        partials.record()[column] += sum;
    }
}

class CentredBlocks
{
  public:
    int64_t most_rows; /* in a block */
    Partials sums;     /* of the columns, over all the blocks so far */

    CentredBlocks(Gpu &gpu, const source *rows, const double *centre, int64_t most_bytes)
        : gpu(gpu), rows(rows), slices(divide_up(rows->columns, WARP))
    {
        const int64_t bytes = smaller(most_bytes, gpu.workspace_bytes());
        most_rows = smaller(rows->rows, larger(1, bytes / sizeof(double) / rows->columns));
        if (gpu.held_source != rows)
            most_rows = smaller(most_rows, slot_rows(stored_row_bytes(rows)));
        sums = share_rows(gpu, most_rows, 8 * gpu.properties.multiProcessorCount / slices,
                          rows->columns);
        centred = gpu.scratch.reserve<double>(most_rows * rows->columns);
        std::copy_n(centre, rows->columns, gpu.centre.host.reserve<double>(rows->columns));
        gpu.centre.send<double>(rows->columns, gpu.stream());
    }

    /* Lets use(part, block) queue its work on each. Its rows count from the stretch's first. */
    template <typename Use> void for_each(span stretch, Use use)
    {
        const size_t row_bytes = stored_row_bytes(rows);
        if (gpu.held_source == rows)
            return divide(gpu.held.as<char>() + stretch.first * row_bytes, {0, stretch.count}, use);
        char *staged =
            gpu.staged.reserve<char>(smaller(stretch.count, slot_rows(row_bytes)) * row_bytes);
        upload_source(gpu, rows, stretch, [&](span part, void *pinned) {
            gpu.copy_in(staged, pinned, part.count * row_bytes);
            divide(staged, part, use);
        });
    }

  private:
    Gpu &gpu;
    const source *rows;
    int slices;
    double *centred;

    template <typename Use> void divide(char *stored, span part, Use use)
    {
        for (int64_t done = 0; done < part.count; done += most_rows) {
            const int64_t count = smaller(most_rows, part.count - done);
            gpu.launch(rows->single ? centre_rows<float> : centre_rows<double>,
                       dim3(sums.blocks, slices), dim3(WARP, CENTRING_ROWS), 0,
                       stored_form(rows, stored + done * stored_row_bytes(rows), count),
                       gpu.centre.card.as<double>(), centred, sums);
            use(span{part.first + done, count}, centred);
        }
    }
};
