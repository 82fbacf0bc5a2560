#include "input/infer/resolve_layout.h"

#include "base/observer.h"
#include "input/infer/layout.h"

/* Rows with channels are waveforms, unless each channel has only a few values, such as scores. */
enum { MOST_FEATURES_A_CHANNEL = 7 };

/* Reads each row, as it stands, in the given layout. The row must have that shape or one
 * channel. */
static void arrange(struct rows *rows, struct layout layout)
{
    const int inner = layout.interleaved ? layout.channels : layout.samples;
    const int64_t fast = rows->sample_stride;
    const int64_t slow = rows->channels > 1 ? rows->channel_stride : inner * fast;
    rows->channels = layout.channels;
    rows->samples = layout.samples;
    rows->channel_stride = layout.interleaved ? fast : slow;
    rows->sample_stride = layout.interleaved ? slow : fast;
}

static bool channels_adjoin(const struct rows *rows)
{
    return rows->channels == 1 || rows->channel_stride == rows->samples * rows->sample_stride;
}

/* For a shape that the reader was not told, as one from a saved model. */
static bool layout_of_settings(const struct rows *rows, const struct input_settings *input,
                               struct layout *layout, sieve_error *error)
{
    const int columns = rows->channels * rows->samples;
    layout->channels = input->channels != AUTOMATIC ? input->channels : columns / input->samples;
    layout->samples = input->samples != AUTOMATIC ? input->samples : columns / input->channels;
    const bool either = rows->channels == 1 || rows->channels == rows->samples;
    layout->interleaved =
        either ? input->layout == LAYOUT_INTERLEAVED : layout->channels != rows->channels;
    const int outer = layout->interleaved ? layout->samples : layout->channels;
    if (layout->channels * layout->samples == columns &&
        (rows->channels == 1 || rows->channels == outer))
        return true;
    return FAIL(error, SIEVE_BAD_INPUT,
                "a spike has %d x %d values, which does not fit %d channels (input.channels) of %d "
                "samples (input.samples)",
                rows->channels, rows->samples, layout->channels, layout->samples);
}

static bool has_waveform_channels(int channels, int samples)
{
    return channels > 1 && samples > MOST_FEATURES_A_CHANNEL;
}

/* Reads the layout from the values, and with it the kind. Features are left as they are stored. */
static bool layout_of_values(const struct rows *rows, struct input_settings *input,
                             struct layout *layout, sieve_error *error)
{
    struct layout_verdict verdict = {.layout = *layout};
    if (rows->channels == 1)
        TRY(layout_of_matrix(rows, input->layout, &verdict, error));
    else if (input->layout == LAYOUT_AUTO)
        TRY(layout_of_array(rows, &verdict, error));
    else if (input->layout == LAYOUT_INTERLEAVED)
        verdict.layout = (struct layout){rows->samples, rows->channels, true};
    if (input->kind == KIND_AUTO)
        input->kind = verdict.waveforms ||
                              has_waveform_channels(verdict.layout.channels, verdict.layout.samples)
                          ? KIND_WAVEFORMS
                          : KIND_FEATURES;
    if (input->kind == KIND_FEATURES)
        return true;
    if (verdict.ambiguous)
        return FAIL(
            error, SIEVE_BAD_INPUT,
            "a spike has %d x %d values, and either axis could be time; set input.layout "
            "to side_by_side for (channels, samples) or interleaved for (samples, channels)",
            verdict.layout.channels, verdict.layout.samples);
    *layout = verdict.layout;
    return true;
}

static bool resolve_kind(const struct rows *rows, struct input_settings *input, sieve_error *error)
{
    if (input->kind != KIND_AUTO)
        return true;
    bool waveforms = has_waveform_channels(rows->channels, rows->samples);
    if (!waveforms)
        TRY(layout_holds_waveforms(rows, &waveforms, error));
    input->kind = waveforms ? KIND_WAVEFORMS : KIND_FEATURES;
    return true;
}

static void report_layout(const struct dataset *dataset, const struct input_settings *input,
                          const sieve_observer *observer)
{
    const struct rows *rows = &dataset->rows;
    if (input->kind == KIND_FEATURES)
        observer_note(observer, "%s: taken as features, since the rows share no peak (input.kind)",
                      dataset->name);
    else if (rows->channels == 1)
        observer_note(observer,
                      "%s: taken as waveforms, 1 channel of %d samples (input.kind, "
                      "input.channels)",
                      dataset->name, rows->samples);
    else
        observer_note(observer,
                      "%s: taken as waveforms, %d channels of %d samples, %s (input.kind, "
                      "input.channels, input.layout)",
                      dataset->name, rows->channels, rows->samples,
                      input->layout == LAYOUT_INTERLEAVED ? "interleaved" : "side by side");
}

bool resolve_layout(struct dataset *dataset, struct input_settings *input,
                    const sieve_observer *observer, sieve_error *error)
{
    struct rows *rows = &dataset->rows;
    input->kind = input->kind == KIND_AUTO ? dataset->kind : input->kind;
    const bool given = input->channels != AUTOMATIC || input->samples != AUTOMATIC;
    const bool inferred = !dataset->layout_known && !given && input->kind != KIND_FEATURES;
    const bool kind_inferred = input->kind == KIND_AUTO;
    struct layout layout = {rows->channels, rows->samples, false};
    if (dataset->layout_known) {
        layout.interleaved = given && input->layout == LAYOUT_INTERLEAVED;
    } else {
        if (given)
            TRY(layout_of_settings(rows, input, &layout, error));
        else if (inferred)
            TRY(layout_of_values(rows, input, &layout, error));
        arrange(rows, layout);
    }
    TRY(resolve_kind(rows, input, error));
    if (input->kind == KIND_WAVEFORMS) {
        /* Only a square array's axes need naming. Otherwise this is the order in the file. */
        const bool interleaved =
            rows->channels == rows->samples ? layout.interleaved : !channels_adjoin(rows);
        input->channels = rows->channels;
        input->samples = rows->samples;
        input->layout = interleaved ? LAYOUT_INTERLEAVED : LAYOUT_SIDE_BY_SIDE;
    }
    if (inferred || kind_inferred)
        report_layout(dataset, input, observer);
    return true;
}
