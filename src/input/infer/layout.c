#include "input/infer/layout.h"

#include "base/algebra.h"
#include "base/select.h"
#include "input/infer/layout_measures.h"

#include <math.h>

enum { MOST_ROWS = 256, FEWEST_ROWS = 32, MOST_VALUES = 1 << 16 };

/* Samples the rows, leaving out the most extreme tenth, which contains any artefacts. */
static bool sample_typical(const struct rows *rows, struct subsample *subsample, sieve_error *error)
{
    const struct source source = rows_source(rows);
    const int columns = source.columns;
    const int most = (int)larger(smaller(MOST_VALUES / columns, MOST_ROWS), FEWEST_ROWS);
    TRY(subsample_take(&source, most, subsample, error));
    const int count = subsample->rows;
    float distances[MOST_ROWS], sorted[MOST_ROWS];
    for (int row = 0; row < count; row++) {
        double farthest = 0;
        for (int j = 0; j < columns; j++)
            farthest = fmax(farthest, fabs(subsample_row(subsample, row)[j] - subsample->mean[j]));
        distances[row] = sorted[row] = (float)farthest;
    }
    const float limit = count ? select_rank(sorted, count, count - 1 - count / 10) : 0;
    subsample->rows = 0;
    clear(subsample->mean, columns);
    for (int row = 0; row < count; row++) {
        if (distances[row] > limit)
            continue;
        double *kept = subsample_row(subsample, subsample->rows++);
        copy(kept, subsample_row(subsample, row), columns);
        for (int j = 0; j < columns; j++)
            subsample->mean[j] += (kept[j] - subsample->mean[j]) / subsample->rows;
    }
    return true;
}

static bool rows_differ(const struct subsample *subsample)
{
    for (int64_t i = subsample->columns; i < (int64_t)subsample->rows * subsample->columns; i++)
        if (subsample->values[i] != subsample->values[i - subsample->columns])
            return true;
    return false;
}

/* Takes the layout that looks more like spikes or, if neither clearly does, the longer channels. */
static bool choose(const struct subsample *subsample, struct layout first, struct layout second,
                   struct layout_verdict *verdict, sieve_error *error)
{
    static const double CLEAR_LEAD = 0.1;
    struct waveform_score of_first, of_second;
    TRY(waveform_score_measure(subsample, first, &of_first, error));
    TRY(waveform_score_measure(subsample, second, &of_second, error));
    verdict->waveforms = of_first.spike || of_second.spike;
    const double lead = of_first.spike != of_second.spike ? of_second.spike - of_first.spike
                                                          : of_second.score - of_first.score;
    const bool decided = verdict->waveforms && fabs(lead) > CLEAR_LEAD;
    verdict->layout = (decided ? lead > 0 : second.samples > first.samples) ? second : first;
    verdict->ambiguous = !decided && first.samples == second.samples && rows_differ(subsample);
    return true;
}

static bool confirm(const struct subsample *subsample, struct layout layout,
                    struct layout_verdict *verdict, sieve_error *error)
{
    struct waveform_score waveform_score;
    TRY(waveform_score_measure(subsample, layout, &waveform_score, error));
    *verdict = (struct layout_verdict){.layout = layout, .waveforms = waveform_score.spike};
    return true;
}

/* Takes each column's mean from the rows, or with a sign of 1 puts it back. */
static void shift_by_mean(const struct subsample *subsample, double sign)
{
    for (int row = 0; row < subsample->rows; row++)
        add_scaled(subsample_row(subsample, row), sign, subsample->mean, subsample->columns);
}

static bool divide(const struct subsample *subsample, enum input_layout order, double *scratch,
                   struct layout_verdict *verdict, sieve_error *error)
{
    const int beside = order == LAYOUT_INTERLEAVED ? 1 : count_side_by_side(subsample, scratch);
    const int woven = order == LAYOUT_SIDE_BY_SIDE ? 1 : count_interleaved(subsample, scratch);
    const struct layout side_by_side = {beside, subsample->columns / beside, false};
    const struct layout interleaved = {woven, subsample->columns / woven, true};
    TRY(confirm(subsample, side_by_side, verdict, error));
    if (woven == 1)
        return true;
    if (beside > 1 && verdict->waveforms) {
        /* The offsets of channels side by side make a staircase too, but only in the mean. */
        shift_by_mean(subsample, -1);
        const bool only_in_mean = count_interleaved(subsample, scratch) == 1;
        shift_by_mean(subsample, 1);
        if (only_in_mean)
            return true;
    }
    /* Many channels may be the samples of the other order. */
    if (beside > 1 && woven >= FEWEST_SAMPLES)
        return choose(subsample, side_by_side, interleaved, verdict, error);
    struct layout_verdict other;
    TRY(confirm(subsample, interleaved, &other, error));
    *verdict = other.waveforms ? other : *verdict;
    return true;
}

bool layout_of_matrix(const struct rows *rows, enum input_layout order,
                      struct layout_verdict *verdict, sieve_error *error)
{
    AUTO(subsample) subsample = {0};
    TRY(sample_typical(rows, &subsample, error));
    const int64_t room = (int64_t)LAYOUT_SCRATCH * subsample.columns;
    double *scratch = TAKE(&subsample.pool, double, room);
    TRY(pool_check(&subsample.pool, error));
    *verdict = (struct layout_verdict){0};
    if (subsample.rows > 0)
        TRY(divide(&subsample, order, scratch, verdict, error));
    verdict->ambiguous &= verdict->waveforms;
    return verdict->waveforms ||
           confirm(&subsample, (struct layout){1, subsample.columns, false}, verdict, error);
}

bool layout_of_array(const struct rows *rows, struct layout_verdict *verdict, sieve_error *error)
{
    AUTO(subsample) subsample = {0};
    return sample_typical(rows, &subsample, error) &&
           choose(&subsample, (struct layout){rows->channels, rows->samples, false},
                  (struct layout){rows->samples, rows->channels, true}, verdict, error);
}

bool layout_holds_waveforms(const struct rows *rows, bool *waveforms, sieve_error *error)
{
    AUTO(subsample) subsample = {0};
    struct layout_verdict verdict;
    TRY(sample_typical(rows, &subsample, error));
    TRY(confirm(&subsample, (struct layout){rows->channels, rows->samples, false}, &verdict,
                error));
    *waveforms = verdict.waveforms;
    return true;
}
