#include "../check.h"

#include "base/random.h"
#include "settings/table.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static sieve_error error;

static int create(void **state)
{
    *state = sieve_settings_create(&error);
    return *state ? 0 : -1;
}

static int destroy(void **state)
{
    sieve_settings_free(*state);
    return 0;
}

static bool load(sieve_settings *settings, const char *text)
{
    char path[] = "/tmp/settings-XXXXXX";
    const int file = mkstemp(path);
    assert_int_equal(write(file, text, strlen(text)), strlen(text));
    close(file);
    const bool loaded = sieve_settings_load(settings, path, &error);
    unlink(path);
    return loaded;
}

static void assert_refused(bool accepted, const char *message)
{
    assert_false(accepted);
    assert_int_equal(error.status, SIEVE_BAD_SETTING);
    if (!strstr(error.message, message))
        fail_msg("'%s' lacks '%s'", error.message, message);
}

/* Settings made by writing these and loading the text. */
static sieve_settings *written_and_loaded(const sieve_settings *settings)
{
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    settings_write(settings, file);
    assert_int_equal(fclose(file), 0);
    sieve_settings *loaded = sieve_settings_create(&error);
    assert_succeeds(load(loaded, text), error);
    free(text);
    return loaded;
}

static void test_defaults(void **state)
{
    const sieve_settings *settings = *state;
    assert_int_equal(settings->seed, 1);
    assert_null(settings->input.path);
    assert_int_equal(settings->cluster.method, CLUSTER_TMIX);
    assert_int_equal(settings->cluster.k, AUTOMATIC);
    assert_int_equal(settings->cluster.max_iter, 300);
    assert_near(settings->cluster.tolerance, 1e-4, 0);
    assert_near(settings->cluster.variance_floor, 1e-6, 0);
    assert_int_equal(settings->compute.precision, PRECISION_SINGLE);
}

static void test_every_key_fits_its_field(void **state)
{
    (void)state;
    const size_t sizes[] = {[KEY_REAL] = sizeof(double),
                            [KEY_CHOICE] = sizeof(int),
                            [KEY_CHOICES] = sizeof(unsigned),
                            [KEY_NAME] = sizeof(char *),
                            [KEY_PATH] = sizeof(char *),
                            [KEY_INPUTS] = sizeof(char *),
                            [KEY_GPUS] = sizeof(struct gpus_setting),
                            [KEY_GROUPS] = sizeof(struct groups_setting),
                            [KEY_TABLE] = sizeof(struct table_setting)};
    for (const struct key *key = KEYS; key->name; key++) {
        if (key->type == KEY_WHOLE)
            assert_true(key->most <= (key->size == sizeof(int) ? INT32_MAX : 0x1p53 - 1));
        else
            assert_int_equal(key->size, sizes[key->type]);
        assert_true(!key->automatic || key->least > AUTOMATIC);
        assert_ptr_equal(key_find(key->name, &error), key);
    }
}

static void test_numbers_keep_to_their_ranges(void **state)
{
    const char *const never[] = {"", "nan", "inf", "-inf", "1e999", "1,5", "2 2", "two", "5x"};
    for (const struct key *key = KEYS; key->name; key++) {
        if (key->type != KEY_WHOLE && key->type != KEY_REAL)
            continue;
        const double values[] = {key->least, key->most, key->least - 1, key->most + 1};
        for (int i = 0; i < LENGTH(values); i++) {
            char text[32];
            snprintf(text, sizeof text, "%.17g", values[i]);
            assert_int_equal(sieve_settings_set(*state, key->name, text, &error), i < 2);
        }
        for (int i = 0; i < LENGTH(never); i++)
            assert_refused(sieve_settings_set(*state, key->name, never[i], &error),
                           key_allowed(key).text);
        assert_int_equal(sieve_settings_set(*state, key->name, "Auto", &error), key->automatic);
    }
}

static void test_a_file_as_people_type_it(void **state)
{
    const sieve_settings *settings = *state;
    assert_succeeds(load(*state, "\xEF\xBB\xBF"
                                 "seed = 4294967301; // not 5\r\n"
                                 "Cluster: { K = 5.0, tolerance = 1 /* \"[ */\r\n"
                                 "  method = KMeans; covariance = \"DIAG\"\r\n"
                                 "  centers = [[0, 4.5], (-8, 5000000000)]; }\r\n"
                                 "input.path = \"/a [1] #2 \\\"3\\\" \\\\.npy\" # no newline"),
                    error);
    assert_int_equal(settings->seed, 4294967301);
    assert_int_equal(settings->cluster.k, 5);
    assert_near(settings->cluster.tolerance, 1, 0);
    assert_int_equal(settings->cluster.method, CLUSTER_KMEANS);
    assert_int_equal(settings->cluster.covariance, COVARIANCE_DIAGONAL);
    assert_int_equal(settings->cluster.centers.rows, 2);
    assert_int_equal(settings->cluster.centers.columns, 2);
    const double centres[] = {0, 4.5, -8, 5e9};
    assert_memory_equal(settings->cluster.centers.values, centres, sizeof centres);
    assert_string_equal(settings->input.path, "/a [1] #2 \"3\" \\.npy");
}

static void test_faults_in_a_file_are_placed(void **state)
{
    const char *const cases[][2] = {
        {"\ncluster = {\n k = 4294967301; }", "line 3: cluster.k must be auto or a whole number"},
        {"cluster.k = 0x100000005", "line 1: cluster.k must be"},
        {"seed = 18446744073709551617L", "seed must be"},
        {"# one\r# two\r\nseed = -1\r", "line 3: seed must be"},
        {"cluster.k = 2.5", "not '2.5'"},
        {"cluster.k = (1, 2)", "not a list"},
        {"cluster = { k = { } }", "not a group"},
        {"cluster = 5", "cluster is a group"},
        {"cluster.k = 2\ncluster = { k = 3 }", "line 2: cluster.k was already set on line 1"},
        {"cluster.centers = ((1, 2),\n (3))", "line 2: the rows of cluster.centers must be equal"},
        {"cluster.centers = (1, 2)", "row 1 is not a list of numbers"},
        {"cluster.centers = ((1, nan))", "value 2 in row 1"},
        {"cluster.centers = ((1 2))", "line 1: syntax error"},
        {"seed = 2\n/* open\nseed = 3", "line 2: a comment has no closing"},
        {"\ninput.path = \"C:\\data\\\"\n", "line 2: a string has no closing quote"},
    };
    for (int i = 0; i < LENGTH(cases); i++)
        assert_refused(load(*state, cases[i][0]), cases[i][1]);
}

static void test_the_nearest_key_is_suggested(void **state)
{
    const char *const cases[][2] = {{"cluster.centres", "mean cluster.centers?"},
                                    {"k", "mean cluster.k?"},
                                    {"pca.k", "mean cluster.k?"},
                                    {"clutser.method", "mean cluster.method?"},
                                    {"cluster.seed", "mean seed?"},
                                    {"threads", "mean compute.threads?"},
                                    {"cluster.maxiter", "mean cluster.max_iter?"}};
    for (int i = 0; i < LENGTH(cases); i++)
        assert_refused(sieve_settings_set(*state, cases[i][0], "1", &error), cases[i][1]);
}

/* Random numbers of any size and paths of any bytes come back exactly. */
static void test_written_settings_load_back(void **state)
{
    sieve_settings settings = *(sieve_settings *)*state;
    struct random random = random_start(1, 0);
    for (int trial = 0; trial < 100; trial++) {
        double centres[6];
        for (int i = 0; i < LENGTH(centres); i++)
            centres[i] = ldexp(random_normal(&random), (int)random_below(&random, 2060) - 1060);
        char path[40] = "/";
        for (int i = 1; i < LENGTH(path) - 1; i++)
            path[i] = (char)(i % 4 ? 1 + random_below(&random, 255) : "\\\""[trial % 2]);
        settings.input.path = path;
        settings.seed = random_below(&random, 1000000000000000);
        settings.cluster.k = trial;
        settings.cluster.tolerance = random_uniform(&random);
        settings.cluster.covariance = trial % 4;
        settings.cluster.centers = (struct table_setting){NULL, centres, 3, 2};

        sieve_settings *loaded = written_and_loaded(&settings);
        assert_string_equal(loaded->input.path, path);
        assert_int_equal(loaded->seed, settings.seed);
        assert_int_equal(loaded->cluster.k, trial);
        assert_int_equal(loaded->cluster.covariance, trial % 4);
        assert_near(loaded->cluster.tolerance, settings.cluster.tolerance, 0);
        assert_memory_equal(loaded->cluster.centers.values, centres, sizeof centres);
        sieve_settings_free(loaded);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_defaults, create, destroy),
        cmocka_unit_test(test_every_key_fits_its_field),
        cmocka_unit_test_setup_teardown(test_numbers_keep_to_their_ranges, create, destroy),
        cmocka_unit_test_setup_teardown(test_a_file_as_people_type_it, create, destroy),
        cmocka_unit_test_setup_teardown(test_faults_in_a_file_are_placed, create, destroy),
        cmocka_unit_test_setup_teardown(test_the_nearest_key_is_suggested, create, destroy),
        cmocka_unit_test_setup_teardown(test_written_settings_load_back, create, destroy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
