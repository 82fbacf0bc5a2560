#include "compute/cpu/classify.h"

#include "base/algebra.h"
#include "base/wide_vectors.h"
#include "compute/cpu/cpu.h"

#include <math.h>
#include <omp.h>

static struct block_scores take_scores(struct pool *pool, int64_t components, int64_t rows)
{
    return (struct block_scores){TAKE(pool, float, (components * rows)),
                                 TAKE(pool, float, (components * rows)), TAKE(pool, float, rows)};
}

struct classifier classifier_take(struct pool *pool, const struct kernels *kernels,
                                  const struct classifier_terms *terms)
{
    const int k = terms->mixture.count, d = terms->mixture.dimensions;
    const int gathered = terms->epochs > 1 || terms->directions ? BLOCK_ROWS : 0;
    return (struct classifier){.kernels = kernels,
                               .terms = *terms,
                               .scores = take_scores(pool, k, BLOCK_ROWS),
                               .shares = TAKE(pool, float, (terms->unit_count + 1L) * BLOCK_ROWS),
                               .epoch = -1,
                               .packed_memory =
                                   pool_take(pool, 1, kernels->mixture_bytes(&terms->mixture)),
                               .scratch = pool_take(pool, 1, kernels->scratch_bytes(d, k)),
                               .means = TAKE(pool, double, (k + 1L) * d), /* and room for one row */
                               .gathered = matrix_take(pool, gathered, d, kernels->precision),
                               .gathered_scores = take_scores(pool, k, gathered)};
}

/* ---- Scoring ---- */

static void pack_epoch(struct classifier *classifier, int epoch)
{
    struct mixture_terms terms = classifier->terms.mixture;
    const int64_t d = terms.dimensions;
    for (int64_t component = 0; component < terms.count; component++)
        copy(classifier->means + component * d,
             terms.means + (component * classifier->terms.epochs + epoch) * d, d);
    terms.means = classifier->means;
    classifier->packed = classifier->kernels->pack_mixture(&terms, classifier->packed_memory);
    classifier->packed.order = classifier->terms.order;
    classifier->epoch = epoch;
}

static void score_epoch(struct classifier *classifier, int epoch, const struct matrix *rows,
                        const struct block_scores *scores)
{
    if (epoch != classifier->epoch)
        pack_epoch(classifier, epoch);
    const struct row_block tile = {rows, {0, rows->rows}, classifier->scratch};
    classifier->kernels->score(&tile, &classifier->packed, scores->responsibilities,
                               scores->distances, scores->log_densities);
}

/* Scores those rows that lie in one epoch, and puts their scores in their places. */
static void score_part(struct classifier *classifier, int epoch, const int *epochs,
                       const struct matrix *rows)
{
    int64_t places[BLOCK_ROWS], count = 0;
    for (int i = 0; i < rows->rows; i++)
        if (epochs[i] == epoch)
            places[count++] = i;
    const struct matrix part = matrix_slice(&classifier->gathered, 0, count);
    const struct block_scores *from = &classifier->gathered_scores, *to = &classifier->scores;
    matrix_gather(rows, places, &part);
    score_epoch(classifier, epoch, &part, from);
    for (int64_t start = 0; start < (int64_t)classifier->terms.mixture.count * BLOCK_ROWS;
         start += BLOCK_ROWS)
        for (int i = 0; i < count; i++) {
            to->responsibilities[start + places[i]] = from->responsibilities[start + i];
            to->distances[start + places[i]] = from->distances[start + i];
        }
    for (int i = 0; i < count; i++)
        to->log_densities[places[i]] = from->log_densities[i];
}

static void score_by_time(struct classifier *classifier, const struct matrix *rows,
                          const double *times)
{
    const struct classifier_terms *terms = &classifier->terms;
    int epochs[BLOCK_ROWS] = {0}, counts[MOST_EPOCHS] = {0};
    for (int i = 0; i < rows->rows; i++) {
        epochs[i] = classifier_epoch(terms->edges, terms->epochs, times[i]);
        counts[epochs[i]]++;
    }
    for (int epoch = 0; epoch < terms->epochs; epoch++)
        if (counts[epoch] == rows->rows)
            score_epoch(classifier, epoch, rows, &classifier->scores);
        else if (counts[epoch] > 0)
            score_part(classifier, epoch, epochs, rows);
}

/* A row of zeros has no direction, and no component takes any responsibility for it. */
static void score_directions(struct classifier *classifier, const struct matrix *rows)
{
    const int64_t k = classifier->terms.mixture.count;
    const struct matrix directions = matrix_slice(&classifier->gathered, 0, rows->rows);
    double *row = classifier->means + k * rows->columns;
    bool has_direction[BLOCK_ROWS] = {0};
    for (int i = 0; i < rows->rows; i++) {
        matrix_get_row(rows, i, row);
        has_direction[i] = make_unit_length(row, rows->columns);
        matrix_set_row(&directions, i, row);
    }
    score_epoch(classifier, 0, &directions, &classifier->scores);
    for (int i = 0; i < rows->rows; i++)
        for (int64_t component = 0; !has_direction[i] && component < k; component++)
            classifier->scores.responsibilities[component * BLOCK_ROWS + i] = 0;
}

struct block_scores classifier_score(struct classifier *classifier, const struct matrix *rows,
                                     const double *times)
{
    if (classifier->terms.directions)
        score_directions(classifier, rows);
    else if (times && classifier->terms.epochs > 1)
        score_by_time(classifier, rows, times);
    else
        score_epoch(classifier, classifier->terms.epochs - 1, rows, &classifier->scores);
    return classifier->scores;
}

/* ---- Labelling ---- */

static float *shares_of(const struct classifier *classifier, int64_t unit)
{
    return classifier->shares + unit * BLOCK_ROWS;
}

/* Sums the responsibilities by unit. An outlier is left with no share in any. */
WIDE_VECTORS static void add_shares(struct classifier *classifier, int count)
{
    const struct classifier_terms *terms = &classifier->terms;
    float nearest[BLOCK_ROWS];
    for (int unit = 1; unit <= terms->unit_count; unit++)
        memset(shares_of(classifier, unit), 0, sizeof(float) * count);
    for (int i = 0; i < count; i++)
        nearest[i] = INFINITY;
    for (int64_t component = 0; component < terms->mixture.count; component++) {
        const float *responsibilities =
            classifier->scores.responsibilities + component * BLOCK_ROWS;
        const float *distances = classifier->scores.distances + component * BLOCK_ROWS;
        float *shares =
            shares_of(classifier, terms->units ? terms->units[component] : component + 1);
#pragma omp simd
        for (int i = 0; i < count; i++) {
            shares[i] += responsibilities[i];
            nearest[i] = distances[i] < nearest[i] ? distances[i] : nearest[i];
        }
    }
    for (int i = 0; terms->outlier_distance > 0 && i < count; i++)
        for (int unit = 1; !(nearest[i] < terms->outlier_distance) && unit <= terms->unit_count;
             unit++)
            shares_of(classifier, unit)[i] = 0;
}

/* The two likeliest units of each row, or 0 where there are fewer with any share. */
struct ranking {
    int32_t first[BLOCK_ROWS], second[BLOCK_ROWS];
    float most[BLOCK_ROWS], next[BLOCK_ROWS];
};

/* Masks take the place of branches, so that the loop is vectorised. */
WIDE_VECTORS static void rank_unit(const float *shares, int32_t unit, int count,
                                   struct ranking *ranking)
{
#pragma omp simd
    for (int i = 0; i < count; i++) {
        const float share = shares[i], most = ranking->most[i], next = ranking->next[i];
        const int32_t leads = -(share > most), follows = -(share > next);
        const int32_t runner_up = (unit & follows) | (ranking->second[i] & ~follows);
        const float lesser = share < most ? share : most;
        ranking->second[i] = (ranking->first[i] & leads) | (runner_up & ~leads);
        ranking->first[i] = (unit & leads) | (ranking->first[i] & ~leads);
        ranking->next[i] = lesser > next ? lesser : next;
        ranking->most[i] = share > most ? share : most;
    }
}

static float sum_of(const float *values, int count)
{
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

void classifier_label(struct classifier *classifier, const struct matrix *rows, const double *times,
                      const struct classification *result)
{
    const int count = (int)rows->rows;
    struct ranking ranking;
    for (int i = 0; i < count; i++) {
        ranking.first[i] = ranking.second[i] = 0;
        ranking.most[i] = ranking.next[i] = 0;
    }
    classifier_score(classifier, rows, times);
    add_shares(classifier, count);
    for (int32_t unit = 1; unit <= classifier->terms.unit_count; unit++) {
        rank_unit(shares_of(classifier, unit), unit, count, &ranking);
        if (result->expected)
            result->expected[unit - 1] += sum_of(shares_of(classifier, unit), count);
    }
    for (int i = 0; result->labels && i < count; i++)
        result->labels[i] = ranking.first[i];
    for (int i = 0; result->probabilities && i < count; i++)
        result->probabilities[i] = ranking.most[i] < 1 ? ranking.most[i] : 1;
    for (int i = 0; result->second_labels && i < count; i++)
        result->second_labels[i] = ranking.second[i];
    for (int i = 0; result->second_probabilities && i < count; i++)
        result->second_probabilities[i] = ranking.next[i];
    for (int i = 0; result->distances && i < count; i++)
        result->distances[i] =
            classifier->scores.distances[larger(ranking.first[i] - 1, 0) * BLOCK_ROWS + i];
}

struct classification classification_from(const struct classification *result, int64_t row)
{
#define FROM_ROW(array) (result->array ? result->array + row : NULL)
    return (struct classification){FROM_ROW(labels),        FROM_ROW(probabilities),
                                   FROM_ROW(second_labels), FROM_ROW(second_probabilities),
                                   FROM_ROW(distances),     result->expected};
#undef FROM_ROW
}

/* ---- The operation ---- */

struct job {
    int threads;
    struct classifier *classifiers; /* one for each thread */
    const double *times;
    const struct classification *result;
};

static void classify_part(const void *context, const struct row_block *part, double *expected)
{
    const struct job *job = context;
    /* One thread may be part of an outer team, in which it has any number. */
    struct classifier *classifier =
        job->classifiers + (job->threads > 1 ? omp_get_thread_num() : 0);
    for (int64_t done = 0; done < part->span.count; done += BLOCK_ROWS) {
        const struct span span = span_piece(part->span, done, BLOCK_ROWS);
        const struct matrix block = matrix_slice(part->rows, span.first, span.count);
        struct classification result = classification_from(job->result, span.first);
        result.expected = result.expected ? expected : NULL;
        classifier_label(classifier, &block, job->times ? job->times + span.first : NULL, &result);
    }
}

bool cpu_classify(const struct device_array *points, const double *times,
                  const struct classifier_terms *terms, const struct classification *result,
                  sieve_error *error)
{
    struct cpu_device *cpu = cpu_of(points->device);
    AUTO(pool) pool = {0};
    struct job job = {.times = times, .result = result};
    const struct pass pass = {.rows = &cpu_array_of(points)->matrix,
                              .span = {0, points->rows},
                              .row_cost = terms->mixture.count * (points->columns + 32L) * 8,
                              .sums_length = result->expected ? terms->unit_count : 0,
                              .context = &job,
                              .work = classify_part};
    job.threads = pass_threads(&cpu->team, &pass);
    job.classifiers = TAKE(&pool, struct classifier, job.threads);
    for (int thread = 0; job.classifiers && thread < job.threads; thread++)
        job.classifiers[thread] = classifier_take(&pool, cpu->kernels, terms);
    TRY(pool_check(&pool, error));
    if (result->expected)
        clear(result->expected, terms->unit_count);
    return pass_run(&cpu->team, &pass, result->expected, error);
}
