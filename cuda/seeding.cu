/* Greedy k-means++. The host keeps the potential of each chunk of rows, so it can tell in which
 * chunk a draw lands; the card finds the row there, and tries all picks in one pass. */
#include <algorithm>
#include <numeric>

#include "partials.cuh"

namespace
{

constexpr int THREADS = 256;
constexpr int CHUNK = 1024;
constexpr int TRIALS_AT_ONCE = 4;

struct Landing {
    int64_t chunk;
    double remainder; /* of the draw, after the chunks before */
};

/* The first index at which the running sum exceeds `remainder`, which is left less the values
 * before it. If rounding leaves the sum short, it is the last positive value's. */
template <typename Value>
__host__ __device__ int64_t land(const Value *values, int64_t count, double &remainder)
{
    int64_t index = 0;
    double sum = 0, before = 0;
    for (int64_t i = 0; i < count && sum <= remainder; i++) {
        if (values[i] > 0) {
            index = i;
            before = sum;
            sum += values[i];
        }
    }
    remainder -= before;
    return index;
}

/* One warp for each draw. A lane sums a run of rows; the draw lands in a run, then on a row. */
template <typename Real>
__global__ void pick_rows(const Real *distances, const Landing *landings, int64_t *picks)
{
    constexpr int RUN = CHUNK / WARP;
    __shared__ double runs[WARP];
    Landing landing = landings[blockIdx.x];
    const Real *chunk = distances + landing.chunk * CHUNK;
    double sum = 0;
    for (int i = 0; i < RUN; i++)
        sum += chunk[threadIdx.x * RUN + i];
    runs[threadIdx.x] = sum;
    __syncthreads();

    if (threadIdx.x == 0) {
        const int64_t first = RUN * land(runs, WARP, landing.remainder);
        picks[blockIdx.x] =
            landing.chunk * CHUNK + first + land(chunk + first, RUN, landing.remainder);
    }
}

/* potentials[trial][chunk] is what the chunk's potential would be with that pick as a seed. */
template <typename Real>
__global__ void try_picks(Rows<Real> rows, const Real *distances, const int64_t *picks, int trials,
                          double *potentials)
{
    const int64_t first = int64_t{blockIdx.x} * CHUNK, end = min(first + CHUNK, rows.count);
    const int first_trial = blockIdx.y * TRIALS_AT_ONCE;
    const Quad<Real> *seeds[TRIALS_AT_ONCE];
#pragma unroll
    for (int i = 0; i < TRIALS_AT_ONCE; i++)
        seeds[i] = rows[picks[min(first_trial + i, trials - 1)]];

    double sums[TRIALS_AT_ONCE] = {};
    for (int64_t row = first + threadIdx.x; row < end; row += THREADS) {
        Real tried[TRIALS_AT_ONCE];
        squared_distances(rows[row], seeds, rows.quads, tried);
#pragma unroll
        for (int i = 0; i < TRIALS_AT_ONCE; i++)
            sums[i] += fmin(distances[row], tried[i]);
    }
#pragma unroll
    for (int i = 0; i < TRIALS_AT_ONCE; i++) {
        const double sum = block_sum(sums[i]);
        if (threadIdx.x == 0 && first_trial + i < trials)
            potentials[int64_t{first_trial + i} * gridDim.x + blockIdx.x] = sum;
    }
}

template <typename Real>
__global__ void add_seed(Rows<Real> rows, int64_t seed, bool is_only, Real *distances)
{
    const int64_t row = int64_t{blockIdx.x} * THREADS + threadIdx.x;
    if (row >= rows.count)
        return;
    const Real distance = squared_distance(rows[row], rows[seed], rows.quads);
    distances[row] = is_only ? distance : fmin(distances[row], distance);
}

template <typename Real> void queue_seed(GpuArray &array, int64_t seed, bool is_only)
{
    array.gpu->launch(add_seed<Real>, divide_up(array.host.rows, THREADS), THREADS, 0,
                      rows_of<Real>(array), seed, is_only, array.seed_distances.as<Real>());
}

/* Tries the picks, which are on the card, and keeps the potentials of the best. Returns its row. */
template <typename Real> int64_t best_pick(GpuArray &array, int trials, double *potential)
{
    Gpu &gpu = *array.gpu;
    const int64_t chunks = array.chunk_potentials.size();
    gpu.launch(try_picks<Real>, dim3(chunks, divide_up(trials, TRIALS_AT_ONCE)), THREADS, 0,
               rows_of<Real>(array), array.seed_distances.as<Real>(),
               gpu.integers.card.as<int64_t>(), trials,
               gpu.totals.card.reserve<double>(trials * chunks));
    const double *potentials = gpu.totals.fetch<double>(trials * chunks, gpu.stream());
    const int64_t *picks = gpu.integers.fetch<int64_t>(trials, gpu.stream());
    gpu.wait();

    int best = 0;
    for (int trial = 0; trial < trials; trial++) {
        const double *tried = potentials + trial * chunks;
        const double sum = std::accumulate(tried, tried + chunks, 0.0);
        if (trial == 0 || sum < *potential) {
            best = trial;
            *potential = sum;
        }
    }
    std::copy_n(potentials + best * chunks, chunks, array.chunk_potentials.begin());
    return picks[best];
}

template <typename Real> void seed_start(const device_array *target, int64_t row, double *potential)
{
    GpuArray &array = array_of(target);
    Gpu &gpu = *array.gpu;
    const int64_t chunks = divide_up(array.host.rows, CHUNK);
    array.chunk_potentials.resize(chunks);
    gpu.fill(array.seed_distances.reserve<Real>(chunks * CHUNK), chunks * CHUNK);
    queue_seed<Real>(array, row, true);

    *gpu.integers.host.reserve<int64_t>(1) = row;
    gpu.integers.send<int64_t>(1, gpu.stream());
    best_pick<Real>(array, 1, potential);
}

template <typename Real>
void seed_round(const device_array *target, const double *draws, int trials, int64_t *row,
                double *potential)
{
    GpuArray &array = array_of(target);
    Gpu &gpu = *array.gpu;
    const std::vector<double> &chunks = array.chunk_potentials;
    const double total = std::accumulate(chunks.begin(), chunks.end(), 0.0);
    Landing *landings = gpu.parameters.host.reserve<Landing>(trials);
    for (int trial = 0; trial < trials; trial++) {
        landings[trial].remainder = draws[trial] * total;
        landings[trial].chunk = land(chunks.data(), chunks.size(), landings[trial].remainder);
    }

    gpu.launch(pick_rows<Real>, trials, WARP, 0, array.seed_distances.as<Real>(),
               gpu.parameters.send<Landing>(trials, gpu.stream()),
               gpu.integers.card.reserve<int64_t>(trials));
    *row = best_pick<Real>(array, trials, potential);
    queue_seed<Real>(array, *row, false);
}

template <typename Real> void enter(cluster_operations &table)
{
    table.seed_start = guarded<seed_start<Real>>;
    table.seed_round = guarded<seed_round<Real>>;
}

} // namespace

void register_seeding(Gpu &gpu)
{
    (gpu.precision == PRECISION_DOUBLE ? enter<double> : enter<float>)(gpu.cluster_table);
}
