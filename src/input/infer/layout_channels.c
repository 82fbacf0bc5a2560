/* Counting the channels in a flat row. Both searches keep dividing the row while there is evidence
 * for a division, taking the clearest first. So 32 channels may be found at once, or as 2 x 16. */
#include "base/algebra.h"
#include "input/infer/layout_measures.h"

#include <math.h>

/* Standard errors beyond which a difference is not chance. */
static const double SIGNIFICANT = 4;

static double square(double value)
{
    return value * value;
}

/* The mean square of the differences between values `lag` apart. */
static double step_power(const double *row, int columns, int lag)
{
    double sum = 0;
    for (int j = lag; j < columns; j++)
        sum += square(row[j] - row[j - lag]);
    return sum / (columns - lag);
}

/* The same over one of every `ways` runs of `lag` values. */
static double phase_power(const double *row, int columns, int lag, int ways, int phase)
{
    double sum = 0;
    int count = 0;
    for (int start = (phase ? phase : ways) * lag; start < columns; start += ways * lag)
        for (int j = start; j < start + lag; j++, count++)
            sum += square(row[j] - row[j - lag]);
    return sum / count;
}

/* A paired comparison over the rows, in which each counts by its relative difference. */
struct paired_test {
    double sum, squares;
    int count;
};

static void paired_test_add(struct paired_test *test, double first, double second)
{
    const double lead = first + second > 0 ? (first - second) / (first + second) : 0;
    test->sum += lead;
    test->squares += lead * lead;
    test->count++;
}

/* The first's mean lead, from 0 to 1, or 0 if that could be chance. */
static double paired_test_lead(const struct paired_test *test)
{
    const double mean = test->sum / test->count;
    const double variance = fmax(test->squares / test->count - mean * mean, 0);
    return mean * sqrt(test->count - 1) > SIGNIFICANT * sqrt(variance) ? mean : 0;
}

/* Adds the squared step from column `from` to column `to`, and the mean of the two channels' own
 * steps over the same sample. `from` lies in the sample before `to`. */
static void add_steps(const double *row, int from, int to, int period, double *across,
                      double *along)
{
    *across += square(row[to] - row[from]);
    *along += (square(row[to] - row[to - period]) + square(row[from + period] - row[from])) / 2;
}

/* If `ways` dissimilar channels are interleaved, a value is closer to its own channel's next sample
 * than to the values of other channels, even those that lie one place nearer or right beside it. In
 * a single waveform, the value one place nearer is the closer one or, if the waveform rings, at
 * least the adjacent value is. */
static double return_score(const struct subsample *subsample, int lag, int ways)
{
    static const double CLEARLY_NEARER = 0.1;
    const int period = ways * lag;
    struct paired_test closer = {0}, beside = {0};
    for (int i = 0; i < subsample->rows; i++) {
        const double *row = subsample_row(subsample, i);
        double across[2] = {0}, along[2] = {0};
        for (int start = period; start < subsample->columns; start += period) {
            for (int j = start; j < start + period - lag; j++)
                add_steps(row, j - period + lag, j, period, &across[0], &along[0]);
            for (int j = start; j < start + lag; j++)
                add_steps(row, j - lag, j, period, &across[1], &along[1]);
        }
        paired_test_add(&closer, across[0], along[0]);
        paired_test_add(&beside, along[1], across[1]);
    }
    return paired_test_lead(&beside) > CLEARLY_NEARER ? 0 : paired_test_lead(&closer);
}

/* Channels that are alike make a staircase instead: the one step from the last channel to the
 * first carries most of the change from sample to sample. White noise adds the same to each kind
 * of step, and cancels. */
static double stair_score(const struct subsample *subsample, int lag, int ways, double *steps)
{
    clear(steps, ways);
    double whole = 0;
    for (int i = 0; i < subsample->rows; i++) {
        whole += step_power(subsample_row(subsample, i), subsample->columns, ways * lag);
        for (int phase = 0; phase < ways; phase++)
            steps[phase] +=
                phase_power(subsample_row(subsample, i), subsample->columns, lag, ways, phase);
    }
    int runner_up = 1;
    for (int phase = 2; phase < ways; phase++)
        runner_up = steps[phase] > steps[runner_up] ? phase : runner_up;
    if (steps[0] - steps[runner_up] < (whole - steps[runner_up]) / 2)
        return 0;
    struct paired_test test = {0};
    for (int i = 0; i < subsample->rows; i++)
        paired_test_add(
            &test, phase_power(subsample_row(subsample, i), subsample->columns, lag, ways, 0),
            phase_power(subsample_row(subsample, i), subsample->columns, lag, ways, runner_up));
    return paired_test_lead(&test);
}

int count_interleaved(const struct subsample *subsample, double *scratch)
{
    for (int channels = 1;;) {
        const int samples = subsample->columns / channels;
        int best = 1;
        double most = 0;
        for (int ways = 2; ways * FEWEST_SAMPLES <= samples; ways++) {
            if (samples % ways != 0)
                continue;
            const double score = fmax(return_score(subsample, channels, ways),
                                      stair_score(subsample, channels, ways, scratch));
            if (score > most)
                best = ways, most = score;
        }
        if (best == 1)
            return channels;
        channels *= best;
    }
}

/* What the rows have in common, a value a column, each left as a sum over the rows. */
struct profile {
    int rows, columns;
    double *variance;
    double *step;  /* the variance of the step from the column before */
    double *shape; /* the mean, with rows of the other polarity turned over */
};

static struct profile profile_take(const struct subsample *subsample, double *scratch)
{
    const int columns = subsample->columns;
    clear(scratch, (int64_t)LAYOUT_SCRATCH * columns);
    const struct profile profile = {subsample->rows, columns, scratch, scratch + columns,
                                    scratch + (size_t)2 * columns};
    double *slopes = scratch + (size_t)3 * columns;
    for (int i = 0; i < subsample->rows; i++) {
        const double *row = subsample_row(subsample, i), *mean = subsample->mean;
        double agreement = 0;
        for (int j = 0; j < columns; j++)
            profile.variance[j] += square(row[j] - mean[j]);
        for (int j = 1; j < columns; j++)
            profile.step[j] += square(row[j] - mean[j] - row[j - 1] + mean[j - 1]);
        for (int j = 2; j < columns; j++)
            agreement += slopes[j] * (row[j] - row[j - 2]);
        add_scaled(profile.shape, agreement < 0 ? -1 : 1, row, columns);
        for (int j = 2; j < columns; j++)
            slopes[j] = profile.shape[j] - profile.shape[j - 2];
    }
    return profile;
}

/* Noise is continuous within a channel and jumps between two. */
struct boundary_score {
    double jump;     /* the mean log ratio of the step at a cut to the steps beside it */
    double expected; /* the same if the two sides were independent: 0 in white noise */
    double error;    /* the standard error of either */
};

/* Of the cuts that divide channels of `samples` into `ways` pieces. */
static struct boundary_score boundary_score_measure(const struct profile *profile, int samples,
                                                    int ways)
{
    static const double SHARPEST_BOUNDARY = 100; /* as beside a dead channel */
    struct boundary_score boundaries = {0};
    const int length = samples / ways;
    int cuts = 0;
    for (int j = length; j < profile->columns; j += length) {
        const double beside = fmax(sqrt(profile->step[j - 1] * profile->step[j + 1]),
                                   profile->step[j] / SHARPEST_BOUNDARY);
        if (j % samples == 0 || profile->step[j] == 0)
            continue;
        boundaries.jump += log(profile->step[j] / beside);
        boundaries.expected += log((profile->variance[j - 1] + profile->variance[j]) / beside);
        cuts++;
    }
    if (cuts == 0)
        return (struct boundary_score){.error = 1};
    return (struct boundary_score){boundaries.jump / cuts, boundaries.expected / cuts,
                                   sqrt(3.0 / cuts / (profile->rows - 1))};
}

static double covariance(const double *a, const double *b, int count)
{
    double sum = 0, a_sum = 0, b_sum = 0;
    for (int i = 0; i < count; i++) {
        sum += (a[i] - a[0]) * (b[i] - b[0]);
        a_sum += a[i] - a[0];
        b_sum += b[i] - b[0];
    }
    return sum - a_sum * b_sum / count;
}

/* Where the shape of a channel is cut into `ways` pieces: the highest correlation of its strongest
 * piece with one beside it, averaged over the channels by their strength. */
static double repetition(const struct profile *profile, int samples, int ways)
{
    const int length = samples / ways;
    double sum = 0, weight = 0;
    for (int start = 0; start < profile->columns; start += samples) {
        const double *first = profile->shape + start, *end = first + samples, *strongest = first;
        double power = 0, best = 0;
        for (const double *piece = first; piece < end; piece += length)
            if (covariance(piece, piece, length) > power)
                strongest = piece, power = covariance(piece, piece, length);
        const double *neighbours[] = {(strongest == first ? end : strongest) - length,
                                      strongest + length == end ? first : strongest + length};
        for (int side = 0; side < LENGTH(neighbours); side++) {
            const double both =
                sqrt(power * covariance(neighbours[side], neighbours[side], length));
            if (both > 0)
                best = fmax(best, covariance(neighbours[side], strongest, length) / both);
        }
        sum += power * best;
        weight += power;
    }
    return weight > 0 ? sum / weight : 0;
}

/* Positive if the noise jumps at the cuts, or if the spike repeats and the noise is not continuous
 * across them. The better the spike repeats, the less evidence of a jump is needed. */
static double division_score(const struct profile *profile, int samples, int ways)
{
    static const double LEAST_JUMP = 0.5, LEAST_REPETITION = 0.75;
    const struct boundary_score boundaries = boundary_score_measure(profile, samples, ways);
    const double repeats = repetition(profile, samples, ways);
    const double doubt = SIGNIFICANT * boundaries.error * (1 - repeats * repeats);
    const bool jumps = boundaries.jump > fmax(fmax(LEAST_JUMP, boundaries.expected / 2), doubt);
    const bool runs_on =
        boundaries.jump < boundaries.expected / 2 - fmax(LEAST_JUMP / 2, 2 * boundaries.error);
    return jumps || (repeats > LEAST_REPETITION && !runs_on) ? fmax(boundaries.jump, 0) + repeats
                                                             : 0;
}

int count_side_by_side(const struct subsample *subsample, double *scratch)
{
    /* Cutting twice too finely finds the true cuts too, so the coarser division wins a tie. */
    static const double CLEARLY_MORE = 1.2;
    const struct profile profile = profile_take(subsample, scratch);
    for (int samples = subsample->columns;;) {
        int best = 1;
        double most = 0;
        for (int ways = 2; ways * FEWEST_SAMPLES <= samples; ways++) {
            const double score = samples % ways ? 0 : division_score(&profile, samples, ways);
            if (score > CLEARLY_MORE * most)
                best = ways, most = score;
        }
        if (best == 1)
            return subsample->columns / samples;
        samples /= best;
    }
}
