/* What the command's tests cannot time: events in the middle of writing. */
#include "../check.h"

#include "input/reader.h"
#include "output/overwrite.h"

#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char summary[] = "{\"spikesieve\": \"0\"}";

static int enter_scratch(void **state)
{
    *state = strdup(P_tmpdir "/spikesieve-test-XXXXXX");
    return *state && mkdtemp(*state) ? chdir(*state) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int remove_scratch(void **state)
{
    const int status = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return status;
}

static size_t count_paths(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void touch(const char *path)
{
    FILE *file = fopen(path, "w");
    assert_true(file && fclose(file) == 0);
}

static bool fill_text(FILE *file, const void *content)
{
    fputs(content, file);
    return true;
}

static bool stage(const char *destination, bool replace, struct directory *folder,
                  sieve_error *error)
{
    return directory_begin(destination, replace, NULL, folder, error) &&
           directory_write(folder, "summary.json", fill_text, summary, error);
}

static void write_result(const char *destination, bool replace)
{
    sieve_error error;
    AUTO(directory) folder = {0};
    assert_succeeds(stage(destination, replace, &folder, &error), error);
    assert_succeeds(directory_commit(&folder, &error), error);
}

static void be_killed_while_writing(const char *destination, int number)
{
    const pid_t child = fork();
    if (child == 0) {
        sieve_error error;
        struct directory folder = {0};
        signal(number, SIG_DFL);
        if (stage(destination, true, &folder, &error) &&
            directory_write(&folder, "units.csv", fill_text, "", &error))
            raise(number);
        _exit(1);
    }
    int status = 0;
    assert_true(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    assert_int_equal(WTERMSIG(status), number);
}

static void a_killed_run_leaves_no_result_and_blocks_nothing(void **state)
{
    (void)state;
    be_killed_while_writing("out", SIGKILL);
    assert_int_equal(count_paths("*"), 0);
    write_result("out", false);
    be_killed_while_writing("out", SIGKILL);
    assert_int_equal(count_paths("out/*"), 1);
    write_result("out", true);
    assert_int_equal(count_paths("out/*"), 1);
    assert_int_equal(count_paths(WORKSPACE_PREFIX "*"), 0);
}

static void an_interrupted_run_leaves_only_the_earlier_result(void **state)
{
    (void)state;
    write_result("out", false);
    const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    for (int i = 0; i < LENGTH(numbers); i++) {
        be_killed_while_writing("out", numbers[i]);
        assert_int_equal(count_paths("out/*"), 1);
        assert_int_equal(count_paths(WORKSPACE_PREFIX "*"), 0);
    }
}

static void the_hosts_signal_handling_is_kept(void **state)
{
    (void)state;
    const sighandler_t hangup = signal(SIGHUP, SIG_IGN), interrupt = signal(SIGINT, SIG_DFL);
    sieve_error error;
    AUTO(directory) folder = {0};
    assert_succeeds(stage("out", false, &folder, &error), error);
    raise(SIGHUP);
    assert_succeeds(directory_commit(&folder, &error), error);
    assert_true(signal(SIGHUP, hangup) == SIG_IGN && signal(SIGINT, interrupt) == SIG_DFL);
}

static void half_moved_files_block_nothing(void **state)
{
    (void)state;
    be_killed_while_writing(".", SIGKILL);
    touch(MOVING_MARK);
    touch("labels.npy");
    write_result(".", false);
    assert_int_equal(count_paths("*"), 1);
    assert_int_equal(count_paths(WORKSPACE_PREFIX "*"), 0);
}

static void notes_added_during_the_run_are_kept(void **state)
{
    (void)state;
    write_result("out", false);
    sieve_error error;
    AUTO(directory) folder = {0};
    assert_succeeds(stage("out", true, &folder, &error), error);
    touch("out/notes.txt");
    assert_false(directory_commit(&folder, &error));
    assert_non_null(strstr(error.message, "notes.txt"));
    assert_int_equal(count_paths("out/*"), 2);
}

static void an_array_reads_back(void **state)
{
    (void)state;
    const int16_t values[] = {1, -2, 3, -4, 5, -6};
    sieve_error error;
    AUTO(directory) folder = {0};
    assert_succeeds(stage("out", false, &folder, &error), error);
    const struct array array = {values, DTYPE_INT16, 3, {2, 1, 3}};
    assert_succeeds(directory_write_array(&folder, "templates.npy", array, &error), error);
    assert_succeeds(directory_commit(&folder, &error), error);

    struct table_setting table = {.path = "out/templates.npy"};
    assert_succeeds(table_read(&table, &folder.pool, &error), error);
    assert_true(!table.path && table.rows == 2 && table.columns == 3);
    for (int i = 0; i < LENGTH(values); i++)
        assert_near(table.values[i], values[i], 0);
}

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, remove_scratch)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_killed_run_leaves_no_result_and_blocks_nothing),
        SCRATCH_TEST(an_interrupted_run_leaves_only_the_earlier_result),
        SCRATCH_TEST(the_hosts_signal_handling_is_kept),
        SCRATCH_TEST(half_moved_files_block_nothing),
        SCRATCH_TEST(notes_added_during_the_run_are_kept),
        SCRATCH_TEST(an_array_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
