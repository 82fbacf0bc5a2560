/* The table of probe_backend.h: a batch's memory, and what goes to the card and comes back. */
#include "card_pool.cuh"
#include "probe_batch.cuh"
#include "transfer.cuh"

#include <cstring>
#include <numeric>

#include "compute/probe/layout.c"

namespace
{

/* The rest of the capacity is for the driver's own needs, and for the mean waveforms. */
constexpr double USABLE_SHARE = 0.75;

/* ---- Laying out ---- */

struct Arena : CardPool {
    Gpu &gpu;

    /* Takes a copy of a host's array, and makes the pointer lead to it. */
    template <typename Value> void move_to_card(Value *&values, int64_t count)
    {
        auto *card = TAKE(this, std::remove_const_t<Value>, count);
        if (base && values)
            upload_to(gpu, values, count, card);
        values = card;
    }
};

void move_model(Arena &arena, probe_model &model)
{
    probe_preprocessing &preprocessing = model.preprocessing;
    template_bank &bank = model.bank;
    const int64_t channels = preprocessing.sites.count, width = preprocessing.sites.width;
    const int64_t knots = int64_t(bank.count) * bank.knots;
    arena.move_to_card(preprocessing.sites.positions, channels);
    arena.move_to_card(preprocessing.sites.neighbours, channels * width);
    arena.move_to_card(preprocessing.site_columns, channels);
    arena.move_to_card(preprocessing.noise, channels);
    arena.move_to_card(preprocessing.temporal, preprocessing.temporal_length);
    arena.move_to_card(preprocessing.spatial, channels * width);
    arena.move_to_card(model.detection.basis, BASIS_SIZE * model.detection.samples);
    arena.move_to_card(bank.positions, bank.count);
    arena.move_to_card(bank.sites, knots);
    arena.move_to_card(bank.footprints, knots * width * TEMPLATE_RANK);
}

void move_plan(Arena &arena, probe_plan &plan)
{
    const probe_model &model = *plan.model;
    const int64_t channels = model.preprocessing.sites.count, templates = model.bank.count;
    const int64_t phased = PHASES * model.detection.samples;
    arena.move_to_card(plan.filters.taps, channels * plan.filters.length);
    arena.move_to_card(plan.order, channels);
    arena.move_to_card(plan.set_starts, plan.set_count + 1);
    arena.move_to_card(plan.set_channels, channels);
    arena.move_to_card(plan.pooled_counts, channels);
    arena.move_to_card(plan.exclusive_counts, channels);
    arena.move_to_card(plan.pooling, channels * model.preprocessing.sites.width);
    arena.move_to_card(plan.shared_bases, BASIS_SIZE * phased);
    arena.move_to_card(plan.template_bases, templates * TEMPLATE_RANK * phased);
    arena.move_to_card(plan.costs, templates);
    arena.move_to_card(plan.slots, channels * channels);
}

/* Returns the plan on the card. */
const probe_plan *lay_out_tables(Arena &arena, GpuBatch &batch)
{
    batch.plan = *batch.pass->plan;
    batch.model = *batch.plan.model;
    batch.request = batch.pass->request ? *batch.pass->request : snippet_request{};
    move_model(arena, batch.model);
    move_plan(arena, batch.plan);
    arena.move_to_card(batch.request.template_shares, batch.model.bank.count);
    batch.plan.model = &batch.model;
    arena.move_to_card(batch.plan.model, 1);
    const probe_plan *plan = &batch.plan;
    arena.move_to_card(plan, 1);
    return plan;
}

int frames_read(const probe_plan &plan)
{
    return probe_frames_read(plan.model, &plan.filters);
}

int64_t spare_pitch(const probe_plan &plan)
{
    return round_up(frames_read(plan), WARP_SAMPLES);
}

GpuBlock lay_out_block(Arena &arena, const probe_plan &plan)
{
    const probe_preprocessing &preprocessing = plan.model->preprocessing;
    GpuBlock block = {};
    block_lay_out(&plan, &arena, &block);
    block.frames = TAKE(&arena, float, int64_t(frames_read(plan)) * preprocessing.columns);
    block.spare = TAKE(&arena, float, preprocessing.sites.count *spare_pitch(plan));
    return block;
}

void lay_out(GpuBatch &batch, int64_t bytes, int64_t block_bytes)
{
    Gpu &gpu = *batch.gpu;
    const probe_plan &plan = *batch.pass->plan;
    Arena arena = {CardPool(gpu.fill(gpu.scratch.reserve<char>(bytes), bytes)), gpu};
    const probe_plan *card_plan = lay_out_tables(arena, batch);
    for (int slot = 0; slot < batch.capacity; slot++) {
        GpuBlock &block = batch.blocks.emplace_back(lay_out_block(arena, plan));
        block.plan = card_plan;
        block.model = batch.plan.model;
        block.sites = &batch.plan.model->preprocessing.sites;
    }
    const GpuBlock &first = batch.blocks[0];
    const int64_t stride = block_bytes / sizeof(float);
    batch.filtered = {first.filtered.values - plan.margin, first.filtered.pitch, stride};
    batch.whitened = {first.whitened.values - plan.margin, first.whitened.pitch, stride};
    batch.spare = {first.spare, spare_pitch(plan), stride};
    batch.lists.resize(batch.capacity);
    batch.shifts.resize(size_t(batch.capacity) * plan.model->bank.count);
}

/* Growing takes a while, so this leaves room for the templates of later passes. Other programs may
 * hold much of the card, and a smaller batch gives the same results. */
void reserve_arena(GpuBatch &batch, int64_t table_bytes, int64_t block_bytes)
{
    constexpr double ROOM_TO_GROW = 1.1;
    Gpu &gpu = *batch.gpu;
    for (; batch.capacity > 1; batch.capacity /= 2)
        try {
            const int64_t needed = table_bytes + batch.capacity * block_bytes;
            if (needed > int64_t(gpu.scratch.bytes()))
                gpu.scratch.reserve<char>(fmin(ROOM_TO_GROW * needed, USABLE_SHARE * gpu.capacity));
            return;
        } catch (const Failure &failure) {
            if (failure.status != SIEVE_NO_MEMORY)
                throw;
        }
}

/* ---- Working ---- */

/* Two stages of the ring take turns, so that one is filled while the other is sent. */
void load_block(probe_batch *target, int slot, const block_input *input)
{
    GpuBatch &batch = *static_cast<GpuBatch *>(target);
    GpuBlock &block = batch.blocks[slot];
    const rows &frames = input->frames;
    const int64_t templates = batch.model.bank.count, bytes = frames.count * frames.row_stride;
    block.is_int16 = frames.dtype == DTYPE_INT16;
    block.rank = input->rank;
    if (batch.pass->matches)
        std::copy_n(input->shifts, templates, &batch.shifts[slot * templates]);
    Slot &stage = batch.gpu->ring[1 + slot % 2];
    const void *pinned = memcpy(stage.claim(bytes), frames.data, bytes);
    check(cudaEventSynchronize(batch.frames_read.get()));
    check(
        cudaMemcpyAsync(block.frames, pinned, bytes, cudaMemcpyHostToDevice, batch.loading.get()));
    check(cudaEventRecord(stage.released.get(), batch.loading.get()));
}

void start_batch(probe_batch *target, int count)
{
    GpuBatch &batch = *static_cast<GpuBatch *>(target);
    Gpu &gpu = *batch.gpu;
    check(cudaStreamSynchronize(batch.loading.get()));
    batch.count = count;
    batch.card_blocks = upload_values(gpu, batch.blocks.data(), count, gpu.labels);
    const float *shifts =
        upload_values(gpu, batch.shifts.data(), batch.shifts.size(), gpu.partials);
    queue_preprocessing(batch);
    if (batch.pass->matches)
        queue_matching(batch, shifts);
    if (batch.pass->request)
        queue_extraction(batch);
}

block_findings fetch_findings(Gpu &gpu, const GpuBlock &block, int width, GpuBatch::Lists &lists)
{
    const int64_t values = width * BASIS_SIZE;
    block_findings found = {};
    found.blanked = {block.blanked_count,
                     download_into(gpu, block.blanked, block.blanked_count, lists.blanked)};
    found.spike_count = block.spike_count;
    found.spikes = download_into(gpu, block.spikes, block.spike_count, lists.spikes);
    found.snippet_count = block.snippet_count;
    found.snippets = download_into(gpu, block.snippets, block.snippet_count, lists.snippets);
    download_into(gpu, block.coefficients, block.snippet_count * values, lists.coefficients);
    for (int i = 0; i < block.snippet_count; i++)
        lists.snippets[i].coefficients = &lists.coefficients[i * values];
    return found;
}

void finish_batch(probe_batch *target, int count, block_findings *findings)
{
    GpuBatch &batch = *static_cast<GpuBatch *>(target);
    Gpu &gpu = *batch.gpu;
    gpu.wait(); /* a copy that waited on the card would hold up those of other streams */
    std::vector<GpuBlock> finished;
    download_into(gpu, batch.card_blocks, count, finished);
    for (int slot = 0; slot < count; slot++)
        findings[slot] = fetch_findings(gpu, finished[slot], batch.model.preprocessing.sites.width,
                                        batch.lists[slot]);
}

/* ---- Mean waveforms ---- */

/* A thread has one value of one unit, and adds that unit's terms in their order. The traces begin
 * at the window of the block's first frame. */
__global__ void add_terms(const waveform_term *terms, const int32_t *starts, BatchTraces traces,
                          sites sites, int samples, float *sums)
{
    const int unit = blockIdx.x, value = blockIdx.y * blockDim.x + threadIdx.x;
    if (value >= sites.width * samples)
        return;
    float &sum = sums[int64_t(unit) * sites.width * samples + value];
    float own = sum;
#pragma unroll 4
    for (int i = starts[unit]; i < starts[unit + 1]; i++) {
        const int channel = sites_channels(&sites, terms[i].site)[value / samples];
        own +=
            terms[i].weight * traces.row(terms[i].slot, channel)[terms[i].frame + value % samples];
    }
    sum = own;
}

/* A counting sort, which keeps each unit's terms in order. Returns where each unit's begin. */
std::vector<int32_t> sort_by_unit(const waveform_term *terms, int64_t units,
                                  std::vector<waveform_term> &sorted)
{
    std::vector<int32_t> starts(units + 2);
    for (size_t i = 0; i < sorted.size(); i++)
        starts[terms[i].unit + 2]++;
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (size_t i = 0; i < sorted.size(); i++)
        sorted[starts[terms[i].unit + 1]++] = terms[i];
    return starts;
}

void add_waveforms(probe_batch *target, const waveform_term *terms, int64_t count,
                   const waveform_sums *sums)
{
    constexpr int THREADS = 256;
    const GpuBatch &batch = *static_cast<GpuBatch *>(target);
    Gpu &gpu = *batch.gpu;
    const sites &sites = batch.model.preprocessing.sites;
    const int samples = batch.model.detection.samples, values = sites.width * samples;
    std::vector<waveform_term> sorted(count);
    const std::vector<int32_t> starts = sort_by_unit(terms, sums->units, sorted);
    BatchTraces traces = batch.filtered;
    traces.values += batch.plan.margin - batch.model.detection.before;
    float *card_sums = upload_values(gpu, sums->values, sums->units * values, gpu.outputs);
    gpu.launch(add_terms, dim3(sums->units, divide_up(values, THREADS)), THREADS, 0,
               upload_values(gpu, sorted.data(), count, gpu.staged),
               upload_values(gpu, starts.data(), starts.size(), gpu.squares), traces, sites,
               samples, card_sums);
    download_values(gpu, card_sums, sums->units * values, sums->values);
}

/* ---- Opening ---- */

/* Loading a kernel, or freeing a buffer that must grow, waits for every stream on the card. So that
 * is done now, and not while the other streams are matching. */
void prepare_for_matching(const GpuBatch &batch)
{
    Gpu &gpu = *batch.gpu;
    load_matching_kernels();
    load_kernels(add_terms);
    gpu.labels.reserve<GpuBlock>(batch.capacity);
    gpu.partials.reserve<float>(int64_t(batch.capacity) * batch.model.bank.count);
    gpu.staged.reserve<waveform_term>(int64_t(batch.capacity) * batch.plan.capacity);
    gpu.ring[0].memory.reserve<char>(slot_rows(1));
}

void open_batch(device *target, const probe_pass *pass, int most, probe_batch **opened)
{
    auto batch = std::make_unique<GpuBatch>();
    Gpu &gpu = *static_cast<Gpu *>(target);
    batch->device = batch->gpu = &gpu;
    batch->pass = pass;
    batch->loading.reset(create_stream());
    batch->frames_read.reset(create_event());
    Arena tables = {CardPool(), gpu}, block = {CardPool(), gpu};
    lay_out_tables(tables, *batch);
    lay_out_block(block, *pass->plan);
    batch->capacity = smaller(most, (USABLE_SHARE * gpu.capacity - tables.used) / block.used);
    if (batch->capacity < 1)
        fail(true,
             "one block of this probe needs " +
                 std::to_string(int64_t((tables.used + block.used) / USABLE_SHARE / 1e6) + 1) +
                 " MB");
    reserve_arena(*batch, tables.used, block.used);
    if (pass->matches)
        prepare_for_matching(*batch);
    lay_out(*batch, tables.used + batch->capacity * block.used, block.used);
    gpu.wait(); /* for the memory to be cleared, before the other stream loads it */
    *opened = batch.release();
}

void close_batch(probe_batch *batch)
{
    delete static_cast<GpuBatch *>(batch);
}

} // namespace

void register_probe(Gpu &gpu)
{
    static const probe_operations operations = {guarded<open_batch>,   close_batch,
                                                guarded<load_block>,   guarded<start_batch>,
                                                guarded<finish_batch>, guarded<add_waveforms>};
    gpu.probe = &operations;
}
