/* Mixtures: the host's side of a list of EM passes. */
#include "em_kernel.cuh"
#include "launch_queue.cuh"
#include "packed_mixture.cuh"
#include "transfer.cuh"

namespace
{

/* The most rows whose expectations wait on the card at once. */
constexpr int64_t EXPECTED_ROWS = 1 << 18;

/* A block's record costs about as much to clear and to add up as this many rows do. */
constexpr int64_t LEAST_BLOCK_ROWS = 256;

/* Packing and unpacking fewer sums than this is not worth waking the threads. */
constexpr int64_t THREADED_VALUES = 1 << 15;

template <typename Real> using EmKernel = void (*)(EmLaunch<Real>);

/* A pass that is ready to be launched, and the pinned memory that its totals go to. */
template <typename Real> struct PlannedPass {
    EmKernel<Real> kernel;
    EmPass<Real> pass;
    double *totals;
};

/* Shared memory is cut from the first-level cache. This asks for no more than the blocks need. */
template <typename Kernel> void prefer_l1_cache(const Gpu &gpu, Kernel kernel, int blocks)
{
    cudaFuncAttributes attributes;
    check(cudaFuncGetAttributes(&attributes, kernel));
    const int64_t bytes = attributes.sharedSizeBytes + gpu.properties.reservedSharedMemPerBlock;
    const int64_t percent =
        divide_up(100 * blocks * bytes, gpu.properties.sharedMemPerMultiprocessor);
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                               smaller(percent, 100)));
}

/* Chooses the kernel and the blocks, from the pass alone and never from the passes beside it. */
template <typename Real> class Planner
{
  public:
    explicit Planner(Gpu &gpu) : gpu(gpu)
    {
    }

    PlannedPass<Real> plan(const GpuArray &array, span part, int64_t k, int64_t record_length)
    {
        if (array.quads != quads) {
            quads = array.quads;
            kernel = for_any_width(quads, [](auto width) { return &em_kernel<Real, width()>; });
            prefer_l1_cache(gpu, kernel, em_blocks<Real>(quads > MAX_HELD_QUADS ? 0 : quads));
            most_blocks = resident_blocks(gpu, kernel, EM_THREADS, 0);
        }
        EmPass<Real> pass = {};
        pass.rows = {rows_of<Real>(array)[part.first], part.count, quads};
        pass.partials = plan_partials(gpu, part.count,
                                      smaller(most_blocks, divide_up(part.count, LEAST_BLOCK_ROWS)),
                                      record_length, k * EM_TILE<Real> * sizeof(Real));
        return {kernel, pass, nullptr};
    }

  private:
    Gpu &gpu;
    int quads = 0, most_blocks = 0;
    EmKernel<Real> kernel = nullptr;
};

/* Passes that have the same kernel share a launch. */
template <typename Real> void launch_passes(Gpu &gpu, std::vector<PlannedPass<Real>> &passes)
{
    std::stable_sort(passes.begin(), passes.end(),
                     [](auto &a, auto &b) { return a.pass.rows.quads < b.pass.rows.quads; });
    for (size_t first = 0, end = 0; first < passes.size(); first = end) {
        EmLaunch<Real> launch = {};
        RecordSums sums = {};
        int blocks = 0;
        for (; end < passes.size() && sums.count < MOST_PASSES &&
               passes[end].kernel == passes[first].kernel;
             end++) {
            launch.passes[sums.count] = passes[end].pass;
            sums.of[sums.count++] = {passes[end].pass.partials, passes[end].totals};
            blocks = std::max(blocks, passes[end].pass.partials.blocks);
        }
        gpu.launch(passes[first].kernel, dim3(blocks, sums.count), EM_THREADS, 0, launch);
        queue_record_sums(gpu, sums);
    }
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

template <typename Real> void unpack_job(em_job &job, const double *totals)
{
    const mixture_terms &terms = job.terms;
    const int64_t length = moments_length(divide_up(terms.dimensions, 4), terms.diagonal);
    const auto unpack = terms.diagonal ? unpack_moments<Real, true> : unpack_moments<Real, false>;
    job.sums.log_likelihood = totals[0] + job.span.count * greatest_offset(terms);
    for (int c = 0; c < terms.count; c++)
        unpack(terms, c, totals + RECORD_HEAD + c * length, job.sums);
}

/* How much of each buffer some passes need, which is also where the next pass's values begin. */
struct Extent {
    int64_t parameters, records, scratch, totals;
};

template <typename Real> Extent extended(Extent extent, const em_job &job, const Partials &partials)
{
    return {extent.parameters + packed_length(job.terms),
            extent.records + partials.blocks * partials.length,
            extent.scratch + int64_t{partials.blocks} * job.terms.count * EM_TILE<Real>,
            extent.totals + partials.length};
}

template <typename Work> void for_each_index(int count, int threads, Work work)
{
#pragma omp parallel for num_threads(threads)
    for (int i = 0; i < count; i++)
        work(i);
}

/* starts[i] is where job i's values begin, and the last entry is where they all end. */
template <typename Real>
void run_jobs(Gpu &gpu, em_job *jobs, std::vector<PlannedPass<Real>> &passes,
              const std::vector<Extent> &starts)
{
    const Extent all = starts.back();
    const int count = passes.size();
    const int threads = count > 1 && all.totals > THREADED_VALUES ? gpu.threads : 1;

    Real *packed = gpu.parameters.host.reserve<Real>(all.parameters);
    const Real *sent = gpu.parameters.card.reserve<Real>(all.parameters);
    double *records = gpu.fill(gpu.partials.reserve<double>(all.records), all.records);
    Real *scratch = gpu.scratch.reserve<Real>(all.scratch);
    double *totals = gpu.totals.host.reserve<double>(all.totals); /* the card can reach it */
    for_each_index(count, threads, [&](int i) {
        EmPass<Real> &pass = passes[i].pass;
        pass.mixture =
            pack_mixture(jobs[i].terms, packed + starts[i].parameters, sent + starts[i].parameters);
        pass.partials.records = records + starts[i].records;
        pass.distance_terms = scratch + starts[i].scratch;
        passes[i].totals = totals + starts[i].totals;
    });
    gpu.parameters.send<Real>(all.parameters, gpu.stream());
    LaunchQueue<PlannedPass<Real>>::of(gpu).run(gpu, passes, launch_passes<Real>);
    for_each_index(count, threads, [&](int i) { unpack_job<Real>(jobs[i], passes[i].totals); });
}

/* As many jobs run together as the workspace has room for. */
template <typename Real> void em_pass(em_job *jobs, int count)
{
    Gpu &gpu = *array_of(jobs->points).gpu;
    Planner<Real> planner(gpu);
    for (int first = 0, end = 0; first < count; first = end) {
        std::vector<PlannedPass<Real>> passes;
        std::vector<Extent> starts = {{}};
        for (; end < count; end++) {
            const em_job &job = jobs[end];
            const GpuArray &array = array_of(job.points);
            const int64_t k = job.terms.count;
            const auto planned =
                planner.plan(array, job.span, k,
                             RECORD_HEAD + k * moments_length(array.quads, job.terms.diagonal));
            const Extent next = extended<Real>(starts.back(), job, planned.pass.partials);
            if (end > first && int64_t(next.records * sizeof(double) +
                                       next.scratch * sizeof(Real)) > gpu.workspace_bytes())
                break;
            passes.push_back(planned);
            starts.push_back(next);
        }
        run_jobs(gpu, jobs + first, passes, starts);
    }
}

/* Runs the E-step alone over some of the rows, and returns their log-likelihood. */
template <typename Real>
double expect_batch(const GpuArray &array, span part, const Mixture<Real> &mixture,
                    EmLaunch<Real> launch)
{
    Gpu &gpu = *array.gpu;
    const int64_t k = mixture.components.count;
    const PlannedPass<Real> planned = Planner<Real>(gpu).plan(array, part, k, RECORD_HEAD);
    EmPass<Real> &pass = launch.passes[0] = planned.pass;
    pass.mixture = mixture;
    pass.partials = with_records(gpu, pass.partials);
    pass.distance_terms = gpu.scratch.reserve<Real>(pass.partials.blocks * k * EM_TILE<Real>);
    gpu.launch(planned.kernel, pass.partials.blocks, EM_THREADS, 0, launch);
    return *add_records(gpu, pass.partials);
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
void expect(const device_array *target, span rows, const mixture_terms *terms,
            expectations *expected)
{
    GpuArray &array = array_of(target);
    Gpu &gpu = *array.gpu;
    const int k = terms->count, arrays = expected->weights ? 2 : 1;
    const int64_t affordable = larger(1, gpu.workspace_bytes() / (arrays * k * sizeof(Real)));
    const int64_t step = smaller(rows.count, smaller(EXPECTED_ROWS, affordable));
    const Mixture<Real> mixture = send_mixture<Real>(gpu, *terms);
    EmLaunch<Real> launch = {};
    launch.responsibilities = gpu.outputs.reserve<Real>(arrays * k * step);
    launch.weights = expected->weights ? launch.responsibilities + k * step : nullptr;

    expected->log_likelihood = rows.count * greatest_offset(*terms);
    for (int64_t done = 0; done < rows.count; done += step) {
        const span batch = {done, smaller(step, rows.count - done)};
        expected->log_likelihood +=
            expect_batch(array, {rows.first + done, batch.count}, mixture, launch);
        download_batch(gpu, launch.responsibilities, k, batch, expected->responsibilities,
                       rows.count);
        if (launch.weights)
            download_batch(gpu, launch.weights, k, batch, expected->weights, rows.count);
    }
    gpu.wait(); /* for the mixture's copy, if there were no rows */
}

template <typename Real> void enter(cluster_operations &table)
{
    table.em_pass = guarded<em_pass<Real>>;
    table.expect = guarded<expect<Real>>;
}

} // namespace

void register_mixture(Gpu &gpu)
{
    (gpu.precision == PRECISION_DOUBLE ? enter<double> : enter<float>)(gpu.cluster_table);
}
