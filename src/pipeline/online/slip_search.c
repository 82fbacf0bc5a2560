#include "pipeline/online/slip_search.h"

#include "pipeline/online/fit_watch.h"
#include "pipeline/recording/scanner.h"

#include <stdlib.h>

/* Every cut is tried on the busiest groups, until they have this many channels. */
enum { SCOUTING_CHANNELS = 8 };

/* A mean misfit needs so many crossings. One cut is clearly better than another if its mean is
 * lower by this much, and by so many standard errors. */
enum { FEWEST_CROSSINGS = 10 };
static const double LEAST_GAIN = 0.25, STANDARD_ERRORS = 4.5;

/* On separate wires a rotation is as good as a slip, apart from so small a difference. */
static const double ROTATION_MARGIN = 0.01;

/* A way to cut the frames. */
struct cut {
    enum {
        CUT_AS_NOW,
        CUT_SLIPPED,
        CUT_ROTATED, /* the same order of channels, but within one frame, as a cable could give */
    } kind;
    int slip;
};

struct misfits {
    double count, sum, squares;
};

/* What scores the crossings of one group. */
struct scorer {
    const struct model *model;
    struct projector *projector;
    struct classifier classifier;
    struct matrix features;
    struct misfits misfits;
};

void slip_search_free(struct slip_search *search)
{
    for (int i = 0; i < search->count; i++)
        model_free(&search->groups[i].model);
    pool_free(&search->pool);
    *search = (struct slip_search){0};
}

static void add_misfits(struct misfits *total, struct misfits more)
{
    *total = (struct misfits){total->count + more.count, total->sum + more.sum,
                              total->squares + more.squares};
}

static double mean_of(struct misfits misfits)
{
    return misfits.count >= FEWEST_CROSSINGS ? misfits.sum / misfits.count : NAN;
}

static double variance_of_mean(struct misfits misfits)
{
    return (misfits.squares / misfits.count - pow(mean_of(misfits), 2)) / misfits.count;
}

static bool is_clearly_better(struct misfits one, struct misfits other)
{
    const double gain = mean_of(other) - mean_of(one);
    return gain > LEAST_GAIN &&
           gain > STANDARD_ERRORS * sqrt(fmax(variance_of_mean(one) + variance_of_mean(other), 0));
}

static bool score_crossing(void *context, const struct detected_spike *spike, sieve_error *error)
{
    (void)error;
    struct scorer *scorer = context;
    const struct model *model = scorer->model;
    if (spike->missing || spike->place < detection_settling(&model->detection))
        return true;
    const struct rows rows =
        rows_packed(spike->waveform, DTYPE_FLOAT32, 1, model->channels, model->samples);
    const struct source source = rows_source(&rows);
    projector_run(scorer->projector, &source, 0, &scorer->features);
    classifier_score(&scorer->classifier, &scorer->features, NULL);
    float nearest = INFINITY;
    for (int64_t component = 0; component < model->mixture.count; component++)
        nearest = fminf(nearest, scorer->classifier.scores.distances[component * BLOCK_ROWS]);
    const double misfit = fit_watch_misfit(model, nearest);
    add_misfits(&scorer->misfits, (struct misfits){1, misfit, misfit * misfit});
    return true;
}

/* The group's own channels, from the second frame on, since a cut may reach into the one before. */
static void gather_channels(const struct slip_search *search, const struct channel_group *group,
                            struct cut cut, float *values)
{
    const int64_t columns = search->frames.columns;
    for (int i = 0; i < group->count; i++) {
        const int column = group->channels[i];
        const int64_t offset = cut.kind == CUT_AS_NOW    ? search->offsets[column]
                               : cut.kind == CUT_SLIPPED ? column - cut.slip
                                                         : (column - cut.slip + columns) % columns;
        const float *source = (const float *)search->frames.values + columns + offset;
        for (int64_t frame = 0; frame < search->frames.rows - 1; frame++)
            values[frame * group->count + i] = search->factors[column] * source[frame * columns];
    }
}

/* The group is scanned as a recording of its own, so a reference to other groups is left out. */
static bool score_group(const struct slip_search *search, const struct model *model, struct cut cut,
                        struct misfits *misfits, sieve_error *error)
{
    const int channels = model->channels;
    const int64_t frames = search->frames.rows - 1;
    AUTO(pool) pool = {0};
    float *values = TAKE(&pool, float, (frames * channels));
    struct scorer scorer = {model, model_projector(model, &search->compute, &pool),
                            model_classifier(model, &search->compute, &pool),
                            .features =
                                matrix_take(&pool, 1, model->mixture.dimensions, model->precision)};
    TRY(pool_check(&pool, error));
    gather_channels(search, &model->detection.group, cut, values);

    int in_order[GROUP_MOST_CHANNELS];
    for (int i = 0; i < channels; i++)
        in_order[i] = i;
    struct detection_parameters detection = model->detection;
    detection.columns = channels;
    detection.group.channels = in_order;
    detection.filter.reference = REFERENCE_NONE;
    const struct recording recording = {
        "stdin", frames, channels, detection.sample_rate, DTYPE_FLOAT32, .direct = values};
    AUTO(scanner) scanner = {0};
    TRY(scanner_open(&recording, &(const struct detection_parameters *){&detection}, 1,
                     &search->compute, &scanner, error));
    scanner.groups->sink = (struct spike_sink){score_crossing, &scorer};
    TRY(scanner_read_all(&scanner, error));
    *misfits = scorer.misfits;
    return true;
}

/* Over the first `count` groups. */
static bool score_cut(const struct slip_search *search, int count, struct cut cut,
                      struct misfits *total, sieve_error *error)
{
    *total = (struct misfits){0};
    for (int i = 0; i < count; i++) {
        struct misfits own;
        TRY(score_group(search, &search->groups[i].model, cut, &own, error));
        add_misfits(total, own);
    }
    return true;
}

/* Leaves -1 if the present conversion is so good that no cut could be clearly better. */
static bool find_best_slip(const struct slip_search *search, int *best, sieve_error *error)
{
    int scouts = 0;
    for (int channels = 0; scouts < search->count && channels < SCOUTING_CHANNELS; scouts++)
        channels += search->groups[scouts].model.channels;
    struct misfits misfits;
    TRY(score_cut(search, scouts, (struct cut){CUT_AS_NOW, 0}, &misfits, error));
    double least = mean_of(misfits);
    const bool could_gain = least > LEAST_GAIN;
    for (int slip = 0; could_gain && slip < search->frames.columns; slip++) {
        TRY(score_cut(search, scouts, (struct cut){CUT_SLIPPED, slip}, &misfits, error));
        if (mean_of(misfits) < least) {
            least = mean_of(misfits);
            *best = slip;
        }
    }
    return true;
}

/* A loss changes every group. So the cut must be clearly better over all of them, worse for none,
 * and no worse than a rotated cable, which the test of the fit converts by itself. */
static bool confirm(const struct slip_search *search, int slip, bool *certain, sieve_error *error)
{
    struct misfits all_now = {0}, all_slipped = {0}, all_rotated;
    for (int i = 0; i < search->count; i++) {
        const struct model *model = &search->groups[i].model;
        struct misfits now, slipped;
        TRY(score_group(search, model, (struct cut){CUT_AS_NOW, 0}, &now, error) &&
            score_group(search, model, (struct cut){CUT_SLIPPED, slip}, &slipped, error));
        if (is_clearly_better(now, slipped))
            return true;
        add_misfits(&all_now, now);
        add_misfits(&all_slipped, slipped);
    }
    TRY(score_cut(search, search->count, (struct cut){CUT_ROTATED, slip}, &all_rotated, error));
    *certain = is_clearly_better(all_slipped, all_now) && mean_of(all_slipped) < FIT_WATCH_FAR &&
               mean_of(all_slipped) < mean_of(all_rotated) + ROTATION_MARGIN;
    return true;
}

static int by_falling_spikes(const void *left, const void *right)
{
    const struct slip_group *a = left, *b = right;
    return (a->spikes < b->spikes) - (a->spikes > b->spikes);
}

bool slip_search_run(void *context, sieve_error *error)
{
    struct slip_search *search = context;
    int best = -1;
    bool certain = false;
    qsort(search->groups, search->count, sizeof *search->groups, by_falling_spikes);
    TRY(find_best_slip(search, &best, error) &&
        (best < 0 || confirm(search, best, &certain, error)));
    search->slip = certain ? best : -1;
    return true;
}
