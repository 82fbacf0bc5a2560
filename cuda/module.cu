/* The module's entry: opens the first visible card and fills the table of operations. */
#include "gpu.cuh"

namespace
{

constexpr int OLDEST_CAPABILITY = 75;

[[noreturn]] void refuse(const std::string &cause)
{
    throw Failure{SIEVE_DEVICE, "there is no usable card (" + cause +
                                    "); check the NVIDIA driver, or set compute.device = cpu"};
}

cudaDeviceProp find_card()
{
    cudaDeviceProp card;
    const cudaError_t status = cudaGetDeviceProperties(&card, 0);
    if (status != cudaSuccess)
        refuse(cudaGetErrorString(status));
    if (10 * card.major + card.minor < OLDEST_CAPABILITY)
        refuse(std::string(card.name) + " is below compute capability 7.5");
    return card;
}

void open_gpu(int version, precision working_precision, int threads, device **opened)
{
    if (version != OPERATIONS_VERSION)
        throw Failure{SIEVE_DEVICE, GPU_MODULE_FILE " is of another version; rebuild it"};

    auto gpu = std::make_unique<Gpu>();
    gpu->properties = find_card();
    gpu->operations = &gpu->table;
    gpu->precision = working_precision;
    gpu->threads = threads;
    gpu->is_gpu = true;
    snprintf(gpu->name, sizeof gpu->name, "%.127s", gpu->properties.name);

    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    gpu->own_stream.reset(stream);
    for (Slot &slot : gpu->ring) {
        cudaEvent_t event;
        check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
        slot.released.reset(event);
    }

    gpu->table.close = [](device *closed) { delete static_cast<Gpu *>(closed); };
    enter_reduction(*gpu);
    enter_residence(*gpu);
    enter_seeding(*gpu);
    enter_lloyd(*gpu);
    enter_mixture(*gpu);
    *opened = gpu.release();
}

} // namespace

extern "C" gpu_module_entry sieve_cuda_open;

bool sieve_cuda_open(int version, precision working_precision, int threads, device **opened,
                     sieve_error *error)
{
    return guarded<open_gpu>(version, working_precision, threads, opened, error);
}
