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
    struct random random = random_start(1, 0);
    char bytes[sizeof(double) * FRAMES * CHANNELS];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(random_bits(&random) & 0xbf); /* no exponent of all ones */
    for (enum dtype dtype = DTYPE_INT8; dtype <= DTYPE_FLOAT64; dtype++) {
        const size_t frame = CHANNELS * dtype_size(dtype);
        AUTO(scratch) head = write_scratch(bytes, CUT * frame, HEADER);
        AUTO(scratch) tail = write_scratch(bytes + CUT * frame, (FRAMES - CUT) * frame, HEADER);
        struct input_settings settings = raw_settings(head.path, dtype, CHANNELS);
        settings.extra_paths = &(struct extra_path){.path = tail.path};
        settings.extra_count = 1;
        settings.offset = HEADER;
        AUTO(input) input = {0};
        assert_succeeds(input_open(&settings, NULL, &input, &error), error);

        const struct recording *recording = &input.recording;
        assert_int_equal(recording->frames, FRAMES);
        assert_int_equal(recording->dtype, dtype);
        for (int trial = 0; trial < 40; trial++) {
            char ours[sizeof bytes];
            const int64_t first = random_below(&random, FRAMES);
            const int64_t count = 1 + random_below(&random, FRAMES - first);
            assert_succeeds(recording->read(recording, first, count, ours, &error), error);
            assert_memory_equal(ours, bytes + first * frame, count * frame);
            recording_release(recording, first, count);
        }
    }
}

static void test_exclusions_stay_sorted_and_cover_what_was_asked(void **state)
{
    (void)state;
    enum { FRAMES = 400 };
    struct random random = random_start(2, 0);
    AUTO(recording) recording = {.frames = FRAMES};
    bool asked[FRAMES] = {0};
    for (int trial = 0; trial < 40; trial++) {
        const struct exclusion exclusion = {random_below(&random, FRAMES + 20) - 10,
                                            random_below(&random, 20), "gap"};
        assert_succeeds(recording_exclude(&recording, exclusion, &error), error);
        for (int64_t frame = 0; frame < FRAMES; frame++) {
            asked[frame] |= frame >= exclusion.first && frame < exclusion.first + exclusion.count;
            const int64_t next = recording_next_exclusion(&recording, frame);
            assert_int_equal(asked[frame], next < recording.exclusion_count &&
                                               recording.exclusions[next].first <= frame);
        }
    }
    for (const struct exclusion *exclusion = recording.exclusions + 1;
         exclusion < recording.exclusions + recording.exclusion_count; exclusion++)
        assert_true(exclusion->first >= exclusion[-1].first + exclusion[-1].count);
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
    const struct recording *recording = &input.recording;
    assert_int_equal(recording->frames, last + 1);

    int16_t read[2 * BLOCK] = {0};
    const long before = resident_bytes();
    for (int64_t first = last + 1 - (int64_t)BLOCK * BLOCKS; first < last; first += BLOCK) {
        assert_succeeds(recording->read(recording, first, BLOCK, read, &error), error);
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
        cmocka_unit_test(test_exclusions_stay_sorted_and_cover_what_was_asked),
        cmocka_unit_test(test_frames_past_32_bits_are_found_and_memory_stays_flat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
