/* Sums of the rows that share a label. Each thread owns one entry of the sums or the scatter. It
 * runs down a tile's rows in the order of their labels, and so updates its record once for each
 * label. */
#include "label_sums.cuh"

#include "partials.cuh"
#include "transfer.cuh"

namespace
{

constexpr int TILE = 128; /* rows, and threads */

struct LabelPass {
    StoredRows stored;
    const int32_t *labels;
    const double *centres;
    int64_t entries; /* for each label */
    Partials partials;
};

/* All threads of the block call this. Each ranks its own row by counting those before it. */
__device__ void sort_tile(int32_t label, int32_t *sorted_labels, int *order)
{
    __shared__ int32_t labels[TILE];
    labels[threadIdx.x] = label;
    __syncthreads();
    int rank = 0;
    for (int other = 0; other < TILE; other++)
        rank += labels[other] < label || (labels[other] == label && other < threadIdx.x);
    sorted_labels[rank] = label;
    order[rank] = threadIdx.x;
    __syncthreads();
}

/* The grid is shares of the rows by slices of the entries. */
template <typename Stored> __global__ void add_by_label(LabelPass pass)
{
    __shared__ int32_t labels[TILE];
    __shared__ int order[TILE];
    const int columns = pass.stored.columns;
    const int64_t entry = int64_t{blockIdx.y} * TILE + threadIdx.x;
    const int i = entry % columns, j = entry / columns - 1; /* j is -1 for a plain sum */
    const int64_t end = pass.partials.end_row(pass.stored.count);
    for (int64_t first = pass.partials.first_row(); first < end; first += TILE) {
        const int64_t own = first + threadIdx.x;
        sort_tile(own >= end ? 0 : pass.labels ? pass.labels[own] : 1, labels, order);
        for (int place = 0; entry < pass.entries && place < TILE;) {
            const int64_t label = labels[place], start = (label - 1) * columns;
            const bool centred = pass.centres && label > 0;
            const double left = centred ? pass.centres[start + i] : 0;
            const double right = centred && j >= 0 ? pass.centres[start + j] : 0;
            double sum = 0;
            for (; place < TILE && labels[place] == label; place++) {
                const int64_t row = first + order[place];
                if (label > 0)
                    sum += (pass.stored.at<Stored>(row, i) - left) *
                           (j >= 0 ? pass.stored.at<Stored>(row, j) - right : 1);
            }
            if (label > 0)
                pass.partials.record()[(label - 1) * pass.entries + entry] += sum;
        }
    }
}

void sum_by_label(const device_array *target, const int32_t *labels, const label_sums *wanted)
{
    const GpuArray &array = array_of(target);
    Gpu &gpu = *array.gpu;
    const int64_t n = target->columns, entries = n + (wanted->scatters ? n * n : 0);
    const double *centres =
        wanted->centres ? upload_values(gpu, wanted->centres, wanted->count * n, gpu.centre.card)
                        : nullptr;
    const double *totals = sum_stored_rows(gpu, stored_rows(array),
                                           upload_values(gpu, labels, target->rows, gpu.labels),
                                           wanted->count, centres, wanted->scatters);
    for (int64_t label = 0; label < wanted->count; label++, totals += entries) {
        std::copy_n(totals, n, wanted->sums + label * n);
        if (wanted->scatters)
            std::copy_n(totals + n, n * n, wanted->scatters + label * n * n);
    }
}

} // namespace

const double *sum_stored_rows(Gpu &gpu, StoredRows stored, const int32_t *labels, int count,
                              const double *centres, bool scatters)
{
    const int64_t n = stored.columns, entries = n + (scatters ? n * n : 0);
    const int64_t slices = divide_up(entries, TILE);
    const Partials partials = divide_rows(
        gpu, stored.count, 16 * gpu.properties.multiProcessorCount / slices, count * entries);
    const auto kernel =
        with_dtype(stored.dtype, [](auto value) { return &add_by_label<decltype(value)>; });
    gpu.launch(kernel, dim3(partials.blocks, slices), TILE, 0,
               LabelPass{stored, labels, centres, entries, partials});
    return add_records(gpu, partials);
}

void register_label_sums(Gpu &gpu)
{
    gpu.feature_table.sum_by_label = guarded<sum_by_label>;
}
