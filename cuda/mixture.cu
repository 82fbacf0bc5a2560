/* Mixtures: the host's side of a pass. */
#include "em_kernel.cuh"
#include "transfer.cuh"

namespace
{

/* The most rows whose expectations wait on the card at once. */
constexpr int64_t EXPECTED_ROWS = 1 << 18;

/* The patch that holds entry (i, j) of a lower triangle, and the entry's place in it. */
int64_t patch_of(int i, int j)
{
    return patches_above(i / 4) + j / 4;
}

int place_in_patch(int i, int j)
{
    return 4 * (i % 4) + j % 4;
}

/* Offsets go to the card less the greatest, so that the data's scale costs no digits. */
double greatest_offset(const mixture_terms &terms)
{
    return *std::max_element(terms.offsets, terms.offsets + terms.count);
}

/* Lays a component out as struct Mixture describes, over zeros. */
template <typename Real>
void pack_component(const mixture_terms &terms, int64_t c, int pitch, Real *packed)
{
    const int d = terms.dimensions;
    const double *mean = terms.means + c * d;
    Real *bias = packed + pitch, *factor = packed + 2 * pitch;
    std::copy_n(mean, d, packed);
    for (int i = 0; i < d; i++) {
        if (terms.diagonal) {
            factor[i] = terms.factors[c * d + i];
            bias[i] = terms.factors[c * d + i] * rounding_shift<Real>(mean[i]);
            continue;
        }
        const double *row = terms.factors + (c * d + i) * d;
        double sum = 0;
        for (int j = 0; j <= i; j++) {
            factor[16 * patch_of(i, j) + place_in_patch(i, j)] = row[j];
            sum += row[j] * rounding_shift<Real>(mean[j]);
        }
        bias[i] = sum;
    }
}

template <typename Real> Mixture<Real> send_mixture(Gpu &gpu, const mixture_terms &terms, int quads)
{
    const int64_t k = terms.count;
    const int length = component_length(quads, terms.diagonal);
    const int64_t size = 4 * length * k + k;
    Real *packed = gpu.parameters.host.reserve<Real>(size);
    std::fill_n(packed, size, 0);
    const double greatest = greatest_offset(terms);
    for (int64_t c = 0; c < k; c++) {
        pack_component(terms, c, 4 * quads, packed + 4 * length * c);
        packed[size - k + c] = terms.offsets[c] - greatest;
    }

    const Real *sent = gpu.parameters.send<Real>(size, gpu.stream());
    Mixture<Real> mixture = {};
    mixture.components = {reinterpret_cast<const Quad<Real> *>(sent), k, length};
    mixture.offsets = sent + size - k;
    mixture.diagonal = terms.diagonal;
    mixture.slope = 0.5;
    if (terms.freedom > 0) {
        mixture.inverse_freedom = 1 / terms.freedom;
        mixture.slope = (terms.freedom + terms.dimensions) / 2;
        mixture.central_weight = (terms.freedom + terms.dimensions) / terms.freedom;
    }
    return mixture;
}

/* Shared memory is cut from the first-level cache. This asks for no more than the blocks need. */
template <typename Kernel> void spare_cache(const Gpu &gpu, Kernel kernel, int blocks)
{
    cudaFuncAttributes attributes;
    check(cudaFuncGetAttributes(&attributes, kernel));
    const int64_t bytes = attributes.sharedSizeBytes + gpu.properties.reservedSharedMemPerBlock;
    const int64_t percent =
        divide_up(100 * blocks * bytes, gpu.properties.sharedMemPerMultiprocessor);
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                               smaller(percent, 100)));
}

/* Runs the kernel over some of the rows, and returns the sum of its records. */
template <typename Real>
const double *run_pass(Points &resident, span rows, EmPass<Real> pass, int64_t record_length)
{
    Gpu &gpu = *resident.gpu;
    void (*const kernel)(EmPass<Real>) =
        resident.quads > MAX_HELD_QUADS
            ? &em_kernel<Real, 0>
            : for_width(resident.quads, [](auto width) { return &em_kernel<Real, width()>; });
    spare_cache(gpu, kernel, em_blocks<Real>(resident.quads > MAX_HELD_QUADS ? 0 : resident.quads));
    const int64_t cells = pass.mixture.components.count * EM_TILE<Real>;
    pass.rows = {rows_of<Real>(resident)[rows.first], rows.count, resident.quads};
    pass.partials = share_rows(gpu, rows.count, resident_blocks(gpu, kernel, EM_THREADS, 0),
                               record_length, cells * sizeof(Real));
    pass.distance_term = gpu.scratch.reserve<Real>(pass.partials.blocks * cells);
    gpu.launch(kernel, pass.partials.blocks, EM_THREADS, 0, pass);
    return add_records(gpu, pass.partials);
}

/* The card summed y = x - the rounded mean. With s the rounding's shift, x - mean is y + s. */
template <typename Real, bool DIAGONAL>
void unpack_moments(const mixture_terms &terms, int64_t c, const double *moments,
                    mixture_sums &sums)
{
    const int d = terms.dimensions;
    const auto *patches = reinterpret_cast<const Patch<double, DIAGONAL> *>(moments + MOMENTS_HEAD);
    const double *mean = terms.means + c * d;
    double *deviations = sums.deviations + c * d;
    sums.masses[c] = moments[0];
    sums.weights[c] = moments[1];

    for (int i = 0; i < d; i++) {
        const double shift = rounding_shift<Real>(mean[i]);
        const auto &on_diagonal = patches[DIAGONAL ? i / 4 : patch_of(i, i)];
        const double deviation = on_diagonal.at[i % 4];
        deviations[i] = deviation + sums.weights[c] * shift;
        if constexpr (DIAGONAL) {
            sums.scatters[c * d + i] =
                on_diagonal.at[4 + i % 4] + shift * (deviation + deviations[i]);
        } else {
            for (int j = 0; j <= i; j++)
                sums.scatters[(c * d + i) * d + j] = sums.scatters[(c * d + j) * d + i] =
                    patches[patch_of(i, j)].at[4 + place_in_patch(i, j)] + shift * deviations[j] +
                    deviation * rounding_shift<Real>(mean[j]);
        }
    }
}

template <typename Real>
void em_pass(points *target, span rows, const mixture_terms *terms, mixture_sums *sums)
{
    Points &resident = *static_cast<Points *>(target);
    EmPass<Real> pass = {};
    pass.mixture = send_mixture<Real>(*resident.gpu, *terms, resident.quads);
    const int64_t length = moments_length(resident.quads, terms->diagonal);
    const double *totals = run_pass(resident, rows, pass, RECORD_HEAD + terms->count * length);

    sums->log_likelihood = totals[0] + rows.count * greatest_offset(*terms);
    const auto unpack = terms->diagonal ? unpack_moments<Real, true> : unpack_moments<Real, false>;
    for (int c = 0; c < terms->count; c++)
        unpack(*terms, c, totals + RECORD_HEAD + c * length, *sums);
}

/* Copies k x batch.count values into their columns of a host array that is k x pitch. */
template <typename Real>
void download_batch(Gpu &gpu, const Real *card, int k, span batch, void *host, int64_t pitch)
{
    download(gpu, card, k, batch.count * sizeof(Real), [=](span components, void *pinned) {
        for (int64_t c = 0; c < components.count; c++)
            std::copy_n(static_cast<Real *>(pinned) + c * batch.count, batch.count,
                        static_cast<Real *>(host) + (components.first + c) * pitch + batch.first);
    });
}

template <typename Real>
void expect(points *target, span rows, const mixture_terms *terms, expectations *expected)
{
    Points &resident = *static_cast<Points *>(target);
    Gpu &gpu = *resident.gpu;
    const int k = terms->count, arrays = expected->weights ? 2 : 1;
    const int64_t affordable = larger(1, gpu.workspace_bytes() / (arrays * k * sizeof(Real)));
    const int64_t step = smaller(rows.count, smaller(EXPECTED_ROWS, affordable));
    EmPass<Real> pass = {};
    pass.mixture = send_mixture<Real>(gpu, *terms, resident.quads);
    pass.responsibilities = gpu.outputs.reserve<Real>(arrays * k * step);
    pass.weights = expected->weights ? pass.responsibilities + k * step : nullptr;

    expected->log_likelihood = rows.count * greatest_offset(*terms);
    for (int64_t done = 0; done < rows.count; done += step) {
        const span batch = {done, smaller(step, rows.count - done)};
        expected->log_likelihood +=
            *run_pass(resident, {rows.first + done, batch.count}, pass, RECORD_HEAD);
        download_batch(gpu, pass.responsibilities, k, batch, expected->responsibilities,
                       rows.count);
        if (pass.weights)
            download_batch(gpu, pass.weights, k, batch, expected->weights, rows.count);
    }
    gpu.wait(); /* for the mixture's copy, if there were no rows */
}

template <typename Real> void enter(operations &table)
{
    table.em_pass = guarded<em_pass<Real>>;
    table.expect = guarded<expect<Real>>;
}

} // namespace

void enter_mixture(Gpu &gpu)
{
    (gpu.precision == PRECISION_DOUBLE ? enter<double> : enter<float>)(gpu.table);
}
