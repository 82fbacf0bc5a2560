/* The fastest continuous channels of a .plx file, as one recording. Their blocks are listed first,
 * and frames are put together from them on demand. */
#include "formats/block_cache.h"
#include "formats/plexon/plx.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { NAME_SIZE = 32, CACHED_FRAMES = 8192 };

struct block_place {
    int64_t frame; /* its first */
    const char *values;
};

struct channel {
    const char *header;
    int64_t frames, block_count;
    struct block_place *blocks; /* and one more, for the end */
    struct plx_block last;
    int64_t segment; /* the next that it is expected to reach */
};

struct traces {
    struct mapped_file contents; /* a view */
    struct channel **columns;
    int count;
    int64_t frames;
};

static const struct block_place *find_place(const struct channel *channel, int64_t frame)
{
    int64_t low = 0;
    for (int64_t high = channel->block_count; high - low > 1;) {
        const int64_t middle = low + (high - low) / 2;
        if (channel->blocks[middle].frame <= frame)
            low = middle;
        else
            high = middle;
    }
    return &channel->blocks[low];
}

static bool decode(void *context, int64_t block, void *frames, sieve_error *error)
{
    (void)error;
    const struct traces *traces = context;
    const int64_t first = block * CACHED_FRAMES,
                  end = smaller(first + CACHED_FRAMES, traces->frames);
    const char *bytes = traces->contents.bytes, *lowest = bytes + traces->contents.size,
               *highest = bytes;
    for (int column = 0; column < traces->count; column++) {
        const struct block_place *place = find_place(traces->columns[column], first);
        lowest = place->values < lowest ? place->values : lowest;
        int16_t *value = (int16_t *)frames + column;
        for (int64_t frame = first; frame < end; frame++, value += traces->count) {
            place += frame == place[1].frame;
            memcpy(value, place->values + 2 * (frame - place->frame), sizeof *value);
        }
        highest = place->values > highest ? place->values : highest;
    }
    mapped_file_release(&traces->contents, lowest - bytes, highest - lowest);
    return true;
}

/* NULL for any other block. */
static struct channel *channel_of(struct channel *channels, const struct plx_block *block)
{
    const bool wanted = block->type == PLX_CONTINUOUS && block->waveforms > 0 && block->samples > 0;
    return wanted ? &channels[block->channel] : NULL;
}

/* As WB in WB01. A rig may save each electrode twice, as WB and, filtered, as SPKC. */
static bool is_same_source(const char *one, const char *other)
{
    int length = 0;
    while (length < NAME_SIZE && one[length] && !isdigit((unsigned char)one[length]))
        length++;
    return strncmp(one, other, length) == 0;
}

/* Takes the channels that have samples and are like the first of the fastest. */
static bool choose_channels(const struct read_request *request, const struct plx *plx,
                            struct channel *channels, struct traces *traces, sieve_error *error)
{
    const char *fastest = NULL;
    int others = 0;
    for (int pass = 0; pass < 2; pass++)
        for (int64_t i = 0; i < plx->continuous_channels; i++) {
            const char *header = plx->continuous_headers + i * PLX_OTHER_HEADER;
            struct channel *channel = &channels[(uint16_t)plx_int32(header, 32)];
            if (channel->block_count == 0 || channel->header)
                continue;
            if (pass == 0 && (!fastest || plx_int32(header, 36) > plx_int32(fastest, 36)))
                fastest = header;
            if (pass == 0 || !fastest)
                continue;
            const bool chosen = plx_int32(header, 36) == plx_int32(fastest, 36) &&
                                is_same_source(fastest, header) &&
                                traces->count < RECORDING_MOST_CHANNELS;
            others += !chosen;
            if (chosen) {
                channel->header = header;
                traces->columns[traces->count++] = channel;
            }
        }
    if (!fastest || plx_int32(fastest, 36) < LOWEST_SPIKE_RATE || plx_int32(fastest, 36) > 1e7)
        return FAIL(
            error, SIEVE_BAD_INPUT, "has no continuous channel of %d Hz or more%s",
            LOWEST_SPIKE_RATE,
            plx->has_waveforms
                ? "; to sort its waveforms, leave input.kind, input.groups and input.probe out"
                : ", and no waveforms; export it again from Plexon's software, with either");
    TRY(dataset_fix_rate(request->dataset, plx_int32(fastest, 36), error));
    if (others > 0)
        observer_note(request->observer,
                      "%s: its %d fastest channels of one source are read, and %d other continuous "
                      "channels are left out",
                      request->dataset->name, traces->count, others);
    return true;
}

static bool begins_segment(const struct dataset *dataset, const struct channel *channel,
                           const struct plx_block *block)
{
    const double late = segments_frames_between(dataset, channel->last.stamp, block->stamp) -
                        (double)channel->last.waveforms * channel->last.samples;
    return channel->frames == 0 || segments_is_gap(dataset, late);
}

/* The first channel to reach a pause lists it, and the others must have it in the same place. */
static bool follow_clock(struct dataset *dataset, struct channel *channel,
                         const struct plx_block *block, sieve_error *error)
{
    const struct segments *segments = &dataset->segments;
    const int64_t frame = channel->frames;
    const struct segment *next =
        channel->segment < segments->count ? &segments->list[channel->segment] : NULL;
    const bool begins = begins_segment(dataset, channel, block);
    channel->segment += begins;
    if (begins && !next)
        return segments_add(dataset, (struct segment){frame, frame, block->stamp, frame > 0, 0},
                            error);
    const bool in_step =
        begins ? next->frame == frame &&
                     !segments_is_gap(dataset,
                                      segments_frames_between(dataset, next->stamp, block->stamp))
               : !next || next->frame > frame;
    return in_step || FAIL(error, SIEVE_BAD_INPUT,
                           "continuous channel %d is out of step with the others at sample %" PRId64
                           "; export it again from Plexon's software",
                           block->channel, frame);
}

static bool list_blocks(const struct plx *plx, struct channel *channels, struct traces *traces,
                        struct dataset *dataset, sieve_error *error)
{
    for (int i = 0; i < traces->count; i++) {
        struct channel *channel = traces->columns[i];
        channel->blocks = TAKE(&dataset->pool, struct block_place, channel->block_count + 1);
        channel->block_count = 0;
    }
    TRY(pool_check(&dataset->pool, error));
    for (struct plx_block block = {.end = plx->start}; plx_next(plx, &block);) {
        struct channel *channel = channel_of(channels, &block);
        if (!channel || !channel->header)
            continue;
        TRY(follow_clock(dataset, channel, &block, error));
        channel->blocks[channel->block_count++] =
            (struct block_place){channel->frames, block.values};
        channel->frames += (int64_t)block.waveforms * block.samples;
        channel->blocks[channel->block_count].frame = channel->frames;
        channel->last = block;
    }
    return true;
}

static bool describe(const struct read_request *request, const struct plx *plx,
                     struct traces *traces, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    double *microvolts = TAKE(&dataset->pool, double, traces->count);
    TRY(pool_check(&dataset->pool, error));
    bool scaled = true;
    int64_t longest = 0;
    traces->frames = INT64_MAX;
    for (int i = 0; i < traces->count; i++) {
        traces->frames = smaller(traces->frames, traces->columns[i]->frames);
        longest = larger(longest, traces->columns[i]->frames);
        microvolts[i] = plx_continuous_gain(plx, traces->columns[i]->header);
        scaled &= gain_is_possible(microvolts[i]);
    }
    if (traces->frames < longest)
        observer_note(request->observer,
                      "%s: a channel ends %.3g s early, so all are sorted that far", dataset->name,
                      (double)(longest - traces->frames) / dataset->sample_rate);
    dataset->microvolts = scaled ? microvolts : NULL;
    dataset->continuous = true;
    dataset->rows = rows_packed(NULL, DTYPE_INT16, traces->frames, 1, traces->count);
    return block_cache_attach(
        dataset, (struct block_decoder){CACHED_FRAMES, .decode = decode, .context = traces}, error);
}

bool plx_read_recording(const struct read_request *request, const struct plx *plx,
                        sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    struct channel *channels = TAKE(&dataset->pool, struct channel, PLX_CHANNEL_NUMBERS);
    struct channel **columns = TAKE(&dataset->pool, struct channel *, RECORDING_MOST_CHANNELS);
    struct traces *traces = TAKE(&dataset->pool, struct traces, 1);
    TRY(pool_check(&dataset->pool, error));
    *traces = (struct traces){dataset->contents, .columns = columns};
    for (struct plx_block block = {.end = plx->start}; plx_next(plx, &block);) {
        struct channel *channel = channel_of(channels, &block);
        if (channel)
            channel->block_count++;
    }
    dataset->segments.tolerance = 1; /* the clock need not tick a whole number of times a sample */
    return choose_channels(request, plx, channels, traces, error) &&
           list_blocks(plx, channels, traces, dataset, error) &&
           describe(request, plx, traces, error);
}
