/* Live sorting: bytes -> decoder -> batch -> each group's sorter -> answers. */
#include "base/observer.h"
#include "commands/stream/decoder.h"
#include "commands/stream/writer.h"
#include "compute/blas_hold.h"
#include "input/reader.h"

#include <stdlib.h>

_Static_assert(sizeof(sieve_answer) == 40, "an answer is its own binary record, with no padding");

struct sieve_stream {
    struct sieve_settings settings; /* a view */
    sieve_receiver *receive;
    void *context;
    const struct decoder *decoder;
    struct decoding decoding;
    struct batch batch;
    struct groups groups;
    struct stream_writer writer; /* if there is an output.dir */
    int64_t first_index;
    bool failed;
    struct blas_hold blas;
    struct pool pool;
};

/* Answers are logged before they are sent, so the log has every answer that anyone has seen. */
static bool answer_batch(void *context, sieve_error *error)
{
    sieve_stream *stream = context;
    const struct batch *batch = &stream->batch;
    TRY(batch->sorted || groups_sort(&stream->groups, batch, error));
    const bool logs = stream->settings.output.dir;
    const bool text = stream->settings.stream.output == RECORDS_TEXT;
    const size_t size = text || logs ? batch_print(batch) : 0;
    const bool logged =
        !logs || stream_directory_log(&stream->writer.folder, batch->lines, size, error);
    const sieve_answers answers = {batch->answers, batch->count,
                                   text ? (const void *)batch->lines : batch->answers,
                                   text ? size : sizeof *batch->answers * batch->count};
    stream->receive(stream->context, &answers);
    return logged;
}

static bool resolve_stream(sieve_stream *stream, sieve_error *error)
{
    static const struct decoder *const decoders[] = {[FORMAT_TEXT] = &text_decoder,
                                                     [FORMAT_BINARY] = &binary_decoder,
                                                     [FORMAT_RAW] = &raw_decoder};
    struct input_settings *input = &stream->settings.input;
    const bool of_rig = stream->settings.stream.source != SOURCE_STDIN;
    if (of_rig)
        input->format = FORMAT_RAW;
    else if (stream->settings.stream.address)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "stream.address is set, but stream.source is not; set it to open_ephys, intan "
                    "or spikeglx");
    if (input->format == FORMAT_AUTO &&
        (settings_give_groups(input) || input->kind == KIND_RECORDING ||
         groups_given_for_trace(input->model)))
        input->format = FORMAT_RAW;
    if (input->format == FORMAT_AUTO)
        input->format = input->dtype == DTYPE_UNKNOWN ? FORMAT_TEXT : FORMAT_BINARY;
    stream->decoder = (int)input->format < LENGTH(decoders) ? decoders[input->format] : NULL;
    if (of_rig)
        stream->decoder = &rig_decoder;
    if (!stream->decoder)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "a stream cannot be in this input.format; use text, binary or raw");
    if (input->path || input->times)
        observer_note(stream->groups.observer,
                      "input.path and input.times cannot be used with a stream");
    input->path = input->times = NULL;
    return table_read(&stream->settings.cluster.centers, &stream->pool, error);
}

static bool start(sieve_stream *stream, bool replace, sieve_error *error)
{
    struct groups *groups = &stream->groups;
    const bool logs = stream->settings.output.dir;
    TRY(resolve_stream(stream, error));
    TRY(!logs || stream_writer_claim(&stream->writer, groups, replace, error));
    if (stream->writer.resuming)
        stream->settings.input.model = stream->settings.output.dir;
    TRY(groups_read_given(groups, stream->writer.resuming, error));
    stream->decoding = (struct decoding){.settings = &stream->settings,
                                         .channels = groups->channels,
                                         .samples = groups->samples,
                                         .sample_rate = groups->sample_rate,
                                         .batch = &stream->batch,
                                         .groups = groups,
                                         .pool = &stream->pool};
    TRY(stream->decoder->open(&stream->decoding, error));
    TRY(!logs || stream_writer_start(&stream->writer, &stream->batch, error));
    stream->first_index = stream->batch.next_index;
    return true;
}

static void release(sieve_stream *stream)
{
    stream_writer_free(&stream->writer);
    if (stream->decoder && stream->decoder->close)
        stream->decoder->close(&stream->decoding);
    groups_free(&stream->groups);
    batch_free(&stream->batch);
    blas_hold_free(&stream->blas);
    pool_free(&stream->pool);
    free(stream);
}

sieve_stream *sieve_stream_open(const sieve_settings *settings, unsigned flags,
                                sieve_receiver *receive, void *context,
                                const sieve_observer *observer, sieve_error *error)
{
    sieve_stream *stream = calloc(1, sizeof *stream);
    if (!stream) {
        error_set(error, SIEVE_NO_MEMORY, "out of memory");
        return NULL;
    }
    stream->blas = blas_hold_enter();
    stream->settings = *settings;
    stream->groups.recorded =
        flags & SIEVE_STREAM_RECORDED && settings->stream.source == SOURCE_STDIN;
    stream->receive = receive;
    stream->context = context;
    stream->batch = (struct batch){.answer = answer_batch, .context = stream, .observer = observer};
    stream->groups.settings = &stream->settings;
    stream->groups.observer = observer;
    if (start(stream, flags & SIEVE_STREAM_REPLACE, error))
        return stream;
    release(stream);
    return NULL;
}

static bool check_alive(const sieve_stream *stream, sieve_error *error)
{
    return !stream->failed ||
           FAIL(error, SIEVE_BAD_INPUT, "the stream has failed, and can only be closed");
}

/* Answers the decoded spikes, collects finished background work, and saves if that is due. */
static bool answer_input(sieve_stream *stream, bool taken, sieve_error *error)
{
    stream->failed =
        !(taken && batch_flush(&stream->batch, error) && groups_poll(&stream->groups, error) &&
          (!stream->settings.output.dir || stream_writer_poll(&stream->writer, error)));
    return !stream->failed;
}

bool sieve_stream_push(sieve_stream *stream, const void *bytes, size_t size, sieve_error *error)
{
    const char *start = size > 0 ? bytes : "";
    const struct text text = {start, start + size};
    return check_alive(stream, error) &&
           answer_input(stream, stream->decoder->take(&stream->decoding, text, error), error);
}

bool sieve_stream_has_rig(const sieve_stream *stream)
{
    return stream->decoder->pull;
}

bool sieve_stream_pull(sieve_stream *stream, double seconds, sieve_error *error)
{
    if (!sieve_stream_has_rig(stream))
        return FAIL(error, SIEVE_BAD_SETTING, "stream.source names no rig; call sieve_stream_push");
    return check_alive(stream, error) &&
           answer_input(stream, stream->decoder->pull(&stream->decoding, seconds, error), error);
}

sieve_stream_counts sieve_stream_count(const sieve_stream *stream)
{
    return (sieve_stream_counts){stream->batch.next_index - stream->first_index, stream->batch.bad,
                                 groups_units(&stream->groups)};
}

bool sieve_stream_close(sieve_stream *stream, sieve_stream_counts *counts, sieve_error *error)
{
    bool closed = stream->failed || (stream->decoder->end(&stream->decoding, error) &&
                                     batch_flush(&stream->batch, error));
    if (stream->settings.output.dir) {
        /* Waiting for a first fit is useful only if the model will be saved. The models are saved
         * even after a failure, and the first failure is the one reported. */
        sieve_error later;
        closed = closed && (stream->failed || groups_finish(&stream->groups, error));
        groups_poll(&stream->groups, &later);
        closed = stream_writer_save(&stream->writer, closed ? error : &later) && closed;
    }
    if (counts)
        *counts = sieve_stream_count(stream);
    release(stream);
    return closed;
}
