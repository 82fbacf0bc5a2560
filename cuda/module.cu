/* The module's entry: opens a card and fills the table of operations. */
#include "gpu.cuh"

namespace
{

constexpr int OLDEST_CAPABILITY = 75;

[[noreturn]] void refuse(const std::string &cause)
{
    throw Failure{SIEVE_DEVICE, "there is no usable card (" + cause +
                                    "); check the NVIDIA driver, or set compute.device = cpu"};
}

void find_card(Gpu &gpu)
{
    const cudaError_t status = cudaGetDeviceCount(&gpu.visible_gpus);
    if (status != cudaSuccess)
        refuse(cudaGetErrorString(status));
    if (gpu.card >= gpu.visible_gpus)
        throw Failure{SIEVE_DEVICE, "there is no card " + std::to_string(gpu.card) +
                                        "; compute.gpus may name 0 to " +
                                        std::to_string(gpu.visible_gpus - 1)};
    check(cudaGetDeviceProperties(&gpu.properties, gpu.card));
    if (10 * gpu.properties.major + gpu.properties.minor < OLDEST_CAPABILITY)
        refuse(std::string(gpu.properties.name) + " is below compute capability 7.5");
    select_card(&gpu);
}

void close_gpu(device *closed)
{
    cudaSetDevice(static_cast<Gpu *>(closed)->card);
    delete static_cast<Gpu *>(closed);
}

void open_gpu(int version, const gpu_request *request, device **opened)
{
    if (version != BACKEND_VERSION)
        throw Failure{SIEVE_DEVICE, GPU_MODULE_FILE " is of another version; rebuild it"};

    auto gpu = std::make_unique<Gpu>();
    gpu->card = request->card;
    find_card(*gpu);
    const int64_t installed = gpu->properties.totalGlobalMem;
    gpu->memory = request->memory > 0 ? smaller(request->memory, installed) : installed;
    gpu->operations = &gpu->table;
    gpu->precision = request->precision;
    gpu->threads = request->threads;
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

    gpu->table.close = close_gpu;
    enter_reduction(*gpu);
    enter_residence(*gpu);
    enter_seeding(*gpu);
    enter_lloyd(*gpu);
    enter_mixture(*gpu);
    enter_neighbours(*gpu);
    *opened = gpu.release();
}

} // namespace

extern "C" gpu_module_entry sieve_cuda_open;

bool sieve_cuda_open(int version, const gpu_request *request, device **opened, sieve_error *error)
{
    return attempt(error, [=] { open_gpu(version, request, opened); });
}
