#include "../check.h"

#include "compute/cpu/pass.h"

/* A part's sums are the rows that it covers. */
enum { FIRST, END, PARTS };

static void note_span(const void *context, const struct row_block *part, double *sums)
{
    (void)context;
    sums[FIRST] += part->span.first;
    sums[END] += part->span.first + part->span.count;
    sums[PARTS]++;
}

static void append_span(const void *context, double *sums, double *total, void *scratch)
{
    (void)scratch;
    const struct span *whole = context;
    assert_near(sums[FIRST], total[END], 0);
    assert_near(fmod(sums[FIRST] - whole->first, TILE_ROWS), 0, 0);
    total[END] = sums[END];
    total[PARTS] += sums[PARTS];
}

static int count_parts(struct span span, int64_t sums_length, int threads)
{
    AUTO(team) team = {.threads = threads};
    AUTO(pool) pool = {0};
    double *total = TAKE(&pool, double, sums_length);
    assert_non_null(total);
    const struct pass pass = {.span = span,
                              .row_cost = 1000,
                              .sums_length = sums_length,
                              .context = &span,
                              .work = note_span,
                              .combine = append_span};
    sieve_error error;
    assert_succeeds(pass_run(&team, &pass, total, &error), error);
    assert_near(total[FIRST], span.first, 0);
    assert_near(total[END], span.first + span.count, 0);
    assert_true(team.partial_sums.bytes <= 17 << 20);
    return (int)total[PARTS];
}

static void parts_cover_the_span_in_order_at_any_thread_count(void **state)
{
    (void)state;
    const struct span spans[] = {{0, 1}, {7, 4095}, {5, 70001}, {1L << 33, (1L << 35) + 1}};
    for (int i = 0; i < LENGTH(spans); i++)
        for (int64_t length = 3; length < 200000; length *= 200) {
            const int parts = count_parts(spans[i], length, 1);
            assert_int_equal(parts > 1, spans[i].count > 5000);
            assert_int_equal(count_parts(spans[i], length, 3), parts);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_cover_the_span_in_order_at_any_thread_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
