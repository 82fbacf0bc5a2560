#include "math/classifier.h"

#include "base/algebra.h"

struct classifier classifier_take(struct pool *pool, const struct compute_settings *compute,
                                  const struct mixture *mixture)
{
    const struct mixture_terms terms = mixture_terms(mixture);
    const bool copies = mixture->epochs > 1 || mixture->metric.kind == METRIC_COSINE;
    const int64_t count = mixture->count, rows = copies ? BLOCK_ROWS : 0;
    struct scorer *scorer = scorer_create(pool, compute, &terms);
    if (scorer)
        scorer_set_order(scorer, metric_order(mixture->metric));
    return (struct classifier){.mixture = mixture,
                               .scorer = scorer,
                               .row = TAKE(pool, double, mixture->dimensions),
                               .epoch = -1,
                               .means = TAKE(pool, double, count * mixture->dimensions),
                               .gathered =
                                   matrix_take(pool, rows, mixture->dimensions, compute->precision),
                               .responsibilities = TAKE(pool, float, count *rows),
                               .distances = TAKE(pool, float, count *rows),
                               .log_densities = TAKE(pool, float, rows)};
}

static struct block_scores score_in(struct classifier *classifier, int epoch,
                                    const struct matrix *rows)
{
    if (epoch != classifier->epoch) {
        const struct mixture_terms terms =
            mixture_terms_at(classifier->mixture, epoch, classifier->means);
        scorer_update(classifier->scorer, &terms);
        classifier->epoch = epoch;
    }
    return scorer_run(classifier->scorer, rows);
}

/* Scores the rows of one epoch, and puts their scores in their places. */
static void score_part(struct classifier *classifier, int epoch, const int *epochs,
                       const struct matrix *rows)
{
    int64_t places[BLOCK_ROWS], count = 0;
    for (int i = 0; i < rows->rows; i++)
        if (epochs[i] == epoch)
            places[count++] = i;
    const struct matrix part = matrix_slice(&classifier->gathered, 0, count);
    matrix_gather(rows, places, &part);
    const struct block_scores scores = score_in(classifier, epoch, &part);
    for (int64_t start = 0; start < (int64_t)classifier->mixture->count * BLOCK_ROWS;
         start += BLOCK_ROWS)
        for (int i = 0; i < count; i++) {
            classifier->responsibilities[start + places[i]] = scores.responsibilities[start + i];
            classifier->distances[start + places[i]] = scores.distances[start + i];
        }
    for (int i = 0; i < count; i++)
        classifier->log_densities[places[i]] = scores.log_densities[i];
}

/* A row of zeros has no direction, and no component takes any responsibility for it. */
static struct block_scores score_directions(struct classifier *classifier,
                                            const struct matrix *rows)
{
    const struct matrix directions = matrix_slice(&classifier->gathered, 0, rows->rows);
    bool has_direction[BLOCK_ROWS] = {0};
    for (int i = 0; i < rows->rows; i++) {
        matrix_get_row(rows, i, classifier->row);
        has_direction[i] = make_unit_length(classifier->row, rows->columns);
        matrix_set_row(&directions, i, classifier->row);
    }
    struct block_scores scores = score_in(classifier, 0, &directions);
    for (int64_t start = 0; start < (int64_t)classifier->mixture->count * BLOCK_ROWS;
         start += BLOCK_ROWS)
        for (int i = 0; i < rows->rows; i++)
            classifier->responsibilities[start + i] =
                has_direction[i] ? scores.responsibilities[start + i] : 0;
    scores.responsibilities = classifier->responsibilities;
    return scores;
}

struct block_scores classifier_run(struct classifier *classifier, const struct matrix *rows,
                                   const double *times)
{
    const struct mixture *mixture = classifier->mixture;
    if (mixture->metric.kind == METRIC_COSINE)
        return score_directions(classifier, rows);
    if (!times || mixture->epochs == 1)
        return score_in(classifier, mixture->epochs - 1, rows);

    int epochs[BLOCK_ROWS] = {0}, counts[MOST_EPOCHS] = {0};
    for (int i = 0; i < rows->rows; i++) {
        epochs[i] = mixture_epoch(mixture, times[i]);
        counts[epochs[i]]++;
    }
    if (counts[epochs[0]] == rows->rows)
        return score_in(classifier, epochs[0], rows);
    for (int epoch = 0; epoch < mixture->epochs; epoch++)
        if (counts[epoch] > 0)
            score_part(classifier, epoch, epochs, rows);
    return (struct block_scores){classifier->responsibilities, classifier->distances,
                                 classifier->log_densities};
}
