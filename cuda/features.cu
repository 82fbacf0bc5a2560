/* The passes of PCA: the Gram matrix and QR in double, and projection in the working precision. */
#include "centred_blocks.cuh"
#include "label_sums.cuh"
#include "transfer.cuh"

namespace
{

constexpr double ONE = 1, ZERO = 0;

/* cuSOLVER's QR costs much the same for any height up to about this size. */
constexpr int64_t STACK_BYTES = 128 << 20;
constexpr int64_t GRAM_BLOCK_BYTES = 1 << 30, PROJECTION_BLOCK_BYTES = 256 << 20;

/* A Gram matrix of fewer multiply-adds, and no more columns, does not repay loading cuBLAS. */
constexpr double SMALL_GRAM = 2e9;
constexpr int SMALL_GRAM_COLUMNS = 512;

/* The large one is dgemm, because for so tall a block dsyrk is many times slower. */
void gram(const centred_rows *input, double *sums, double *products)
{
    Gpu &gpu = *array_of(input->array).gpu;
    const int64_t count = input->array->rows, columns = input->array->columns,
                  size = columns * columns;
    CentredBlocks<double> blocks(*input, GRAM_BLOCK_BYTES);
    if (count == blocks.most_rows && columns <= SMALL_GRAM_COLUMNS &&
        double(count) * size < SMALL_GRAM) {
        const StoredRows centred = stored_rows(blocks.fill({0, count}), count, columns);
        const double *totals = sum_stored_rows(gpu, centred, nullptr, 1, nullptr, true);
        std::copy_n(totals, columns, sums);
        std::copy_n(totals + columns, size, products);
        return;
    }
    double *totals = gpu.fill(gpu.outputs.reserve<double>(size), size);
    blocks.for_each([&](span part) {
        const double *block = blocks.fill(part);
        check(CUBLAS(cublasDgemm)(gpu.blas(), CUBLAS_OP_N, CUBLAS_OP_T, columns, columns,
                                  part.count, &ONE, block, columns, block, columns, &ONE, totals,
                                  columns));
    });
    std::copy_n(add_records(gpu, blocks.sums), columns, sums);
    download_values(gpu, totals, size, products);
}

/* One block for each column. */
__global__ void clear_below_diagonal(double *stack, int64_t height)
{
    for (int row = blockIdx.x + 1 + threadIdx.x; row < gridDim.x; row += blockDim.x)
        stack[blockIdx.x * height + row] = 0;
}

/* Replaces the top of the stack by the R of its first `filled` rows. */
void factor_stack(Gpu &gpu, double *stack, int height, int filled, int columns)
{
    int work_size;
    check(CUSOLVER(cusolverDnDgeqrf_bufferSize)(gpu.libraries.solver(gpu.stream()), filled, columns,
                                                stack, height, &work_size));
    double *work = gpu.outputs.reserve<double>(int64_t{work_size} + columns);
    check(CUSOLVER(cusolverDnDgeqrf)(gpu.libraries.solver(gpu.stream()), filled, columns, stack,
                                     height, work + work_size, work, work_size,
                                     gpu.integers.card.reserve<int>(1)));
    gpu.launch(clear_below_diagonal, columns, 128, 0, stack, height);
}

/* Blocks are stacked under the R of all rows before them, which starts as zero. */
void householder(const centred_rows *input, double *r)
{
    Gpu &gpu = *array_of(input->array).gpu;
    const int64_t columns = input->array->columns;
    const int64_t bytes = smaller(STACK_BYTES, gpu.workspace_bytes());
    CentredBlocks<double> blocks(*input, bytes);
    const int64_t height =
        columns + smaller(input->array->rows, divide_up(bytes / sizeof(double), columns));
    DeviceBuffer memory;
    double *stack = gpu.fill(memory.reserve<double>(height * columns), height * columns);

    int64_t filled = columns;
    blocks.for_each([&](span part) {
        const double *block = blocks.fill(part);
        if (filled + part.count > height) {
            factor_stack(gpu, stack, height, filled, columns);
            filled = columns;
        }
        check(CUBLAS(cublasDgeam)(gpu.blas(), CUBLAS_OP_T, CUBLAS_OP_N, part.count, columns, &ONE,
                                  block, columns, &ZERO, stack + filled, height, stack + filled,
                                  height));
        filled += part.count;
    });
    factor_stack(gpu, stack, height, filled, columns);

    double *row_major = gpu.outputs.reserve<double>(columns * columns);
    check(CUBLAS(cublasDgeam)(gpu.blas(), CUBLAS_OP_T, CUBLAS_OP_N, columns, columns, &ONE, stack,
                              height, &ZERO, row_major, columns, row_major, columns));
    download_values(gpu, row_major, columns * columns, r);
}

/* A block of threads takes this many rows, one each, through this many axes, a slice of columns at
 * a time. */
constexpr int PROJECTED_ROWS = 128, PROJECTED_AXES = 24, SLICE = WARP;

template <typename Real>
__global__ void project_rows(const Real *centred, int64_t count, int columns, const Real *basis,
                             int dimensions, Real *scores, int pitch)
{
    __shared__ Real values[PROJECTED_ROWS][SLICE + 1];
    __shared__ __align__(16) Real axes[SLICE][PROJECTED_AXES];
    const int64_t first = int64_t{blockIdx.x} * PROJECTED_ROWS;
    const int first_axis = blockIdx.y * PROJECTED_AXES, lane = threadIdx.x % WARP;
    Real sums[PROJECTED_AXES] = {};
    for (int column = lane; column - lane < columns; column += SLICE) {
        for (int i = threadIdx.x / WARP; i < PROJECTED_ROWS; i += PROJECTED_ROWS / WARP) {
            values[i][lane] =
                first + i < count && column < columns ? centred[(first + i) * columns + column] : 0;
            if (i < PROJECTED_AXES)
                axes[lane][i] = first_axis + i < dimensions && column < columns
                                    ? basis[int64_t{first_axis + i} * columns + column]
                                    : 0;
        }
        __syncthreads();
        for (int j = 0; j < SLICE; j++) {
#pragma unroll
            for (int axis = 0; axis < PROJECTED_AXES; axis++)
                sums[axis] = fma(values[threadIdx.x][j], axes[j][axis], sums[axis]);
        }
        __syncthreads();
    }
#pragma unroll
    for (int axis = 0; axis < PROJECTED_AXES; axis++)
        if (first + threadIdx.x < count && first_axis + axis < dimensions)
            scores[(first + threadIdx.x) * pitch + first_axis + axis] = sums[axis];
}

template <typename Real>
void download_scores(Gpu &gpu, const Real *card, int pitch, span part, const matrix &scores)
{
    Real *host = static_cast<Real *>(scores.values) + part.first * scores.columns;
    if (pitch == scores.columns)
        return download_values(gpu, card, part.count * pitch, host);
    touch_pages(gpu, host, part.count * scores.columns * sizeof(Real));
    download(gpu, card, part.count, pitch * sizeof(Real), [&](span piece, void *pinned) {
        for (int64_t row = 0; row < piece.count; row++)
            std::copy_n(static_cast<Real *>(pinned) + row * pitch, scores.columns,
                        host + (piece.first + row) * scores.columns);
    });
}

template <typename Real>
void project(const centred_rows *input, const double *basis, const matrix *scores,
             device_array *kept)
{
    Gpu &gpu = *array_of(input->array).gpu;
    const int64_t columns = input->array->columns, dimensions = scores->columns;
    const int64_t size = basis ? dimensions * columns : 0;
    std::copy_n(basis, size, gpu.parameters.host.reserve<Real>(size));
    const Real *axes = gpu.parameters.send<Real>(size, gpu.stream());

    const rows host = rows_of_host(*scores);
    auto array = kept ? allocate_array(gpu, device_array_of(&gpu, nullptr, &host)) : nullptr;
    const int pitch = kept ? 4 * array->quads : dimensions;
    CentredBlocks<Real> blocks(*input, PROJECTION_BLOCK_BYTES);
    blocks.for_each([&](span part) {
        Real *to = kept ? array->values.as<Real>() + part.first * pitch
                        : gpu.outputs.reserve<Real>(part.count * pitch);
        if (basis)
            gpu.launch(
                project_rows<Real>,
                dim3(divide_up(part.count, PROJECTED_ROWS), divide_up(dimensions, PROJECTED_AXES)),
                PROJECTED_ROWS, 0, blocks.fill(part), part.count, columns, axes, dimensions, to,
                pitch);
        else
            blocks.fill(part, to, pitch);
        download_scores(gpu, to, pitch, part, *scores);
    });
    gpu.wait(); /* for the parameters' copies, if there were no rows */
    if (kept)
        *kept = device_array_of(&gpu, array.release(), &host);
}

} // namespace

void register_features(Gpu &gpu)
{
    gpu.feature_table.gram = guarded<gram>;
    gpu.feature_table.householder = guarded<householder>;
    gpu.feature_table.project =
        gpu.precision == PRECISION_DOUBLE ? guarded<project<double>> : guarded<project<float>>;
}
