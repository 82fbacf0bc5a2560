/* Arrays as C programs give them. The Python package's tests cover their sorting. */
#include "../check.h"
#include "input/reader.h"

/* More frames than a feed asks for at once. */
enum { FRAMES = 600000, CHANNELS = 2 };

static const struct input_settings SETTINGS = {.sample_rate = 25000};

/* Each value is its own place. The context is the first frame that cannot be read. */
static bool count_up(void *context, int64_t first, int64_t count, void *frames)
{
    for (int64_t i = 0; i < count * CHANNELS; i++)
        ((int32_t *)frames)[i] = (int32_t)(first * CHANNELS + i);
    return first + count <= *(const int64_t *)context;
}

static void frames_are_read_in_pieces_until_one_fails(void **state)
{
    (void)state;
    int64_t readable = FRAMES;
    const int64_t breaks[] = {7};
    const sieve_array array = {.type = "int32",
                               .rank = 2,
                               .shape = {FRAMES, CHANNELS},
                               .breaks = breaks,
                               .break_count = 1,
                               .read = count_up,
                               .context = &readable};
    sieve_error error;
    AUTO(input) input = {0};
    assert_true(input_view(&array, &SETTINGS, NULL, &input, &error));
    AUTO(pool) pool = {0};
    int32_t *values = TAKE(&pool, int32_t, (int64_t)FRAMES * CHANNELS);
    const struct recording *recording = &input.recording;
    assert_true(recording->read(recording, 0, FRAMES, values, &error));
    for (int i = 0; i < FRAMES * CHANNELS; i++)
        assert_int_equal(values[i], i);
    assert_int_equal(recording->exclusion_count, 1);
    assert_int_equal(recording->exclusions->first, breaks[0] - 1);

    readable = 10;
    assert_false(recording->read(recording, 0, FRAMES, values, &error));
    assert_int_equal(error.status, SIEVE_SYSTEM);
}

static void descriptions_that_cannot_be_true_are_refused(void **state)
{
    (void)state;
    static const int16_t values[8] = {0};
    const int64_t falling[] = {3, 2}, past[] = {4};
    const sieve_array arrays[] = {
        {values, .rank = 2, .shape = {4, 2}},
        {NULL, "int16", .rank = 2, .shape = {4, 2}},
        {values, "int16", .rank = 2, .shape = {4, 2}, .read = count_up},
        {values, "int16", .rank = 2, .shape = {-4, 2}},
        {values, "int16", .rank = 2, .shape = {INT64_MAX, 2}},
        {NULL, "int16", .rank = 3, .shape = {2, 2, 2}, .read = count_up},
        {values, "int16", .rank = 2, .shape = {4, 2}, .breaks = falling, .break_count = 2},
        {values, "int16", .rank = 2, .shape = {4, 2}, .breaks = past, .break_count = 1},
        {values, "int16", .rank = 3, .shape = {2, 2, 2}, .breaks = past, .break_count = 1},
    };
    for (int i = 0; i < LENGTH(arrays); i++) {
        sieve_error error;
        AUTO(input) input = {0};
        assert_false(input_view(&arrays[i], &SETTINGS, NULL, &input, &error));
        assert_int_equal(error.status, SIEVE_BAD_INPUT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_are_read_in_pieces_until_one_fails),
        cmocka_unit_test(descriptions_that_cannot_be_true_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
