#include "reference.h"

#include "compute/cpu/classify.h"
#include "types/rows.h"

/* Ways to cut a block: first row and count. */
static const struct span cuts[] = {{0, 1}, {255, 1}, {3, 7}, {100, 17}, {31, 33}, {1, 255}};

static const struct mixture_case shapes[] = {
    {BLOCK_ROWS, 17, 25, false, 5, 1, false}, {BLOCK_ROWS, 12, 7, false, 0, 1, true},
    {BLOCK_ROWS, 6, 9, false, 2.5, 1, false}, {BLOCK_ROWS, 3, 2, false, 5, 1, false},
    {BLOCK_ROWS, 40, 5, true, 0, 0.3, false}, {BLOCK_ROWS, 1, 4, true, 5, 3, true},
};

typedef void block_case(struct trial *trial, const struct compute_settings *settings);

static void with_every_variant(block_case *run)
{
    for (int instructions = ISA_BASELINE; instructions <= ISA_AVX512; instructions++)
        for (int precision = PRECISION_SINGLE; precision <= PRECISION_DOUBLE; precision++) {
            const struct compute_settings settings = {
                .device = DEVICE_CPU, .precision = precision, .instructions = instructions};
            if (!kernels_choose(&settings))
                continue;
            AUTO(open_device) opened = {0};
            sieve_error error;
            assert_succeeds(device_open_cpu(&settings, &opened, &error), error);
            struct trial trial = trial_start(opened.device, precision);
            run(&trial, &settings);
            trial_end(&trial);
        }
}

static void project_in_cuts(struct trial *trial, const struct compute_settings *settings)
{
    enum { COLUMNS = 131, D = 17 };
    const struct blobs blobs = trial_blobs(trial, BLOCK_ROWS, COLUMNS, D, 1);
    const double *basis = blobs.centres;
    const struct rows rows = rows_of_matrix(&blobs.rows);
    const struct source source = rows_source(&rows);
    const struct matrix whole = trial_matrix(trial, BLOCK_ROWS, D);
    const struct centred_rows centred = {trial_upload(trial, &rows), NULL, blobs.values};
    CALL_FEATURES(trial, project, &centred, basis, &whole, NULL);

    struct projector *projector =
        projector_create(&trial->pool, settings, NULL, centred.centre, basis, D, COLUMNS);
    assert_non_null(projector);
    for (int i = 0; i < LENGTH(cuts); i++) {
        const struct matrix block = matrix_slice(&blobs.rows, cuts[i].first, cuts[i].count);
        const struct matrix scores = trial_matrix(trial, block.rows, D);
        projector_run(projector, &source, cuts[i].first, &scores);
        assert_memory_equal(scores.values, matrix_slice(&whole, cuts[i].first, 1).values,
                            block.rows * D * precision_size(trial->precision));
    }
}

static void a_projector_gives_the_bytes_of_project_in_any_block(void **state)
{
    (void)state;
    with_every_variant(project_in_cuts);
}

static void check_scores(struct trial *trial, const struct blobs *blobs,
                         const struct mixture_terms *terms, const struct block_scores *scores,
                         double tolerance)
{
    double *m = trial_doubles(trial, terms->count), *r = trial_doubles(trial, terms->count);
    for (int row = 0; row < BLOCK_ROWS; row++) {
        const double log_density =
            reference_expect(terms, blobs->values + row * terms->dimensions, m, r);
        assert_near(scores->log_densities[row], log_density, tolerance);
        for (int c = 0; c < terms->count; c++) {
            const float responsibility = scores->responsibilities[c * BLOCK_ROWS + row];
            assert_near(responsibility, r[c], tolerance * r[c] + 1e-16);
            assert_int_not_equal(fpclassify(responsibility), FP_SUBNORMAL);
            assert_near(scores->distances[c * BLOCK_ROWS + row], m[c], tolerance * (1 + m[c]) / 10);
        }
    }
}

static void check_cuts(struct classifier *classifier, const struct matrix *rows, int k,
                       const struct block_scores *whole)
{
    for (int i = 0; i < LENGTH(cuts); i++) {
        const int64_t first = cuts[i].first;
        const struct matrix block = matrix_slice(rows, first, cuts[i].count);
        const struct block_scores cut = classifier_score(classifier, &block, NULL);
        const size_t bytes = (size_t)block.rows * sizeof(float);
        assert_memory_equal(cut.log_densities, whole->log_densities + first, bytes);
        for (int at = 0; at < k * BLOCK_ROWS; at += BLOCK_ROWS) {
            assert_memory_equal(cut.responsibilities + at, whole->responsibilities + at + first,
                                bytes);
            assert_memory_equal(cut.distances + at, whole->distances + at + first, bytes);
        }
    }
}

static struct classifier take_classifier(struct trial *trial,
                                         const struct compute_settings *settings,
                                         const struct mixture_terms *terms)
{
    const struct classifier classifier = classifier_take(
        &trial->pool, kernels_choose(settings), &(struct classifier_terms){*terms, .epochs = 1});
    assert_succeeds(pool_check(&trial->pool, &trial->error), trial->error);
    return classifier;
}

static void score_in_cuts(struct trial *trial, const struct compute_settings *settings)
{
    const struct trial in_single = {.precision = PRECISION_SINGLE};
    for (const struct mixture_case *shape = shapes; shape < shapes + LENGTH(shapes); shape++) {
        const struct blobs blobs =
            trial_blobs(trial, BLOCK_ROWS, shape->dimensions, shape->components, shape->spread);
        const struct mixture_terms terms = reference_terms(trial, shape, &blobs);
        struct classifier one = take_classifier(trial, settings, &terms);
        struct classifier other = take_classifier(trial, settings, &terms);
        for (int round = 0; round < 2; round++) {
            const struct block_scores whole = classifier_score(&one, &blobs.rows, NULL);
            check_scores(trial, &blobs, &terms, &whole, reference_tolerance(&in_single, shape));
            check_cuts(&other, &blobs.rows, terms.count, &whole);

            ((double *)terms.means)[0] += 0.5;
            classifier_forget(&one);
            classifier_forget(&other);
        }
    }
}

static void a_classifier_is_right_and_the_same_in_any_block(void **state)
{
    (void)state;
    with_every_variant(score_in_cuts);
}

static void score_beside_wild_rows(struct trial *trial, const struct compute_settings *settings)
{
    for (const struct mixture_case *shape = shapes; shape < shapes + LENGTH(shapes); shape++) {
        const struct blobs blobs = trial_blobs(trial, 3, shape->dimensions, shape->components, 1);
        const struct mixture_terms terms = reference_terms(trial, shape, &blobs);
        struct classifier classifier = take_classifier(trial, settings, &terms);
        const float calm = classifier_score(&classifier, &blobs.rows, NULL).log_densities[1];
        blobs.values[0] = NAN;
        matrix_set_row(&blobs.rows, 0, blobs.values);
        blobs.values[0] = 1e30;
        matrix_set_row(&blobs.rows, 2, blobs.values);
        const struct block_scores scores = classifier_score(&classifier, &blobs.rows, NULL);
        assert_true(scores.log_densities[1] == calm);
        assert_true(scores.log_densities[2] < -100);
        double total = 0;
        for (int c = 0; c < terms.count; c++)
            total += scores.responsibilities[c * BLOCK_ROWS + 2];
        assert_near(total, 1, 1e-5);
    }
}

static void a_wild_row_is_unlikely_and_spoils_no_other(void **state)
{
    (void)state;
    with_every_variant(score_beside_wild_rows);
}

static void correlate_in_cuts(struct trial *trial, const struct compute_settings *settings)
{
    static const int lengths[] = {1, 6, 125};
    correlator *correlate = correlator_choose(settings);
    for (const int *length = lengths; length < lengths + LENGTH(lengths); length++) {
        const int samples = *length - 1 + BLOCK_ROWS + CORRELATOR_SLACK;
        float *taps = GUARDED(trial, float, *length), *trace = GUARDED(trial, float, samples);
        float *whole = GUARDED(trial, float, BLOCK_ROWS + CORRELATOR_SLACK);
        for (int i = 0; i < *length; i++)
            taps[i] = (float)random_normal(&trial->random);
        for (int i = 0; i < samples - CORRELATOR_SLACK; i++)
            trace[i] = (float)random_normal(&trial->random);
        correlate(taps, *length, trace, whole, BLOCK_ROWS);
        for (int i = 0; i < BLOCK_ROWS; i++) {
            double sum = 0;
            for (int j = 0; j < *length; j++)
                sum += (double)taps[j] * trace[i + j];
            assert_near(whole[i], sum, 1e-6 * *length);
        }
        for (const struct span *cut = cuts; cut < cuts + LENGTH(cuts); cut++) {
            float *part = GUARDED(trial, float, cut->count + CORRELATOR_SLACK);
            correlate(taps, *length, trace + cut->first, part, (int)cut->count);
            assert_memory_equal(part, whole + cut->first, cut->count * sizeof *part);
        }
    }
}

static void a_correlator_is_right_and_the_same_in_any_block(void **state)
{
    (void)state;
    with_every_variant(correlate_in_cuts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_projector_gives_the_bytes_of_project_in_any_block),
        cmocka_unit_test(a_classifier_is_right_and_the_same_in_any_block),
        cmocka_unit_test(a_wild_row_is_unlikely_and_spoils_no_other),
        cmocka_unit_test(a_correlator_is_right_and_the_same_in_any_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
