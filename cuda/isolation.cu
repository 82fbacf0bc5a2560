/* Every row's distance from every Gaussian, reduced to one rank and one sum for each.
 *
 * The rank is found by radix selection. Floats that are not negative rise with their bits, so each
 * of four rounds counts the next byte of those distances that share the bytes found so far. */
#include "packed_mixture.cuh"
#include "transfer.cuh"

namespace
{

constexpr int THREADS = 256, DIGITS = 256;

template <typename Real> struct DistancePass {
    Rows<Real> rows;
    const int32_t *labels, *own_labels;
    Mixture<Real> mixture;
    span chosen; /* of its components */
    const tail_table *tail;
    float *distances; /* chosen.count x rows.count */
    Partials partials;
};

/* A row is put infinitely far from its own Gaussian, which leaves it out of both measures. */
template <typename Real, int QUADS> __global__ void measure_distances(DistancePass<Real> pass)
{
    const int64_t end = pass.partials.end_row(pass.rows.count);
    for (int64_t first = pass.partials.first_row(); first < end; first += THREADS) {
        const int64_t row = min(first + threadIdx.x, end - 1);
        const bool is_row = first + threadIdx.x < end;
        LaneRows<Real, QUADS, 1> x;
        x.load(pass.rows.slice(row, 1), 0);
#pragma unroll 1
        for (int i = 0; i < pass.chosen.count; i++) {
            const int c = pass.chosen.first + i;
            Real squared[1] = {};
            add_distances(x, QUADS > 0 ? QUADS : pass.rows.quads, pass.mixture.diagonal,
                          pass.mixture.components[c], squared);
            const float distance =
                is_row && pass.labels[row] != pass.own_labels[c] ? float(squared[0]) : INFINITY;
            if (is_row)
                pass.distances[i * pass.rows.count + row] = distance;
            add_block_sum(pass.partials.record() + i,
                          distance < pass.tail->negligible ? tail_at(pass.tail, distance) : 0);
        }
    }
}

struct Selection {
    unsigned long long counts[DIGITS];
    int64_t rank;  /* from 1, among the distances that begin with `bits` */
    unsigned bits; /* those above the round's byte */
};

/* The grid is strides of the rows by selections. */
__global__ void count_digits(const float *distances, int64_t rows, int shift, Selection *selections)
{
    static_assert(THREADS == DIGITS);
    __shared__ unsigned counts[DIGITS];
    Selection &selection = selections[blockIdx.y];
    const uint64_t wanted = uint64_t{selection.bits} >> (shift + 8);
    counts[threadIdx.x] = 0;
    __syncthreads();
    for (int64_t row = int64_t{blockIdx.x} * THREADS + threadIdx.x; row < rows;
         row += int64_t{gridDim.x} * THREADS) {
        const uint64_t bits = __float_as_uint(distances[blockIdx.y * rows + row]);
        if (bits >> (shift + 8) == wanted)
            atomicAdd(&counts[(bits >> shift) % DIGITS], 1);
    }
    __syncthreads();
    if (counts[threadIdx.x] > 0)
        atomicAdd(&selection.counts[threadIdx.x], counts[threadIdx.x]);
}

/* One thread for each selection. */
__global__ void choose_digit(int shift, Selection *selections)
{
    Selection &selection = selections[blockIdx.x];
    unsigned digit = 0;
    for (; digit < DIGITS - 1 && int64_t(selection.counts[digit]) < selection.rank; digit++)
        selection.rank -= selection.counts[digit];
    selection.bits |= digit << shift;
    for (unsigned long long &count : selection.counts)
        count = 0;
}

void select_ranks(Gpu &gpu, const float *distances, int64_t rows, span chosen,
                  const isolation &wanted)
{
    Selection *selections = gpu.integers.host.reserve<Selection>(chosen.count);
    for (int i = 0; i < chosen.count; i++)
        selections[i] = {{}, wanted.ranks[chosen.first + i], 0};
    Selection *card = gpu.integers.send<Selection>(chosen.count, gpu.stream());
    const int blocks = larger(1, smaller(divide_up(rows, THREADS),
                                         8 * gpu.properties.multiProcessorCount / chosen.count));
    for (int shift = 24; shift >= 0; shift -= 8) {
        gpu.launch(count_digits, dim3(blocks, chosen.count), THREADS, 0, distances, rows, shift,
                   card);
        gpu.launch(choose_digit, chosen.count, 1, 0, shift, card);
    }
    gpu.integers.fetch<Selection>(chosen.count, gpu.stream());
    gpu.wait();
    for (int i = 0; i < chosen.count; i++) {
        float &ranked = wanted.ranked[chosen.first + i] = NAN;
        if (wanted.ranks[chosen.first + i] > 0)
            memcpy(&ranked, &selections[i].bits, sizeof ranked);
    }
}

/* The Gaussians are taken in batches whose distances fit in the workspace. */
template <typename Real>
void measure_isolation(const device_array *target, const int32_t *labels, const isolation *wanted)
{
    const GpuArray &array = array_of(target);
    Gpu &gpu = *array.gpu;
    const int64_t rows = target->rows, k = wanted->terms.count;
    const auto kernel =
        for_any_width(array.quads, [](auto width) { return &measure_distances<Real, width()>; });
    DistancePass<Real> pass = {};
    pass.rows = rows_of<Real>(array);
    pass.labels = upload_values(gpu, labels, rows, gpu.labels);
    pass.own_labels = upload_values(gpu, wanted->own_labels, k, gpu.centre.card);
    pass.tail = upload_values(gpu, wanted->tail, 1, gpu.staged);
    pass.mixture = send_mixture<Real>(gpu, wanted->terms);
    const int64_t step = larger(1, gpu.workspace_bytes() / sizeof(float) / larger(rows, 1));
    for (int64_t first = 0; first < k; first += step) {
        pass.chosen = {first, smaller(step, k - first)};
        pass.distances = gpu.scratch.reserve<float>(pass.chosen.count * rows);
        pass.partials =
            divide_rows(gpu, rows, resident_blocks(gpu, kernel, THREADS, 0), pass.chosen.count);
        gpu.launch(kernel, pass.partials.blocks, THREADS, 0, pass);
        std::copy_n(add_records(gpu, pass.partials), pass.chosen.count, wanted->tails + first);
        select_ranks(gpu, pass.distances, rows, pass.chosen, *wanted);
    }
}

} // namespace

void register_isolation(Gpu &gpu)
{
    gpu.cluster_table.isolation = gpu.precision == PRECISION_DOUBLE
                                      ? guarded<measure_isolation<double>>
                                      : guarded<measure_isolation<float>>;
}
