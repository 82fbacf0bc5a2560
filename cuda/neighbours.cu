/* Nearest neighbours: the host's side. The references pass through the card a chunk at a time. */
#include <cmath>

#include "neighbour_kernels.cuh"
#include "neighbours.cuh"
#include "transfer.cuh"

namespace
{

constexpr int64_t MOST_CHUNK_ROWS = 1 << 15;
constexpr int64_t MOST_SCORE_BYTES = 1 << 30;

/* In narrower rows, neighbours lie so close together that a rough product rules out too few. */
constexpr int FEWEST_PRODUCT_QUADS = 9;

/* TF32 keeps 11 bits of each factor. The rest is the rounding of the sums, on both sides. */
template <typename Real> Real product_error(int quads)
{
    return (sizeof(Real) == 4 ? 0x1p-9 : 0) + 8 * (4 * quads + 2) * EPSILON<Real>;
}

template <typename Real> void queue_products(Gpu &gpu, const Search<Real> &search)
{
    constexpr Real ONE = 1, ZERO = 0;
    constexpr cudaDataType TYPE = sizeof(Real) == 4 ? CUDA_R_32F : CUDA_R_64F;
    const int columns = 4 * search.queries.quads;
    /* cuBLAS's header overloads this name, so its type is spelt out. */
    using Product = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int,
                                       int, int, const void *, const void *, cudaDataType, int,
                                       const void *, cudaDataType, int, const void *, void *,
                                       cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);
    check(CUBLAS_AS(cublasGemmEx, Product)(
        gpu.blas(), CUBLAS_OP_T, CUBLAS_OP_N, search.references.count, search.queries.count,
        columns, &ONE, search.references.values, TYPE, columns, search.queries.values, TYPE,
        columns, &ZERO, search.scores, TYPE, search.pitch,
        sizeof(Real) == 4 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_64F,
        CUBLAS_GEMM_DEFAULT));
}

template <typename Real> void queue_distances(Gpu &gpu, const Search<Real> &search)
{
    const dim3 blocks(divide_up(search.queries.count, SEARCH_THREADS),
                      divide_up(search.references.count, REFERENCES_AT_ONCE));
    gpu.launch(search.order == 1 ? measure_pairs<Real, 1>
               : search.squared  ? measure_pairs<Real, 2>
                                 : measure_pairs<Real, 0>,
               blocks, SEARCH_THREADS, 0, search);
}

/* The queries are taken in batches whose scores fit in the workspace. */
template <typename Real> void queue_chunk(Gpu &gpu, Search<Real> whole)
{
    whole.pitch = round_up(whole.references.count, ROW_GRANULE);
    if (whole.squared && whole.queries.quads >= FEWEST_PRODUCT_QUADS) {
        whole.squares = gpu.squares.reserve<Real>(whole.pitch);
        whole.error = product_error<Real>(whole.queries.quads);
        gpu.launch(square_references<Real>, whole.references.count, WARP, 0, whole);
    }
    const int64_t room = smaller(gpu.workspace_bytes(), MOST_SCORE_BYTES) / sizeof(Real);
    const int64_t step = smaller(whole.queries.count, larger(1, room / whole.pitch));
    Search<Real> part = whole;
    part.scores = gpu.scratch.reserve<Real>(step * whole.pitch);
    for (int64_t first = 0; first < whole.queries.count; first += step) {
        part.queries = whole.queries.slice(first, step);
        part.indices = whole.indices + first * whole.count;
        part.distances = whole.distances + first * whole.count;
        (whole.squares ? queue_products<Real> : queue_distances<Real>)(gpu, part);
        gpu.launch(whole.squares ? keep_nearest<Real, true> : keep_nearest<Real, false>,
                   divide_up(part.queries.count, SEARCH_WARPS), SEARCH_THREADS,
                   SEARCH_WARPS * whole.count * (sizeof(Real) + sizeof(int32_t)), part);
    }
}

template <typename Real> void queue_search(Gpu &gpu, Search<Real> search, const matrix &references)
{
    const int quads = search.queries.quads;
    const int64_t affordable = larger(1, gpu.workspace_bytes() / (quads * sizeof(Quad<Real>)));
    const int64_t step = smaller(references.rows, smaller(MOST_CHUNK_ROWS, affordable));
    Quad<Real> *chunk = gpu.staged.reserve<Quad<Real>>(step * quads);
    for (int64_t first = 0; first < references.rows; first += step) {
        const matrix rows =
            matrix_slice(&references, first, smaller(step, references.rows - first));
        upload_padded(gpu, rows, chunk);
        search.references = {chunk, rows.rows, quads};
        search.first_index = first;
        queue_chunk(gpu, search);
    }
}

/* Whether squares of such values neither overflow nor vanish, as a sample of them tells. */
template <typename Real> bool has_ordinary_scale(const matrix &rows)
{
    const int64_t count = rows.rows * rows.columns, step = (count / 1000) | 1;
    double largest = 0;
    for (int64_t i = 0; i < count; i += step)
        largest = std::fmax(largest, std::fabs(static_cast<Real *>(rows.values)[i]));
    const double limit = std::cbrt(LARGEST<Real>);
    return largest == 0 || (largest > 1 / limit && largest < limit);
}

template <typename Real>
void download_distances(Gpu &gpu, const Search<Real> &search, double *distances)
{
    const auto drain = [&](span part, void *pinned) {
        const Real *values = static_cast<Real *>(pinned);
        for (int64_t i = 0; i < part.count; i++)
            distances[part.first + i] = search.squared ? std::sqrt(double(values[i])) : values[i];
    };
    download(gpu, search.distances, search.queries.count * search.count, sizeof(Real), drain);
}

template <typename Real>
void find_neighbours(const device_array *target, const matrix *references, double order,
                     neighbours *found)
{
    GpuArray &array = array_of(target);
    Gpu &gpu = *array.gpu;
    const int64_t step = larger(1, gpu.workspace_bytes() / (found->count * sizeof(Real)));
    const bool squared =
        order == 2 && has_ordinary_scale<Real>(*references) && has_ordinary_scale<Real>(array.host);
    for (int64_t first = 0; first < array.host.rows; first += step) {
        Search<Real> search = {};
        search.queries = rows_of<Real>(array).slice(first, step);
        search.order = order;
        search.squared = squared;
        search.count = found->count;
        const int64_t places = search.queries.count * found->count;
        search.indices = gpu.fill(gpu.partials.reserve<int32_t>(places), places);
        search.distances = gpu.fill(gpu.outputs.reserve<Real>(places), places, 0xff);
        queue_search(gpu, search, *references);
        download_values(gpu, search.indices, places, found->indices + first * found->count);
        download_distances(gpu, search, found->distances + first * found->count);
    }
}

} // namespace

template <typename Real>
void queue_nearest(Gpu &gpu, Rows<Real> rows, Rows<Real> centres, int32_t *labels, Real *distances)
{
    Search<Real> search = {};
    search.queries = rows;
    search.references = centres;
    search.order = 2;
    search.squared = true;
    search.count = 1;
    search.indices = labels;
    search.distances = gpu.fill(distances, rows.count, 0xff);
    queue_chunk(gpu, search);
}

template void queue_nearest(Gpu &, Rows<float>, Rows<float>, int32_t *, float *);
template void queue_nearest(Gpu &, Rows<double>, Rows<double>, int32_t *, double *);

void register_neighbours(Gpu &gpu)
{
    gpu.cluster_table.neighbours = gpu.precision == PRECISION_DOUBLE
                                       ? guarded<find_neighbours<double>>
                                       : guarded<find_neighbours<float>>;
}
