/* k-means: the host's side of a pass. */
#include <cstring>
#include <numeric>

#include "lloyd_kernels.cuh"
#include "neighbours.cuh"
#include "transfer.cuh"

namespace
{

/* Beyond this, so few blocks fit on a multiprocessor that two kernels are quicker than one. */
constexpr size_t MOST_FUSED_BYTES = 62 << 10;

/* Gathering wants this many warps at work even if one label has all the rows, and enough rows for
 * each warp that its record is small beside them. */
constexpr int GATHERING_WARPS = 1024, GATHERED_ROWS = 32;

/* The screen reads wide rows again for each chunk of centres. With more, cuBLAS is quicker. */
constexpr int MOST_SCREENED_CENTRES = 128;

bool suits_screen(int k, int quads)
{
    return screen_steps(quads) <= MOST_HELD_STEPS || k <= MOST_SCREENED_CENTRES;
}

/* On the host's threads, if there are enough values to repay waking them. */
template <typename Work> void for_each_centre(const GpuArray &array, int k, Work work)
{
#pragma omp parallel for num_threads(array.gpu->threads) if (k >= (1 << 15) / array.quads)
    for (int64_t c = 0; c < k; c++)
        work(c);
}

/* Lays the padded centres out as struct Screen describes. Returns the largest square. */
template <typename Real>
float pack_screen(Rows<Real> centres, int padded_count, Quad<float> *parts, Quad<float> *origins)
{
    constexpr float HOPELESS = -1e37f;
    const int64_t steps = screen_steps(centres.quads);
    memset(parts, 0, padded_count * steps * TEAM * sizeof *parts);
    std::fill_n(origins, padded_count / 2, Quad<float>{{HOPELESS, HOPELESS, HOPELESS, HOPELESS}});
    double largest = 0;
    for (int c = 0; c < centres.count; c++) {
        Quad<float> *own = parts + c / TEAMS * steps * WARP + c % TEAMS * TEAM;
        const Real *values = reinterpret_cast<const Real *>(centres[c]);
        for (size_t q = 0; q < size_t(centres.quads); q++)
            std::copy_n(values + 4 * q, 4, own[q / TEAM * WARP + q % TEAM].at);
        double square = 0;
#pragma omp simd reduction(+ : square) simdlen(8)
        for (int j = 0; j < 4 * centres.quads; j++)
            square += double(values[j]) * values[j];
        origins[c / 2].at[c % 2] = origins[c / 2].at[2 + c % 2] = -square / 2;
        largest = std::max(largest, square);
    }
    return largest;
}

/* The centres and their screen, if one suits them, travel together. */
template <typename Real> Centres<Real> send_centres(GpuArray &array, const double *centres, int k)
{
    Gpu &gpu = *array.gpu;
    const int quads = array.quads;
    const int screened = suits_screen(k, quads) ? round_up(k, SCREEN_CHUNK / 2) : 0;
    const int64_t columns = array.host.columns, pitch = 4 * quads;
    const int64_t parts = k * pitch * sizeof(Real) / sizeof(Quad<float>);
    const int64_t origins = parts + int64_t{screened} * screen_steps(quads) * TEAM;
    const int64_t size = origins + screened / 2;

    Quad<float> *host = gpu.parameters.host.reserve<Quad<float>>(size);
    for_each_centre(array, k, [&](int64_t c) {
        Real *padded = gpu.parameters.host.as<Real>() + c * pitch;
        std::fill_n(std::copy_n(centres + c * columns, columns, padded), pitch - columns, 0);
    });
    const Rows<Real> rounded = {gpu.parameters.host.as<Quad<Real>>(), k, quads};
    const float largest =
        screened ? pack_screen(rounded, screened, host + parts, host + origins) : 0;
    const Quad<float> *card = gpu.parameters.send<Quad<float>>(size, gpu.stream());
    return {{gpu.parameters.card.as<Quad<Real>>(), k, quads},
            {card + parts, card + origins, k, largest}};
}

template <typename Real> size_t fused_shared_bytes(int64_t k)
{
    return (k + 1) * sizeof(LabelRoom<Real>);
}

template <typename Real> bool can_fuse(Rows<Real> centres)
{
    return centres.quads <= MAX_HELD_QUADS &&
           fused_shared_bytes<Real>(centres.count) <= MOST_FUSED_BYTES;
}

template <typename Real> void queue_fused(Gpu &gpu, LloydPass<Real> &pass)
{
    const int k = pass.centres.rows.count, quads = pass.rows.quads;
    void (*const kernel)(LloydPass<Real>) =
        for_width(quads, [](auto width) { return &label_and_sum<Real, width()>; });
    const size_t shared_bytes = fused_shared_bytes<Real>(k);
    /* Always the same limit, for other threads may be launching this kernel with another k. */
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               MOST_FUSED_BYTES));
    const int blocks = resident_blocks(gpu, kernel, LLOYD_THREADS, shared_bytes);
    pass.partials = divide_rows(gpu, pass.rows.count, blocks, LloydRecord(k, quads).length);
    gpu.launch(kernel, pass.partials.blocks, LLOYD_THREADS, shared_bytes, pass);
}

/* The labels are padded with -1. If they are wanted, the distances are left in gpu.outputs. */
template <typename Real>
const int32_t *queue_labels(Gpu &gpu, Rows<Real> rows, Centres<Real> centres, bool wants_distances)
{
    const int64_t blocks = larger(1, divide_up(rows.count, LLOYD_THREADS));
    const int64_t padded_count = blocks * LLOYD_THREADS;
    int32_t *labels = gpu.labels.reserve<int32_t>(padded_count);
    if (!suits_screen(centres.rows.count, rows.quads)) {
        queue_nearest(gpu, rows, centres.rows, gpu.fill(labels, padded_count, 0xff),
                      gpu.outputs.reserve<Real>(padded_count));
        return labels;
    }
    const int steps = screen_steps(rows.quads);
    void (*const kernel)(Rows<Real>, Centres<Real>, int32_t *, Real *) =
        steps > MOST_HELD_STEPS ? &label_rows<Real, 0>
                                : for_width<MOST_HELD_STEPS>(
                                      steps, [](auto held) { return &label_rows<Real, held()>; });
    gpu.launch(kernel, blocks, LLOYD_THREADS, 0, rows, centres, labels,
               wants_distances ? gpu.outputs.reserve<Real>(padded_count) : nullptr);
    return labels;
}

template <typename Real> void queue_gathered(Gpu &gpu, LloydPass<Real> &pass)
{
    const int32_t *labels = queue_labels<Real>(gpu, pass.rows, pass.centres, false);
    const int64_t k = pass.centres.rows.count;
    const LloydRecord parts(k, pass.rows.quads);
    const int64_t shares =
        smaller(divide_up(GATHERING_WARPS, parts.slices), pass.rows.count / (GATHERED_ROWS * k));
    pass.partials = divide_rows(gpu, pass.rows.count, shares, parts.length);
    const int blocks = divide_up(k * parts.slices, LLOYD_WARPS);
    gpu.launch(sum_labels<Real>, pass.partials.blocks * blocks, LLOYD_THREADS, 0, pass, labels,
               blocks);
}

/* The card summed about the rounded centres. This moves the sums to the true ones. */
template <typename Real>
void unpack_sums(const GpuArray &array, const double *centres, int k, const double *totals,
                 lloyd_sums &sums)
{
    const int64_t columns = array.host.columns, pitch = 4 * array.quads;
    const LloydRecord parts(k, array.quads);
    std::vector<double> gains(k);
    for_each_centre(array, k, [&](int64_t c) {
        const double count = totals[parts.counts + c];
        const double *centre = centres + c * columns, *summed = totals + c * pitch;
        double *deviations = sums.deviations + c * columns, gain = 0;
#pragma omp simd reduction(+ : gain) simdlen(8)
        for (int64_t j = 0; j < columns; j++) {
            const double shift = rounding_shift<Real>(centre[j]);
            deviations[j] = summed[j] + count * shift;
            gain += shift * (summed[j] + deviations[j]);
        }
        sums.counts[c] = count;
        gains[c] = gain;
    });
    const double inertia = std::accumulate(totals + parts.inertias, totals + parts.length, 0.0);
    sums.inertia = std::max(std::accumulate(gains.begin(), gains.end(), inertia), 0.0);
    sums.changed = std::accumulate(totals + parts.changes, totals + parts.inertias, 0.0);
}

template <typename Real>
void lloyd_pass(const device_array *target, const double *centres, int k, lloyd_sums *sums)
{
    GpuArray &array = array_of(target);
    Gpu &gpu = *array.gpu;
    if (!array.labels.as<int32_t>()) {
        const int64_t padded_rows = round_up(larger(1, array.host.rows), ROW_GRANULE);
        gpu.fill(array.labels.reserve<int32_t>(padded_rows), padded_rows, 0xff);
    }
    LloydPass<Real> pass = {rows_of<Real>(array), send_centres<Real>(array, centres, k),
                            array.labels.as<int32_t>(), Partials{}};
    if (can_fuse(pass.centres.rows))
        queue_fused(gpu, pass);
    else
        queue_gathered(gpu, pass);
    unpack_sums<Real>(array, centres, k, add_records(gpu, pass.partials), *sums);
}

template <typename Real>
void assign(const device_array *target, const double *centres, int k, int32_t *labels,
            double *distances)
{
    GpuArray &array = array_of(target);
    Gpu &gpu = *array.gpu;
    const int64_t count = array.host.rows;
    const int32_t *card_labels =
        queue_labels(gpu, rows_of<Real>(array), send_centres<Real>(array, centres, k), true);
    download_values(gpu, card_labels, count, labels);
    download_values(gpu, gpu.outputs.as<Real>(), count, distances);
}

template <typename Real> void enter(cluster_operations &table)
{
    table.lloyd_pass = guarded<lloyd_pass<Real>>;
    table.assign = guarded<assign<Real>>;
}

} // namespace

void register_lloyd(Gpu &gpu)
{
    (gpu.precision == PRECISION_DOUBLE ? enter<double> : enter<float>)(gpu.cluster_table);
}
