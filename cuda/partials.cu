#include "partials.cuh"

namespace
{

constexpr int SUBTOTALS = 16;

/* A block takes WARP entries. Each of its warps adds one subtotal of the records. */
__global__ void add_subtotals(const __grid_constant__ RecordSums sums)
{
    const auto &[partials, totals] = sums.of[blockIdx.y];
    __shared__ double subtotals[SUBTOTALS][WARP];
    const int64_t entry = int64_t{blockIdx.x} * WARP + threadIdx.x;
    double sum = 0;
    if (entry < partials.length) {
#pragma unroll 8
        for (int block = threadIdx.y; block < partials.blocks; block += SUBTOTALS)
            sum += partials.records[block * partials.length + entry];
    }
    subtotals[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();

    if (threadIdx.y == 0 && entry < partials.length) {
        for (int subtotal = 1; subtotal < SUBTOTALS; subtotal++)
            sum += subtotals[subtotal][threadIdx.x];
        totals[entry] = sum;
    }
}

} // namespace

Partials plan_partials(const Gpu &gpu, int64_t rows, int64_t blocks, int64_t length,
                       int64_t scratch_bytes)
{
    const int64_t affordable = gpu.workspace_bytes() / (length * sizeof(double) + scratch_bytes);
    rows = larger(1, rows);
    Partials partials = {};
    partials.length = length;
    partials.share = round_up(divide_up(rows, larger(1, smaller(blocks, affordable))), ROW_GRANULE);
    partials.blocks = divide_up(rows, partials.share);
    return partials;
}

Partials with_records(Gpu &gpu, Partials partials)
{
    const int64_t size = partials.blocks * partials.length;
    partials.records = gpu.fill(gpu.partials.reserve<double>(size), size);
    return partials;
}

void queue_record_sums(Gpu &gpu, const RecordSums &sums)
{
    int64_t longest = 1;
    for (int i = 0; i < sums.count; i++)
        longest = larger(longest, sums.of[i].partials.length);
    gpu.launch(add_subtotals, dim3(divide_up(longest, WARP), sums.count), dim3(WARP, SUBTOTALS), 0,
               sums);
}

const double *add_records(Gpu &gpu, const Partials &partials)
{
    double *totals = gpu.totals.host.reserve<double>(partials.length); /* the card can reach it */
    queue_record_sums(gpu, {1, {{partials, totals}}});
    gpu.wait();
    return totals;
}
