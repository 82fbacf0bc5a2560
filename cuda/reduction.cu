/* The passes of PCA, in double, through cuBLAS and cuSOLVER. Both are column-major, so to them a
 * block of rows Y is Y'. */
#include "transfer.cuh"

namespace
{

constexpr double ONE = 1, ZERO = 0;

/* cuSOLVER's QR costs much the same for any height up to about this size. */
constexpr int64_t STACK_BYTES = 128 << 20;

void check_blas(cublasStatus_t status)
{
    if (status != CUBLAS_STATUS_SUCCESS)
        fail(status == CUBLAS_STATUS_ALLOC_FAILED, cublasGetStatusString(status));
}

void check_solver(cusolverStatus_t status)
{
    if (status != CUSOLVER_STATUS_SUCCESS)
        fail(status == CUSOLVER_STATUS_ALLOC_FAILED, "cuSOLVER status " + std::to_string(status));
}

cublasHandle_t blas(Gpu &gpu)
{
    if (!gpu.blas) {
        cublasHandle_t handle;
        check_blas(cublasCreate(&handle));
        gpu.blas.reset(handle);
        check_blas(cublasSetStream(handle, gpu.stream()));
    }
    return gpu.blas.get();
}

cusolverDnHandle_t solver(Gpu &gpu)
{
    if (!gpu.solver) {
        cusolverDnHandle_t handle;
        check_solver(cusolverDnCreate(&handle));
        gpu.solver.reset(handle);
        check_solver(cusolverDnSetStream(handle, gpu.stream()));
    }
    return gpu.solver.get();
}

int64_t block_rows(const source *rows)
{
    return smaller(rows->rows, slot_rows(rows->columns * sizeof(double)));
}

/* Brings the centred rows to the card, and lets `use` queue its work on each block in turn. */
template <typename Use>
void for_each_block(Gpu &gpu, const source *rows, const double *centre, Use use)
{
    const size_t row_bytes = rows->columns * sizeof(double);
    double *block = gpu.scratch.reserve<double>(block_rows(rows) * rows->columns);
    const auto read = [&](span part, void *pinned) {
        const matrix piece = {pinned, part.count, rows->columns, PRECISION_DOUBLE};
        rows->read(rows, part.first, centre, &piece);
    };
    upload(gpu, rows->rows, row_bytes, read, [&](span part, void *pinned) {
        check(cudaMemcpyAsync(block, pinned, part.count * row_bytes, cudaMemcpyHostToDevice,
                              gpu.stream()));
        use(part, block);
    });
}

/* dgemm, because for so tall a block dsyrk is many times slower. */
void gram(device *target, const source *rows, const double *centre, double *sums, double *products)
{
    Gpu &gpu = *static_cast<Gpu *>(target);
    const int64_t columns = rows->columns, size = columns * columns;
    std::fill_n(gpu.parameters.host.reserve<double>(block_rows(rows)), block_rows(rows), 1.0);
    const double *ones = gpu.parameters.send<double>(block_rows(rows), gpu.stream());
    CardBuffer memory;
    double *totals = gpu.fill(memory.reserve<double>(size + columns), size + columns);

    for_each_block(gpu, rows, centre, [&](span part, const double *block) {
        check_blas(cublasDgemm(blas(gpu), CUBLAS_OP_N, CUBLAS_OP_T, columns, columns, part.count,
                               &ONE, block, columns, block, columns, &ONE, totals, columns));
        check_blas(cublasDgemv(blas(gpu), CUBLAS_OP_N, columns, part.count, &ONE, block, columns,
                               ones, 1, &ONE, totals + size, 1));
    });
    download_values(gpu, totals, size, products);
    download_values(gpu, totals + size, columns, sums);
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
    check_solver(
        cusolverDnDgeqrf_bufferSize(solver(gpu), filled, columns, stack, height, &work_size));
    double *work = gpu.partials.reserve<double>(int64_t{work_size} + columns);
    check_solver(cusolverDnDgeqrf(solver(gpu), filled, columns, stack, height, work + work_size,
                                  work, work_size, gpu.integers.card.reserve<int>(1)));
    gpu.launch(clear_below_diagonal, columns, 128, 0, stack, height);
}

/* Blocks are stacked under the R of all rows before them, which starts as zero. */
void householder(device *target, const source *rows, const double *centre, double *r)
{
    Gpu &gpu = *static_cast<Gpu *>(target);
    const int64_t columns = rows->columns;
    const int64_t room = larger(block_rows(rows), STACK_BYTES / sizeof(double) / columns);
    const int64_t height = columns + smaller(rows->rows, room);
    CardBuffer memory;
    double *stack = gpu.fill(memory.reserve<double>(height * columns), height * columns);

    int64_t filled = columns;
    for_each_block(gpu, rows, centre, [&](span part, const double *block) {
        if (filled + part.count > height) {
            factor_stack(gpu, stack, height, filled, columns);
            filled = columns;
        }
        check_blas(cublasDgeam(blas(gpu), CUBLAS_OP_T, CUBLAS_OP_N, part.count, columns, &ONE,
                               block, columns, &ZERO, stack + filled, height, stack + filled,
                               height));
        filled += part.count;
    });
    factor_stack(gpu, stack, height, filled, columns);

    double *row_major = gpu.outputs.reserve<double>(columns * columns);
    check_blas(cublasDgeam(blas(gpu), CUBLAS_OP_T, CUBLAS_OP_N, columns, columns, &ONE, stack,
                           height, &ZERO, row_major, columns, row_major, columns));
    download_values(gpu, row_major, columns * columns, r);
}

template <typename Real>
void project(device *target, const source *rows, const double *centre, const double *basis,
             const matrix *scores)
{
    Gpu &gpu = *static_cast<Gpu *>(target);
    const int64_t columns = rows->columns, dimensions = scores->columns;
    std::copy_n(basis, dimensions * columns,
                gpu.parameters.host.reserve<double>(dimensions * columns));
    const double *axes = gpu.parameters.send<double>(dimensions * columns, gpu.stream());
    CardBuffer memory;
    double *products = memory.reserve<double>(rows->rows * dimensions);

    for_each_block(gpu, rows, centre, [&](span part, const double *block) {
        check_blas(cublasDgemm(blas(gpu), CUBLAS_OP_T, CUBLAS_OP_N, dimensions, part.count, columns,
                               &ONE, axes, columns, block, columns, &ZERO,
                               products + part.first * dimensions, dimensions));
    });
    download_values(gpu, products, rows->rows * dimensions, static_cast<Real *>(scores->values));
}

} // namespace

void enter_reduction(Gpu &gpu)
{
    gpu.table.gram = guarded<gram>;
    gpu.table.householder = guarded<householder>;
    gpu.table.project =
        gpu.precision == PRECISION_DOUBLE ? guarded<project<double>> : guarded<project<float>>;
}
