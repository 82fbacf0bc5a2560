#include "../check.h"

#include "base/memory.h"
#include "base/random.h"
#include "formats/text/dialect.h"

#include <stdlib.h>
#include <string.h>

static struct text text_of(const char *string)
{
    return (struct text){string, string + strlen(string)};
}

static void assert_same_as_strtod(const char *string)
{
    double value = 0;
    if (!field_to_number(text_of(string), '.', &value) || value != strtod(string, NULL))
        fail_msg("%s gave %.17g", string, value);
}

static void numbers_round_as_strtod_does(void **state)
{
    (void)state;
    static const char *const hard[] = {"9007199254740993",
                                       "9007199254740993.001",
                                       "1e23",
                                       "5e-324",
                                       "+.5",
                                       "5.",
                                       "1E+2",
                                       "1e99999999999999999999",
                                       "0e999"};
    for (int i = 0; i < LENGTH(hard); i++)
        assert_same_as_strtod(hard[i]);
}

static void only_whole_numbers_are_numbers(void **state)
{
    (void)state;
    static const char *const bad[] = {"",   "-",   ".",    "e5",  "1e",    "1e+", "--1",
                                      "1x", "1,5", "0x10", "1 2", "1.2.3", "nano"};
    double value = 0;
    for (int i = 0; i < LENGTH(bad); i++)
        if (field_to_number(text_of(bad[i]), '.', &value))
            fail_msg("\"%s\" was read as %g", bad[i], value);
}

static void one_line_is_enough_for_a_stream(void **state)
{
    (void)state;
    static const char *const lines[] = {"1.5,-2,30", "1,5;-2;3e1;", " 1.5\t-2   30 # a remark",
                                        "\"1,5\", \"-2\", \"30\""};
    for (int i = 0; i < LENGTH(lines); i++) {
        sieve_error error;
        struct detected_dialect detected;
        assert_succeeds(dialect_detect(text_of(lines[i]), &detected, &error), error);
        assert_int_equal(detected.width, 3);
        const struct line_format format = {detected.dialect, 3, NULL};
        double values[3];
        assert_succeeds(line_read(text_of(lines[i]), &format, values, NULL, &error), error);
        assert_memory_equal(values, ((double[]){1.5, -2, 30}), sizeof values);
    }
}

/* The text has no byte to spare, so that a sanitizer sees any step outside it. */
static void any_text_has_a_body_or_is_refused(void **state)
{
    (void)state;
    static const char alphabet[] = "0011223,,;;..  \t\t\n\n\r\"\"#-et";
    struct random random = random_start(2, 0);
    int tables = 0;
    for (int trial = 0; trial < 20000; trial++) {
        const int64_t size = 1 + random_below(&random, 30);
        char *bytes = malloc((size_t)size);
        for (int64_t i = 0; i < size; i++)
            bytes[i] = alphabet[random_below(&random, sizeof alphabet - 1)];
        sieve_error error;
        struct detected_dialect detected;
        if (dialect_detect((struct text){bytes, bytes + size}, &detected, &error)) {
            assert_true(detected.body.start <= detected.model.start);
            tables++;
        }
        free(bytes);
    }
    assert_true(tables > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_round_as_strtod_does),
        cmocka_unit_test(only_whole_numbers_are_numbers),
        cmocka_unit_test(one_line_is_enough_for_a_stream),
        cmocka_unit_test(any_text_has_a_body_or_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
