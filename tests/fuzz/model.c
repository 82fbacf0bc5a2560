/* The first file is a model.json. One that loads is applied to rows, or a trace, of its shape. */
#include "model/model.h"
#include "base/random.h"
#include "harness.h"
#include "model/load.h"

enum { ROWS = 12, FRAMES = 1500, FRAMES_A_SPIKE = 300, MOST_VALUES = 1 << 16 };

static bool write_input(const char *path, int64_t rows, int columns, sieve_error *error)
{
    FILE *file = rows * columns <= MOST_VALUES ? fopen(path, "we") : NULL;
    if (!file)
        return FAIL(error, SIEVE_SYSTEM, "no input was made");
    struct random random = random_start(1, 0);
    for (int64_t i = 0; i < rows * columns; i++) {
        const bool peak = i / columns % FRAMES_A_SPIKE == FRAMES_A_SPIKE / 2;
        fwrite(&(int16_t){(int16_t)(15 * random_normal(&random) - 400 * peak)}, 2, 1, file);
    }
    return fclose(file) == 0 || FAIL(error, SIEVE_SYSTEM, "no input was made");
}

bool fuzz_target(struct bundle *bundle, sieve_error *error)
{
    AUTO(model) model = {0};
    TRY(model_load_to_sort(bundle->first, WHOLE_RESULT, &model, error));
    struct input_settings *input = &bundle->settings->input;
    const int columns = model.detection.columns;
    *input = (struct input_settings){.path = bundle_path(bundle, "made.bin"),
                                     .model = bundle->first,
                                     .check_model = TOGGLE_ON,
                                     .format = columns ? FORMAT_RAW : FORMAT_BINARY,
                                     .dtype = DTYPE_INT16,
                                     .channels = columns ? columns : model.channels,
                                     .samples = columns ? AUTOMATIC : model.samples,
                                     .sample_rate = model.sample_rate};
    if (columns)
        input->groups =
            (struct groups_setting){0, 1, &model.channels, model.detection.group.channels};
    TRY(columns ? write_input(input->path, FRAMES, columns, error)
                : write_input(input->path, ROWS, model_columns(&model), error));
    bundle->settings->output = (struct output_settings){.dir = bundle_path(bundle, "sorted")};
    sieve_result *result = sieve_sort(bundle->settings, false, &FUZZ_OBSERVER, error);
    const bool sorted = result;
    sieve_result_free(result);
    return sorted;
}
