/* The table of pipeline/recording/stretch_operations.h: a batch's memory, and its launches. */
#include "card_pool.cuh"
#include "stretch_spikes.cuh"
#include "stretch_traces.cuh"
#include "transfer.cuh"

namespace
{

using namespace wires;

/* A group that has more spikes than this a second leaves its stretch to the CPU. */
constexpr double MOST_SPIKES_A_SECOND = 500;

/* Where everything lies on the card, with the host's copy of what is put there at the start. */
struct Layout {
    Plan plan;
    char *frames;
    traces raw;
    float *taps;
    double *expected;
    int units; /* of all the groups */
    std::vector<stretch_group_terms> groups;
    std::vector<mains_canceller> cancellers;
    std::vector<Search> searches;
    int64_t bytes;
};

int64_t frame_bytes(const stretch_terms &terms)
{
    return terms.columns * with_dtype(terms.dtype, [](auto value) { return sizeof value; });
}

/* The filter reads two quads beyond a block. */
int raw_samples(const stretch_terms &terms, int frames)
{
    return terms.history + int(round_up(frames, 4)) + 8;
}

void add_search(const stretch_group_terms &group, double *expected, Layout &layout, pool *card)
{
    const detection_parameters *detection = &group.detection;
    for (int family = 0; family < MAINS_FAMILIES; family++)
        layout.cancellers.push_back(family < detection_mains_count(detection)
                                        ? mains_canceller_take(detection, family, card)
                                        : mains_canceller{});
    Search &search = layout.searches.emplace_back();
    if (!group.wanted)
        return;
    search.residual = residual_take(detection, matcher_longest_wait(detection), card);
    search.detector = detector_take(&search.residual, card);
    search.matcher = matcher_take(&search.residual, card);
    matcher_keep_shares(&search.matcher, group.bank.units, card);
    search.room = match_room_take(&group.bank, card);
    search.scales = traces_take(card, detection->group.count, RESIDUAL_PIECE);
    search.records = pool_take(card, layout.plan.most_spikes, spike_record_bytes(detection));
    search.expected = expected;
}

Plan take_plan(const stretch_terms &terms, int slots, pool *card)
{
    const double rate = terms.groups->detection.sample_rate;
    const int channels = terms.channel_count, groups = terms.group_count;
    const int window = noise_tracker_window(rate);
    return {channels,
            groups,
            window,
            terms.filter.delay,
            terms.frames,
            terms.signs,
            noise_tracker_start(rate),
            int(MOST_SPIKES_A_SECOND * terms.longest / rate) + 1,
            TAKE(card, stretch_group_terms, groups),
            TAKE(card, trace_source, channels),
            TAKE(card, channel_signs, channels),
            TAKE(card, int32_t, channels),
            TAKE(card, stretch, slots),
            TAKE(card, int32_t, slots),
            traces_take(card, slots * channels, int(round_up(terms.longest, LANES_RUN))),
            traces_take(card, slots * channels, terms.longest / window + 1),
            TAKE(card, noise_tracker, slots * channels),
            TAKE(card, noise_tracker, slots * channels),
            TAKE(card, mains_canceller, slots * groups * MAINS_FAMILIES),
            TAKE(card, Search, slots * groups),
            TAKE(card, int32_t, slots * groups)};
}

Layout lay_out(const stretch_terms &terms, int slots, void *memory)
{
    CardPool card(memory);
    Layout layout = {take_plan(terms, slots, &card)};
    layout.frames = TAKE(&card, char, (terms.history + terms.block_frames) * frame_bytes(terms));
    layout.raw = traces_take(&card, terms.channel_count, raw_samples(terms, terms.block_frames));
    layout.taps = TAKE(&card, float, terms.history + 4);
    layout.groups.assign(terms.groups, terms.groups + terms.group_count);
    for (stretch_group_terms &group : layout.groups) {
        group.bank.values = TAKE(&card, float, group.bank.at.end);
        layout.units += group.bank.units;
    }
    double *expected = layout.expected = TAKE(&card, double, slots *layout.units);
    for (int slot = 0; slot < slots; slot++)
        for (const stretch_group_terms &group : layout.groups) {
            add_search(group, expected, layout, &card);
            expected += group.bank.units;
        }
    layout.bytes = card.used;
    return layout;
}

int64_t batch_bytes(const stretch_terms *terms, int slots) noexcept
{
    int64_t bytes = INT64_MAX;
    sieve_error ignored;
    attempt(&ignored, [&] { bytes = lay_out(*terms, slots, nullptr).bytes; });
    return bytes;
}

struct Batch : stretch_batch {
    const stretch_terms *terms;
    DeviceBuffer memory;
    Layout layout;

    /* Of the last scan. */
    std::vector<int32_t> faulty, spikes;
    std::vector<noise_tracker> at_first, at_end;
    std::vector<double> expected;

    Gpu &gpu() const
    {
        return *static_cast<Gpu *>(device);
    }

    template <typename Value> void put(Value *card, const Value *host, int64_t count) const
    {
        upload_to(gpu(), host, count, card);
    }
};

void put_terms(const Batch &batch)
{
    const stretch_terms &terms = *batch.terms;
    const Layout &layout = batch.layout;
    const Plan &plan = layout.plan;
    std::vector<int32_t> group_of;
    for (int i = 0; i < terms.group_count; i++) {
        const match_bank &bank = terms.groups[i].bank;
        group_of.insert(group_of.end(), terms.groups[i].detection.group.count, i);
        batch.put(layout.groups[i].bank.values, bank.values, bank.at.end);
    }
    batch.put(plan.group, layout.groups.data(), plan.groups);
    batch.put(plan.sources, terms.sources, plan.channels);
    batch.put(plan.channel_signs, terms.channel_signs, plan.channels);
    batch.put(plan.group_of, group_of.data(), plan.channels);
    batch.put(plan.cancellers, layout.cancellers.data(), layout.cancellers.size());
    batch.put(plan.searches, layout.searches.data(), layout.searches.size());
    batch.put(layout.taps + terms.history + 1 - terms.filter.length, terms.filter.taps,
              terms.filter.length);
}

void open_batch(device *target, const stretch_terms *terms, int slots, stretch_batch **opened)
{
    auto batch = std::make_unique<Batch>();
    batch->device = target;
    batch->terms = terms;
    const int64_t bytes = lay_out(*terms, slots, nullptr).bytes;
    batch->layout =
        lay_out(*terms, slots, batch->gpu().fill(batch->memory.reserve<char>(bytes), bytes));
    put_terms(*batch);
    *opened = batch.release();
}

void close_batch(stretch_batch *batch)
{
    cudaSetDevice(static_cast<Gpu *>(batch->device)->card);
    delete static_cast<Batch *>(batch);
}

unsigned blocks_for(int64_t threads, int block = SAMPLE_THREADS)
{
    return unsigned(divide_up(threads, block));
}

void load_block(stretch_batch *target, const stretch_block *given)
{
    constexpr int CONVERTED_CHANNELS = SAMPLE_THREADS / LANES_RUN;
    const Batch &batch = *static_cast<Batch *>(target);
    const stretch_terms &terms = *batch.terms;
    const Layout &layout = batch.layout;
    const Gpu &gpu = batch.gpu();
    const unsigned channels = terms.channel_count;
    stretch_block block = *given;
    batch.put(layout.frames, static_cast<const char *>(block.frames),
              block.held.count * frame_bytes(terms));
    block.frames = layout.frames;
    const traces raw = traces_of_samples(&layout.raw, 0, raw_samples(terms, block.count));
    gpu.launch(with_dtype(terms.dtype, [](auto value) { return convert_frames<decltype(value)>; }),
               {blocks_for(raw.samples, LANES_RUN), blocks_for(channels, CONVERTED_CHANNELS)},
               {LANES_RUN, CONVERTED_CHANNELS}, 0, layout.plan, block, terms.columns, terms.history,
               raw);
    gpu.launch(find_input_faults, {blocks_for(block.count), channels}, SAMPLE_THREADS, 0,
               layout.plan, block, terms.history, raw);
    const int64_t first_quad = (terms.history + 1 - terms.filter.length) / 4;
    gpu.launch(filter_block, {blocks_for(block.count, 4 * SAMPLE_THREADS), channels},
               SAMPLE_THREADS, 0, layout.plan, block, layout.taps,
               span{first_quad, terms.history / 4 + 1 - first_quad}, raw);
}

void launch_scan(const Batch &batch, unsigned slots)
{
    const stretch_terms &terms = *batch.terms;
    const Plan &plan = batch.layout.plan;
    const Gpu &gpu = batch.gpu();
    const dim3 samples(blocks_for(terms.longest), slots), pairs(plan.groups, slots);
    if (terms.groups->detection.filter.reference == REFERENCE_MEDIAN)
        gpu.launch(subtract_median, samples, SAMPLE_THREADS, 0, plan);
    gpu.launch(cancel_mains, pairs, LANES_RUN, 0, plan);
    gpu.launch(measure_windows, {blocks_for(plan.levels.samples), unsigned(plan.channels), slots},
               SAMPLE_THREADS, 0, plan);
    gpu.launch(track_noise, {blocks_for(plan.channels, LANES_RUN), slots}, LANES_RUN, 0, plan);
    if (plan.signs.artefacts)
        gpu.launch(find_artefacts, samples, SAMPLE_THREADS, 0, plan);
    gpu.fill(plan.spikes, slots * plan.groups);
    gpu.launch(find_spikes, pairs, LANES_RUN, 0, plan);
}

void scan_batch(stretch_batch *target, const stretch *stretches, int count,
                stretch_outcome *outcomes)
{
    Batch &batch = *static_cast<Batch *>(target);
    const Plan &plan = batch.layout.plan;
    batch.put(plan.stretches, stretches, count);
    launch_scan(batch, count);
    download_into(batch.gpu(), plan.faulty, count, batch.faulty);
    batch.gpu().fill(plan.faulty, count);
    download_into(batch.gpu(), plan.spikes, count * plan.groups, batch.spikes);
    download_into(batch.gpu(), plan.at_first, count * plan.channels, batch.at_first);
    download_into(batch.gpu(), plan.at_end, count * plan.channels, batch.at_end);
    download_into(batch.gpu(), batch.layout.expected, count * batch.layout.units, batch.expected);
    for (int slot = 0; slot < count; slot++) {
        const int32_t *spikes = &batch.spikes[slot * plan.groups];
        const bool full = *std::max_element(spikes, spikes + plan.groups) > plan.most_spikes;
        outcomes[slot] = {batch.faulty[slot] || full, &batch.at_first[slot * plan.channels],
                          &batch.at_end[slot * plan.channels], spikes,
                          batch.expected.data() + slot * batch.layout.units};
    }
}

void take_records(stretch_batch *target, int slot, int group, void *records)
{
    const Batch &batch = *static_cast<Batch *>(target);
    const int pair = slot * batch.terms->group_count + group;
    download_values(batch.gpu(), static_cast<const char *>(batch.layout.searches[pair].records),
                    batch.spikes[pair] * spike_record_bytes(&batch.terms->groups[group].detection),
                    static_cast<char *>(records));
}

} // namespace

void register_stretches(Gpu &gpu)
{
    static const stretch_operations table = {batch_bytes,         guarded<open_batch>,
                                             close_batch,         guarded<load_block>,
                                             guarded<scan_batch>, guarded<take_records>};
    gpu.stretches = &table;
}
