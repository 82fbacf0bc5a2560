/* The first file is a stream's input: text, binary or raw, with any model.json. It is pushed whole
 * and then in pieces, and the answers must be the same. */
#include "harness.h"

#include <stdlib.h>
#include <zlib.h>

enum { PIECE = 37 };

static void add_to_checksum(void *context, const sieve_answers *answers)
{
    uLong *checksum = context;
    *checksum = crc32_z(*checksum, answers->bytes, answers->size);
}

static bool play(const struct bundle *bundle, int64_t piece, uLong *checksum, sieve_error *error)
{
    sieve_stream *stream = sieve_stream_open(bundle->settings, SIEVE_STREAM_RECORDED,
                                             add_to_checksum, checksum, &FUZZ_OBSERVER, error);
    TRY(stream);
    bool pushed = true;
    for (struct text rest = bundle->bytes; pushed && !text_is_empty(rest);) {
        const size_t size = smaller(piece, rest.end - rest.start);
        pushed = sieve_stream_push(stream, rest.start, size, error);
        rest.start += size;
    }
    return sieve_stream_close(stream, NULL, error) && pushed;
}

bool fuzz_target(struct bundle *bundle, sieve_error *error)
{
    bundle->settings->input.model = bundle_find(bundle, "model.json");
    bundle->settings->stream.replay = TOGGLE_ON;
    uLong whole = 0, pieces = 0;
    TRY(play(bundle, INT64_MAX, &whole, error));
    if (!play(bundle, PIECE, &pieces, error) || pieces != whole)
        abort();
    return true;
}
