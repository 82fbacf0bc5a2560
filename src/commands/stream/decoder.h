/* Decoding spikes from bytes that may arrive in pieces of any size. Each input format is one file
 * that defines a decoder. */
#pragma once

#include "commands/stream/batch.h"
#include "formats/text/line.h"

struct groups;

/* What a decoder works with. All of it outlives the decoder. */
struct decoding {
    const struct sieve_settings *settings;
    int channels, samples; /* of a spike, by the model or the settings; 0 if neither says */
    double sample_rate;    /* likewise */
    struct batch *batch;
    struct groups *groups;
    struct pool *pool;
    void *state; /* the decoder's own, in the pool */
};

struct decoder {
    /* Shapes the batch, and sets the state. */
    bool (*open)(struct decoding *decoding, sieve_error *error);
    /* Adds every spike that the bytes complete to the batch, and keeps the rest. */
    bool (*take)(struct decoding *decoding, struct text bytes, sieve_error *error);
    /* Handles an incomplete last record, at the end of the input. */
    bool (*end)(struct decoding *decoding, sieve_error *error);
    /* Frees what the state holds outside the pool. May be NULL. */
    void (*close)(struct decoding *decoding);
    /* Replaces `take` for a rig, and waits up to about `seconds` for its input. Otherwise NULL. */
    bool (*pull)(struct decoding *decoding, double seconds, sieve_error *error);
};

extern const struct decoder text_decoder, binary_decoder, raw_decoder, rig_decoder;

static inline int32_t group_of_number(double number)
{
    const bool in_range = number >= 0 && number < SIEVE_MOST_GROUPS;
    return in_range && number == (int32_t)number ? (int32_t)number : BAD_GROUP;
}
