/* k-means: the host's side of a pass. */
#include <numeric>

#include "lloyd_kernels.cuh"
#include "transfer.cuh"

namespace
{

/* Beyond this, so few blocks fit on a multiprocessor that two kernels are quicker than one. */
constexpr size_t MOST_FUSED_BYTES = 56 << 10;

/* Gathering wants this many warps at work even if one label has all the rows, and enough rows for
 * each warp that its record is small beside them. */
constexpr int GATHERING_WARPS = 1024, GATHERED_ROWS = 32;

/* Lays the padded centres out as struct Screen describes. Returns the largest square. */
template <typename Real>
float pack_screen(Rows<Real> centres, int padded_count, Quad<float> *parts, Quad<float> *origins)
{
    constexpr float HOPELESS = -1e37f;
    const int64_t steps = screen_steps(centres.quads);
    std::fill_n(parts, padded_count * steps * TEAM, Quad<float>{});
    std::fill_n(origins, padded_count / 2, Quad<float>{{HOPELESS, HOPELESS, HOPELESS, HOPELESS}});
    double largest = 0;
    for (int c = 0; c < centres.count; c++) {
        Quad<float> *own = parts + c / TEAMS * steps * WARP + c % TEAMS * TEAM;
        double squares[4] = {};
        for (int q = 0; q < centres.quads; q++) {
            const Quad<Real> part = centres[c][q];
            std::copy_n(part.at, 4, own[q / TEAM * WARP + q % TEAM].at);
            for (int a = 0; a < 4; a++)
                squares[a] += double(part.at[a]) * part.at[a];
        }
        const double square = std::accumulate(squares, squares + 4, 0.0);
        origins[c / 2].at[c % 2] = origins[c / 2].at[2 + c % 2] = -square / 2;
        largest = std::max(largest, square);
    }
    return largest;
}

/* The centres and their screen travel together. */
template <typename Real> Centres<Real> send_centres(Points &resident, const double *centres, int k)
{
    Gpu &gpu = *resident.gpu;
    const int quads = resident.quads, padded_count = round_up(k, SCREEN_CHUNK);
    const int64_t columns = resident.host.columns, pitch = 4 * quads;
    const int64_t parts = k * pitch * sizeof(Real) / sizeof(Quad<float>);
    const int64_t origins = parts + int64_t{padded_count} * screen_steps(quads) * TEAM;
    const int64_t size = origins + padded_count / 2;

    Quad<float> *host = gpu.parameters.host.reserve<Quad<float>>(size);
    Real *padded = gpu.parameters.host.as<Real>();
    for (int c = 0; c < k; c++)
        std::fill_n(std::copy_n(centres + c * columns, columns, padded + c * pitch),
                    pitch - columns, 0);
    const float largest = pack_screen<Real>({gpu.parameters.host.as<Quad<Real>>(), k, quads},
                                            padded_count, host + parts, host + origins);
    const Quad<float> *card = gpu.parameters.send<Quad<float>>(size, gpu.stream());
    return {{gpu.parameters.card.as<Quad<Real>>(), k, quads},
            {card + parts, card + origins, k, largest}};
}

template <typename Real> size_t fused_shared_bytes(int64_t k, int quads)
{
    return (k + 1) *
           for_width(quads, [](auto width) { return sizeof(LabelRoom<Real, 4 * width()>); });
}

template <typename Real> bool can_fuse(Rows<Real> centres)
{
    return centres.quads <= MAX_HELD_QUADS &&
           fused_shared_bytes<Real>(centres.count, centres.quads) <= MOST_FUSED_BYTES;
}

template <typename Real> void queue_fused(Gpu &gpu, LloydPass<Real> &pass)
{
    const int k = pass.centres.rows.count, quads = pass.rows.quads;
    void (*const kernel)(LloydPass<Real>) =
        for_width(quads, [](auto width) { return &label_and_sum<Real, width()>; });
    const size_t shared_bytes = fused_shared_bytes<Real>(k, quads);
    const int blocks = resident_blocks(gpu, kernel, LLOYD_THREADS, shared_bytes);
    pass.partials = share_rows(gpu, pass.rows.count, blocks, LloydRecord(k, quads).length);
    gpu.launch(kernel, pass.partials.blocks, LLOYD_THREADS, shared_bytes, pass);
}

template <typename Real>
const int32_t *queue_labels(Gpu &gpu, Rows<Real> rows, Centres<Real> centres, Real *distances)
{
    const int steps = screen_steps(rows.quads);
    void (*const kernel)(Rows<Real>, Centres<Real>, int32_t *, Real *) =
        steps > MOST_HELD_STEPS ? &label_rows<Real, 0>
                                : for_width<MOST_HELD_STEPS>(
                                      steps, [](auto held) { return &label_rows<Real, held()>; });
    const int64_t blocks = larger(1, divide_up(rows.count, LLOYD_THREADS));
    int32_t *labels = gpu.scratch.reserve<int32_t>(blocks * LLOYD_THREADS);
    gpu.launch(kernel, blocks, LLOYD_THREADS, 0, rows, centres, labels, distances);
    return labels;
}

template <typename Real> void queue_gathered(Gpu &gpu, LloydPass<Real> &pass)
{
    const int32_t *labels = queue_labels<Real>(gpu, pass.rows, pass.centres, nullptr);
    const int64_t k = pass.centres.rows.count;
    const LloydRecord parts(k, pass.rows.quads);
    const int64_t shares =
        smaller(divide_up(GATHERING_WARPS, parts.slices), pass.rows.count / (GATHERED_ROWS * k));
    pass.partials = share_rows(gpu, pass.rows.count, shares, parts.length);
    const int blocks = divide_up(k * parts.slices, LLOYD_WARPS);
    gpu.launch(sum_labels<Real>, pass.partials.blocks * blocks, LLOYD_THREADS, 0, pass, labels,
               blocks);
}

template <typename Real>
void lloyd_pass(points *target, const double *centres, int k, lloyd_sums *sums)
{
    Points &resident = *static_cast<Points *>(target);
    Gpu &gpu = *resident.gpu;
    LloydPass<Real> pass = {rows_of<Real>(resident), send_centres<Real>(resident, centres, k),
                            resident.labels.as<int32_t>(), Partials{}};
    if (can_fuse(pass.centres.rows))
        queue_fused(gpu, pass);
    else
        queue_gathered(gpu, pass);
    const double *totals = add_records(gpu, pass.partials);

    /* The card summed about the rounded centres. Move the sums to the true ones. */
    const int64_t columns = resident.host.columns, pitch = 4 * resident.quads;
    const LloydRecord parts(k, resident.quads);
    double inertia = std::accumulate(totals + parts.inertias, totals + parts.length, 0.0);
    for (int c = 0; c < k; c++) {
        const double count = totals[parts.counts + c];
        sums->counts[c] = count;
#pragma omp simd reduction(+ : inertia)
        for (int j = 0; j < columns; j++) {
            const double shift = rounding_shift<Real>(centres[c * columns + j]);
            const double deviation = totals[c * pitch + j];
            sums->deviations[c * columns + j] = deviation + count * shift;
            inertia += shift * (2 * deviation + count * shift);
        }
    }
    sums->inertia = std::max(inertia, 0.0);
    sums->changed = std::accumulate(totals + parts.changes, totals + parts.inertias, 0.0);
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
