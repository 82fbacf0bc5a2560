/* The passes of PCA, in double, through cuBLAS and cuSOLVER. */
#include "blas.cuh"
#include "centred_blocks.cuh"

namespace
{

constexpr double ONE = 1, ZERO = 0;

/* cuSOLVER's QR costs much the same for any height up to about this size. */
constexpr int64_t STACK_BYTES = 128 << 20;

constexpr int64_t BLOCK_BYTES = 1 << 30;

void check_solver(cusolverStatus_t status)
{
    if (status != CUSOLVER_STATUS_SUCCESS)
        fail(status == CUSOLVER_STATUS_ALLOC_FAILED, "cuSOLVER status " + std::to_string(status));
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

void hold(device *target, const source *rows)
{
    Gpu &gpu = *static_cast<Gpu *>(target);
    gpu.held_source = nullptr;
    gpu.held = {};
    if (!rows || rows->rows > gpu.memory / 2 / int64_t(stored_row_bytes(rows)))
        return;
    const size_t row_bytes = stored_row_bytes(rows);
    char *held = gpu.held.reserve<char>(rows->rows * row_bytes);
    upload_source(gpu, rows, {0, rows->rows}, [&](span part, void *pinned) {
        gpu.copy_in(held + part.first * row_bytes, pinned, part.count * row_bytes);
    });
    gpu.wait();
    gpu.held_source = rows;
}

/* dgemm, because for so tall a block dsyrk is many times slower. */
void gram(device *target, const source *rows, const double *centre, double *sums, double *products)
{
    Gpu &gpu = *static_cast<Gpu *>(target);
    const int64_t columns = rows->columns, size = columns * columns;
    double *totals = gpu.fill(gpu.outputs.reserve<double>(size), size);
    CentredBlocks blocks(gpu, rows, centre, BLOCK_BYTES);
    blocks.for_each({0, rows->rows}, [&](span part, const double *block) {
        check_blas(cublasDgemm(blas(gpu), CUBLAS_OP_N, CUBLAS_OP_T, columns, columns, part.count,
                               &ONE, block, columns, block, columns, &ONE, totals, columns));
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
    check_solver(
        cusolverDnDgeqrf_bufferSize(solver(gpu), filled, columns, stack, height, &work_size));
    double *work = gpu.outputs.reserve<double>(int64_t{work_size} + columns);
    check_solver(cusolverDnDgeqrf(solver(gpu), filled, columns, stack, height, work + work_size,
                                  work, work_size, gpu.integers.card.reserve<int>(1)));
    gpu.launch(clear_below_diagonal, columns, 128, 0, stack, height);
}

/* Blocks are stacked under the R of all rows before them, which starts as zero. */
void householder(device *target, const source *rows, const double *centre, double *r)
{
    Gpu &gpu = *static_cast<Gpu *>(target);
    const int64_t columns = rows->columns;
    const int64_t bytes = smaller(STACK_BYTES, gpu.workspace_bytes());
    CentredBlocks blocks(gpu, rows, centre, bytes);
    const int64_t height =
        columns + smaller(rows->rows, divide_up(bytes / sizeof(double), columns));
    DeviceBuffer memory;
    double *stack = gpu.fill(memory.reserve<double>(height * columns), height * columns);

    int64_t filled = columns;
    blocks.for_each({0, rows->rows}, [&](span part, const double *block) {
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
    CentredBlocks blocks(gpu, rows, centre, BLOCK_BYTES);

    const int64_t step = larger(1, gpu.workspace_bytes() / sizeof(double) / dimensions);
    for (int64_t first = 0; first < rows->rows; first += step) {
        const int64_t count = smaller(step, rows->rows - first);
        double *products = gpu.outputs.reserve<double>(count * dimensions);
        blocks.for_each({first, count}, [&](span part, const double *block) {
            check_blas(cublasDgemm(blas(gpu), CUBLAS_OP_T, CUBLAS_OP_N, dimensions, part.count,
                                   columns, &ONE, axes, columns, block, columns, &ZERO,
                                   products + part.first * dimensions, dimensions));
        });
        download_values(gpu, products, count * dimensions,
                        static_cast<Real *>(scores->values) + first * dimensions);
    }
    gpu.wait(); /* for the parameters' copies, if there were no rows */
}

} // namespace

void enter_reduction(Gpu &gpu)
{
    gpu.table.hold = guarded<hold>;
    gpu.table.gram = guarded<gram>;
    gpu.table.householder = guarded<householder>;
    gpu.table.project =
        gpu.precision == PRECISION_DOUBLE ? guarded<project<double>> : guarded<project<float>>;
}
