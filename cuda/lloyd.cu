/* k-means: the host's side of a pass. */
#include <numeric>

#include "lloyd_kernels.cuh"
#include "transfer.cuh"

namespace
{

template <typename Real> Rows<Real> send_centres(Points &resident, const double *centres, int k)
{
    Gpu &gpu = *resident.gpu;
    const int64_t columns = resident.host.columns, pitch = 4 * resident.quads;
    Real *padded = gpu.parameters.host.reserve<Real>(k * pitch);
    std::fill_n(padded, k * pitch, 0);
    for (int c = 0; c < k; c++)
        std::copy_n(centres + c * columns, columns, padded + c * pitch);
    return {gpu.parameters.send<Quad<Real>>(k * pitch / 4, gpu.stream()), k, resident.quads};
}

template <typename Real> bool can_fuse(const Gpu &gpu, Rows<Real> centres)
{
    constexpr size_t STATIC_BYTES = 1024; /* ample for block_sum */
    return centres.quads <= MAX_HELD_QUADS &&
           fused_shared_bytes<Real>(centres.count, centres.quads) + STATIC_BYTES <=
               gpu.properties.sharedMemPerBlockOptin;
}

template <typename Real> void queue_fused(Gpu &gpu, LloydPass<Real> &pass)
{
    const int k = pass.centres.count, quads = pass.rows.quads;
    void (*const kernel)(LloydPass<Real>) =
        for_width(quads, [](auto width) { return &label_and_sum<Real, width()>; });
    const size_t shared_bytes = fused_shared_bytes<Real>(k, quads);
    const int blocks = resident_blocks(gpu, kernel, LLOYD_THREADS, shared_bytes);
    pass.partials =
        share_rows(gpu, pass.rows.count, blocks, LloydRecord(k, 4 * quads).inertias + 1);
    gpu.launch(kernel, pass.partials.blocks, LLOYD_THREADS, shared_bytes, pass);
}

template <typename Real>
const int32_t *queue_labels(Gpu &gpu, Rows<Real> rows, Rows<Real> centres, Real *distances)
{
    int32_t *labels = gpu.scratch.reserve<int32_t>(rows.count);
    gpu.launch(label_rows<Real>, larger(1, divide_up(rows.count, LLOYD_THREADS)), LLOYD_THREADS, 0,
               rows, centres, labels, distances);
    return labels;
}

template <typename Real> void queue_sliced(Gpu &gpu, LloydPass<Real> &pass)
{
    const int64_t k = pass.centres.count, pitch = 4 * pass.rows.quads;
    const int across = divide_up(pitch, WARP), down = divide_up(k, SLICE_LABELS);
    const int blocks = resident_blocks(gpu, sum_slices<Real>, LLOYD_THREADS, 0) / (across * down);
    pass.partials =
        share_rows(gpu, pass.rows.count, blocks, LloydRecord(k, pitch).inertias + across * down);
    gpu.launch(sum_slices<Real>, dim3(pass.partials.blocks, across, down), LLOYD_THREADS, 0, pass,
               queue_labels<Real>(gpu, pass.rows, pass.centres, nullptr));
}

template <typename Real>
void lloyd_pass(points *target, const double *centres, int k, lloyd_sums *sums)
{
    Points &resident = *static_cast<Points *>(target);
    Gpu &gpu = *resident.gpu;
    LloydPass<Real> pass = {rows_of<Real>(resident), send_centres<Real>(resident, centres, k),
                            resident.labels.as<int32_t>(), Partials{}};
    if (can_fuse(gpu, pass.centres))
        queue_fused(gpu, pass);
    else
        queue_sliced(gpu, pass);
    const double *totals = add_records(gpu, pass.partials);

    /* The card summed about the rounded centres. Move the sums to the true ones. */
    const int64_t columns = resident.host.columns, pitch = 4 * resident.quads;
    const LloydRecord parts(k, pitch);
    double inertia = std::accumulate(totals + parts.inertias, totals + pass.partials.length, 0.0);
    for (int c = 0; c < k; c++) {
        const double count = totals[parts.counts + c];
        sums->counts[c] = count;
        for (int j = 0; j < columns; j++) {
            const double shift = rounding_shift<Real>(centres[c * columns + j]);
            const double deviation = totals[c * pitch + j];
            sums->deviations[c * columns + j] = deviation + count * shift;
            inertia += shift * (2 * deviation + count * shift);
        }
    }
    sums->inertia = std::max(inertia, 0.0);
    sums->changed = totals[parts.changed];
}

template <typename Real>
void assign(points *target, const double *centres, int k, int32_t *labels, double *distances)
{
    Points &resident = *static_cast<Points *>(target);
    Gpu &gpu = *resident.gpu;
    const int64_t count = resident.host.rows;
    Real *card_distances = gpu.outputs.reserve<Real>(count);
    const int32_t *card_labels = queue_labels(
        gpu, rows_of<Real>(resident), send_centres<Real>(resident, centres, k), card_distances);
    download_values(gpu, card_labels, count, labels);
    download_values(gpu, card_distances, count, distances);
}

template <typename Real> void enter(operations &table)
{
    table.lloyd_pass = guarded<lloyd_pass<Real>>;
    table.assign = guarded<assign<Real>>;
}

} // namespace

void enter_lloyd(Gpu &gpu)
{
    (gpu.precision == PRECISION_DOUBLE ? enter<double> : enter<float>)(gpu.table);
}
