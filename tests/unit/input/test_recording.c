/* Frames from files: joined, converted, far along, and let go again. */
#include "../check.h"

#include "base/random.h"
#include "input/reader.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static sieve_error error;

struct scratch {
    char path[64];
};

static void scratch_free(struct scratch *scratch)
{
    unlink(scratch->path);
}

/* What lies before `start` is a hole. */
static struct scratch write_scratch(const void *bytes, size_t size, int64_t start)
{
    struct scratch scratch = {P_tmpdir "/spikesieve-test-XXXXXX"};
    const int file = mkstemp(scratch.path);
    assert_int_equal(pwrite(file, bytes, size, start), size);
    close(file);
    return scratch;
}

static struct input_settings raw_settings(const char *path, enum dtype dtype, int channels)
{
    return (struct input_settings){.path = path,
                                   .format = FORMAT_RAW,
                                   .dtype = dtype,
                                   .channels = channels,
                                   .sample_rate = 3e4};
}

static void test_joined_files_read_as_one_array_does(void **state)
{
    (void)state;
    enum { CHANNELS = 3, FRAMES = 200, CUT = 77, HEADER = 5 };
    const double centre[CHANNELS] = {32768.25, 0, -1.5};
    struct random random = random_start(1, 0);
    char bytes[sizeof(double) * FRAMES * CHANNELS];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(random_bits(&random) & 0xbf); /* no exponent of all ones */
    for (enum dtype dtype = DTYPE_INT8; dtype <= DTYPE_FLOAT64; dtype++) {
        const size_t frame = CHANNELS * dtype_size(dtype);
        AUTO(scratch) head = write_scratch(bytes, CUT * frame, HEADER);
        AUTO(scratch) tail = write_scratch(bytes + CUT * frame, (FRAMES - CUT) * frame, HEADER);
        struct input_settings settings = raw_settings(head.path, dtype, CHANNELS);
        settings.later_paths = &(struct later_path){.path = tail.path};
        settings.later_count = 1;
        settings.offset = HEADER;
        AUTO(input) input = {0};
        assert_succeeds(input_open(&settings, NULL, &input, &error), error);

        const struct rows rows = rows_packed(bytes, dtype, FRAMES, 1, CHANNELS);
        const struct source plain = rows_source(&rows), *frames = &input.recording.frames;
        assert_int_equal(frames->rows, FRAMES);
        for (int trial = 0; trial < 40; trial++) {
            double ours[FRAMES * CHANNELS] = {0}, expected[FRAMES * CHANNELS] = {0};
            const int64_t first = random_below(&random, FRAMES);
            struct matrix block = {ours, 1 + random_below(&random, FRAMES - first), CHANNELS,
                                   trial % 2};
            frames->read(frames, first, trial & 2 ? centre : NULL, &block);
            block.values = expected;
            plain.read(&plain, first, trial & 2 ? centre : NULL, &block);
            assert_memory_equal(ours, expected, sizeof ours);
            recording_release(&input.recording, first, block.rows);
        }
    }
}

static long resident_bytes(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    assert_non_null(fgets(line, sizeof line, file));
    fclose(file);
    return strtol(strchr(line, ' '), NULL, 10) * sysconf(_SC_PAGESIZE);
}

static void test_frames_past_32_bits_are_found_and_memory_stays_flat(void **state)
{
    (void)state;
    enum { BLOCK = 10000, BLOCKS = 2000 };
    const int64_t last = (1LL << 32) + 12345;
    const int16_t values[] = {-7, 9};
    AUTO(scratch) file = write_scratch(values, sizeof values, last * (int64_t)sizeof values);
    const struct input_settings settings = raw_settings(file.path, DTYPE_INT16, 2);
    AUTO(input) input = {0};
    assert_succeeds(input_open(&settings, NULL, &input, &error), error);
    const struct source *frames = &input.recording.frames;
    assert_int_equal(frames->rows, last + 1);

    float read[2 * BLOCK] = {0};
    const long before = resident_bytes();
    for (int64_t first = last + 1 - (int64_t)BLOCK * BLOCKS; first < last; first += BLOCK) {
        frames->read(frames, first, NULL, &(struct matrix){read, BLOCK, 2, PRECISION_SINGLE});
        recording_release(&input.recording, first, BLOCK);
    }
    assert_near(read[2 * BLOCK - 2], -7, 0);
    assert_near(read[2 * BLOCK - 1], 9, 0);
    assert_true(resident_bytes() - before < 16000000); /* of 80 MB read */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_joined_files_read_as_one_array_does),
        cmocka_unit_test(test_frames_past_32_bits_are_found_and_memory_stays_flat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
