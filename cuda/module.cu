/* The module's entry: opens a card and fills the tables of operations. */
#include "card_pool.cuh"
#include "transfer.cuh"

namespace
{

constexpr int OLDEST_CAPABILITY = 75;

[[noreturn]] void refuse(const std::string &cause, const std::string &remedy)
{
    throw Failure{SIEVE_DEVICE, "there is no usable card (" + cause + "); " + remedy +
                                    ", or set compute.device = cpu"};
}

std::string version_text(int version)
{
    return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

/* The runtime reports a missing driver as one that is too old, but gives it the version 0. */
void count_cards(Gpu &gpu, gpu_status &status)
{
    const cudaError_t found = cudaGetDeviceCount(&gpu.visible_gpus);
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver == 0 || found == cudaErrorNoDevice || found == cudaErrorStubLibrary)
        status = GPU_ABSENT;
    if (found == cudaErrorInsufficientDriver && driver > 0)
        refuse("the NVIDIA driver is too old: it runs CUDA " + version_text(driver) +
                   ", and this program was built with CUDA " + version_text(CUDART_VERSION),
               "update the driver");
    if (found != cudaSuccess)
        refuse(cudaGetErrorString(found), "check the NVIDIA driver");
}

void find_card(Gpu &gpu)
{
    if (gpu.card >= gpu.visible_gpus)
        throw Failure{SIEVE_DEVICE, "there is no card " + std::to_string(gpu.card) +
                                        "; compute.gpus may name 0 to " +
                                        std::to_string(gpu.visible_gpus - 1)};
    check(cudaGetDeviceProperties(&gpu.properties, gpu.card));
    if (10 * gpu.properties.major + gpu.properties.minor < OLDEST_CAPABILITY)
        refuse(std::string(gpu.properties.name) + " is below compute capability 7.5",
               "use a newer card");
    select_card(&gpu);
}

/* A multiprocessor has 64 lanes of single precision up to compute capability 8.0, and then 128. */
void estimate_speeds(Gpu &gpu)
{
    constexpr double TYPICAL_CLOCK = 1.7e9;
    int ratio;
    check(cudaDeviceGetAttribute(&ratio, cudaDevAttrSingleToDoublePrecisionPerfRatio, gpu.card));
    const int lanes = 10 * gpu.properties.major + gpu.properties.minor > 80 ? 128 : 64;
    gpu.speeds[PRECISION_SINGLE] = TYPICAL_CLOCK * lanes * gpu.properties.multiProcessorCount;
    gpu.speeds[PRECISION_DOUBLE] = gpu.speeds[PRECISION_SINGLE] / ratio;
}

void close_gpu(device *closed)
{
    cudaSetDevice(static_cast<Gpu *>(closed)->card);
    delete static_cast<Gpu *>(closed);
}

void fill_tables(Gpu &gpu)
{
    static const memory_operations memory = {guarded<upload_array>, release_array, close_gpu};
    gpu.memory = &memory;
    gpu.features = &gpu.feature_table;
    gpu.cluster = &gpu.cluster_table;
    for (auto register_table :
         {register_features, register_label_sums, register_seeding, register_lloyd,
          register_mixture, register_classify, register_isolation, register_neighbours,
          register_probe, register_stretches})
        register_table(gpu);
}

device *open_gpu(int version, const gpu_request &request, gpu_status &status)
{
    if (version != BACKEND_VERSION)
        throw Failure{SIEVE_DEVICE, GPU_MODULE_FILE " is of another version; rebuild it"};
    auto gpu = std::make_unique<Gpu>();
    gpu->card = request.card;
    count_cards(*gpu, status);
    find_card(*gpu);
    estimate_speeds(*gpu);
    const int64_t installed = gpu->properties.totalGlobalMem;
    gpu->capacity =
        request.memory > 0 ? smaller(request.memory, installed) : installed / request.users;
    gpu->precision = request.precision;
    gpu->threads = request.threads;
    gpu->is_gpu = true;
    snprintf(gpu->name, sizeof gpu->name, "%.127s", gpu->properties.name);

    gpu->own_stream.reset(create_stream());
    gpu->prepared.reset(create_event());
    for (Slot &slot : gpu->ring)
        slot.released.reset(create_event());
    fill_tables(*gpu);
    return gpu.release();
}

} // namespace

extern "C" void *pool_take(struct pool *pool, int64_t count, size_t size)
{
    constexpr int64_t ALIGNMENT = 128;
    CardPool &card = *static_cast<CardPool *>(pool);
    const uintptr_t taken = card.base + card.used;
    card.used += round_up(count * size, ALIGNMENT);
    return reinterpret_cast<void *>(taken);
}

extern "C" gpu_module_entry sieve_cuda_open;

gpu_status sieve_cuda_open(int version, const gpu_request *request, device **opened,
                           sieve_error *error)
{
    gpu_status failure = GPU_UNUSABLE;
    return attempt(error, [&] { *opened = open_gpu(version, *request, failure); }) ? GPU_OPENED
                                                                                   : failure;
}
