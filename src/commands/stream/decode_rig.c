/* The frames of stream.source, which are fetched rather than pushed. The trace is opened with the
 * first of them, since only the rig knows its channels. */
#include "commands/stream/decoder.h"
#include "commands/stream/trace/trace.h"
#include "rigs/rig.h"

struct rig_input {
    struct rig rig;
    struct live_trace trace;
};

static int columns_of_models(const struct groups *groups)
{
    int columns = 0;
    for (int number = 0; number < groups->end; number++)
        if (groups->by_number[number])
            columns = online_detection(groups->by_number[number]->sorter.online)->columns;
    return columns;
}

static bool open_rig(struct decoding *decoding, sieve_error *error)
{
    const struct sieve_settings *settings = decoding->settings;
    struct rig_input *input = decoding->state = TAKE(decoding->pool, struct rig_input, 1);
    TRY(pool_check(decoding->pool, error));
    input->rig = (struct rig){&settings->stream, decoding->groups->observer,
                              .channels_expected = settings->input.channels != AUTOMATIC
                                                       ? settings->input.channels
                                                       : columns_of_models(decoding->groups)};
    return rig_open(&input->rig, error);
}

static bool open_trace(struct decoding *decoding, sieve_error *error)
{
    struct rig_input *input = decoding->state;
    const struct rig_layout *layout = &input->rig.layout;
    const int channels = decoding->settings->input.channels;
    if (channels != AUTOMATIC && channels != layout->channels)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "%s: has %d channels, but input.channels is %d; leave it out, and choose "
                    "channels with input.groups",
                    input->rig.name, layout->channels, channels);
    input->trace = (struct live_trace){decoding->groups,
                                       decoding->batch,
                                       {.name = input->rig.name,
                                        .channels = layout->channels,
                                        .sample_rate = layout->sample_rate,
                                        .dtype = layout->dtype,
                                        .microvolts = layout->microvolts},
                                       .contacts = layout->contacts};
    return live_trace_open(&input->trace, error);
}

static bool pull_rig(struct decoding *decoding, double seconds, sieve_error *error)
{
    struct rig_input *input = decoding->state;
    struct rig_block block;
    TRY(rig_read(&input->rig, seconds, &block, error));
    return block.count == 0 ||
           ((input->trace.state || open_trace(decoding, error)) &&
            (!block.jumps || live_trace_jump(&input->trace, block.first, error)) &&
            live_trace_push(&input->trace, block.frames, block.count, error));
}

static bool refuse_bytes(struct decoding *decoding, struct text bytes, sieve_error *error)
{
    (void)decoding;
    return text_is_empty(bytes) ||
           FAIL(error, SIEVE_BAD_SETTING,
                "a stream whose stream.source is a rig takes no bytes; call sieve_stream_pull");
}

static bool end_rig(struct decoding *decoding, sieve_error *error)
{
    struct rig_input *input = decoding->state;
    return !input->trace.state || live_trace_end(&input->trace, error);
}

static void free_rig(struct decoding *decoding)
{
    struct rig_input *input = decoding->state;
    if (!input)
        return;
    live_trace_free(&input->trace);
    rig_free(&input->rig);
}

const struct decoder rig_decoder = {open_rig, refuse_bytes, end_rig, free_rig, pull_rig};
