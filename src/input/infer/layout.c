#include "input/infer/layout.h"

#include "base/algebra.h"
#include "base/select.h"
#include "input/infer/layout_measures.h"

#include <math.h>

enum { MOST_ROWS = 256, FEWEST_ROWS = 32, MOST_VALUES = 1 << 16 };

/* Surveys the rows, less the tenth that lie farthest out, among which are any artefacts. */
static bool survey_typical(const struct rows *rows, struct survey *survey, sieve_error *error)
{
    const struct source source = rows_source(rows);
    const int columns = source.columns;
    const int most = (int)larger(smaller(MOST_VALUES / columns, MOST_ROWS), FEWEST_ROWS);
    TRY(survey_take(&source, most, survey, error));
    const int count = survey->rows;
    float distances[MOST_ROWS], sorted[MOST_ROWS];
    for (int row = 0; row < count; row++) {
        double farthest = 0;
        for (int j = 0; j < columns; j++)
            farthest = fmax(farthest, fabs(survey_row(survey, row)[j] - survey->mean[j]));
        distances[row] = sorted[row] = (float)farthest;
    }
    const float limit = count ? select_rank(sorted, count, count - 1 - count / 10) : 0;
    survey->rows = 0;
    clear(survey->mean, columns);
    for (int row = 0; row < count; row++) {
        if (distances[row] > limit)
            continue;
        double *kept = survey_row(survey, survey->rows++);
        copy(kept, survey_row(survey, row), columns);
        for (int j = 0; j < columns; j++)
            survey->mean[j] += (kept[j] - survey->mean[j]) / survey->rows;
    }
    return true;
}

static bool rows_differ(const struct survey *survey)
{
    for (int64_t i = survey->columns; i < (int64_t)survey->rows * survey->columns; i++)
        if (survey->values[i] != survey->values[i - survey->columns])
            return true;
    return false;
}

/* Takes the layout that looks more like spikes or, if neither clearly does, the longer channels. */
static bool choose(const struct survey *survey, struct layout first, struct layout second,
                   struct layout_verdict *verdict, sieve_error *error)
{
    static const double CLEAR_LEAD = 0.1;
    struct likeness of_first, of_second;
    TRY(likeness_measure(survey, first, &of_first, error));
    TRY(likeness_measure(survey, second, &of_second, error));
    verdict->waveforms = of_first.spike || of_second.spike;
    const double lead = of_first.spike != of_second.spike ? of_second.spike - of_first.spike
                                                          : of_second.score - of_first.score;
    const bool decided = verdict->waveforms && fabs(lead) > CLEAR_LEAD;
    verdict->layout = (decided ? lead > 0 : second.samples > first.samples) ? second : first;
    verdict->ambiguous = !decided && first.samples == second.samples && rows_differ(survey);
    return true;
}

static bool confirm(const struct survey *survey, struct layout layout,
                    struct layout_verdict *verdict, sieve_error *error)
{
    struct likeness likeness;
    TRY(likeness_measure(survey, layout, &likeness, error));
    *verdict = (struct layout_verdict){.layout = layout, .waveforms = likeness.spike};
    return true;
}

/* Takes each column's mean from the rows, or with a sign of 1 puts it back. */
static void shift_by_mean(const struct survey *survey, double sign)
{
    for (int row = 0; row < survey->rows; row++)
        add_scaled(survey_row(survey, row), sign, survey->mean, survey->columns);
}

static bool divide(const struct survey *survey, enum input_layout order, double *scratch,
                   struct layout_verdict *verdict, sieve_error *error)
{
    const int beside = order == LAYOUT_INTERLEAVED ? 1 : count_side_by_side(survey, scratch);
    const int woven = order == LAYOUT_SIDE_BY_SIDE ? 1 : count_interleaved(survey, scratch);
    const struct layout side_by_side = {beside, survey->columns / beside, false};
    const struct layout interleaved = {woven, survey->columns / woven, true};
    TRY(confirm(survey, side_by_side, verdict, error));
    if (woven == 1)
        return true;
    if (beside > 1 && verdict->waveforms) {
        /* The offsets of channels side by side make a staircase too, but only in the mean. */
        shift_by_mean(survey, -1);
        const bool only_in_mean = count_interleaved(survey, scratch) == 1;
        shift_by_mean(survey, 1);
        if (only_in_mean)
            return true;
    }
    /* Many channels may be the samples of the other order. */
    if (beside > 1 && woven >= FEWEST_SAMPLES)
        return choose(survey, side_by_side, interleaved, verdict, error);
    struct layout_verdict other;
    TRY(confirm(survey, interleaved, &other, error));
    *verdict = other.waveforms ? other : *verdict;
    return true;
}

bool layout_of_matrix(const struct rows *rows, enum input_layout order,
                      struct layout_verdict *verdict, sieve_error *error)
{
    AUTO(survey) survey = {0};
    TRY(survey_typical(rows, &survey, error));
    const int64_t room = (int64_t)LAYOUT_SCRATCH * survey.columns;
    double *scratch = TAKE(&survey.pool, double, room);
    TRY(pool_check(&survey.pool, error));
    *verdict = (struct layout_verdict){0};
    if (survey.rows > 0)
        TRY(divide(&survey, order, scratch, verdict, error));
    verdict->ambiguous &= verdict->waveforms;
    return verdict->waveforms ||
           confirm(&survey, (struct layout){1, survey.columns, false}, verdict, error);
}

bool layout_of_array(const struct rows *rows, struct layout_verdict *verdict, sieve_error *error)
{
    AUTO(survey) survey = {0};
    return survey_typical(rows, &survey, error) &&
           choose(&survey, (struct layout){rows->channels, rows->samples, false},
                  (struct layout){rows->samples, rows->channels, true}, verdict, error);
}

bool layout_holds_waveforms(const struct rows *rows, bool *waveforms, sieve_error *error)
{
    AUTO(survey) survey = {0};
    struct layout_verdict verdict;
    TRY(survey_typical(rows, &survey, error));
    TRY(confirm(&survey, (struct layout){rows->channels, rows->samples, false}, &verdict, error));
    *waveforms = verdict.waveforms;
    return true;
}
