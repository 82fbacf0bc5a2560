/* Records of one size: an int64 time in samples and an int32 group, where set, then the values. */
#include "base/observer.h"
#include "commands/stream/decoder.h"

#include <string.h>

struct records {
    size_t size;
    size_t held; /* the bytes so far of a record that is not complete yet */
    char *partial;
};

static bool open_records(struct decoding *decoding, sieve_error *error)
{
    const struct sieve_settings *settings = decoding->settings;
    if (settings->input.dtype == DTYPE_UNKNOWN || decoding->samples == 0)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "binary records have no header, so set input.dtype and, unless a model gives "
                    "them, input.channels and input.samples, as in -s input.dtype=int16 "
                    "-s input.channels=4 -s input.samples=32");
    const int columns = (int)larger(decoding->channels, 1) * decoding->samples;
    TRY(batch_shape(decoding->batch, settings->input.dtype, columns, error));
    const size_t size = (settings->stream.timestamps == TOGGLE_ON ? sizeof(int64_t) : 0) +
                        (settings->stream.groups == TOGGLE_ON ? sizeof(int32_t) : 0) +
                        decoding->batch->row_bytes;
    struct records *records = decoding->state = TAKE(decoding->pool, struct records, 1);
    if (records)
        *records = (struct records){size, 0, TAKE(decoding->pool, char, (int64_t)size)};
    return pool_check(decoding->pool, error);
}

static bool take_record(const struct decoding *decoding, const char *record, sieve_error *error)
{
    const struct stream_settings *settings = &decoding->settings->stream;
    sieve_answer *answer = batch_begin(decoding->batch);
    if (settings->timestamps == TOGGLE_ON) {
        memcpy(&answer->sample, record, sizeof answer->sample);
        record += sizeof answer->sample;
        if (decoding->sample_rate > 0)
            answer->seconds = (double)answer->sample / decoding->sample_rate;
    }
    if (settings->groups == TOGGLE_ON) {
        memcpy(&answer->group, record, sizeof answer->group);
        record += sizeof answer->group;
        answer->group = group_of_number(answer->group);
    }
    struct batch *batch = decoding->batch;
    const struct rows row = rows_packed(record, batch->dtype, 1, 1, batch->columns);
    TRY(decoding->settings->input.kind == KIND_FEATURES ||
        signedness_watch(&batch->signedness, &row, error));
    return batch_accept(batch, record, error);
}

static bool take_records(struct decoding *decoding, struct text bytes, sieve_error *error)
{
    struct records *records = decoding->state;
    while (!text_is_empty(bytes)) {
        const char *piece = bytes.start;
        const size_t size = smaller(bytes.end - piece, (int64_t)(records->size - records->held));
        bytes.start += size;
        if (size < records->size) {
            memcpy(records->partial + records->held, piece, size);
            records->held = (records->held + size) % records->size;
            piece = records->partial;
        }
        TRY(records->held > 0 || take_record(decoding, piece, error));
    }
    return true;
}

static bool end_records(struct decoding *decoding, sieve_error *error)
{
    (void)error;
    const struct records *records = decoding->state;
    if (records->held > 0)
        observer_note(decoding->batch->observer,
                      "the last record is cut short, at %zu of its %zu bytes, and has no answer; "
                      "if the input was whole, check input.dtype, the shape, stream.timestamps and "
                      "stream.groups",
                      records->held, records->size);
    return true;
}

const struct decoder binary_decoder = {open_records, take_records, end_records, NULL, NULL};
