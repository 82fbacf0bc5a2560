/* Every reader: the first file as spikes or a recording, as labels and as a table, and then the
 * whole folder. Whatever is accepted is read through, and must be finite. */
#include "harness.h"
#include "input/infer/resolve_layout.h"
#include "input/labels.h"

#include <math.h>
#include <stdlib.h>

enum { BLOCK = 100 };

static bool read_through(const struct source *source, sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct matrix block =
        matrix_take(&pool, smaller(BLOCK, source->rows), source->columns, PRECISION_DOUBLE);
    TRY(pool_check(&pool, error));
    for (int64_t first = 0; first < source->rows; first += BLOCK) {
        block.rows = smaller(BLOCK, source->rows - first);
        source->read(source, first, NULL, &block);
        for (int64_t i = 0; i < block.rows * block.columns; i++)
            if (!isfinite(((const double *)block.values)[i]))
                abort();
    }
    return true;
}

static bool read_recording(const struct recording *recording, sieve_error *error)
{
    int64_t ends[] = {0, recording->frames - 1};
    double times[2];
    AUTO(dataset) spikes = {.rows.count = 2, .timestamps = ends, .times = times};
    recording_stamp(recording, &spikes);
    AUTO(pool) pool = {0};
    char *block = TAKE(&pool, char, BLOCK *recording_frame_bytes(recording));
    TRY(pool_check(&pool, error));
    for (int64_t first = 0; first < recording->frames; first += BLOCK)
        TRY(recording->read(recording, first, smaller(BLOCK, recording->frames - first), block,
                            error));
    return true;
}

static bool read_input(struct input_settings settings, const char *path, sieve_error *error)
{
    AUTO(input) input = {0};
    settings.path = path;
    TRY(input_open(&settings, &FUZZ_OBSERVER, &input, error));
    if (input.continuous)
        return read_recording(&input.recording, error);
    for (int i = 0; i < input.dataset_count; i++) {
        struct dataset *dataset = &input.datasets[i];
        struct input_settings resolved = settings;
        TRY(resolve_layout(dataset, &resolved, &FUZZ_OBSERVER, error));
        const struct source spikes = rows_source(&dataset->rows);
        TRY(read_through(&spikes, error));
        for (int64_t row = 0; dataset->times && row < spikes.rows; row++)
            if (!isfinite(dataset->times[row]))
                abort();
    }
    return true;
}

bool fuzz_target(struct bundle *bundle, sieve_error *error)
{
    struct input_settings *settings = &bundle->settings->input;
    AUTO(labels) labels = {0};
    labels_open(&(struct input_settings){.path = bundle->first}, &FUZZ_OBSERVER, &labels, error);
    table_read(&(struct table_setting){.path = bundle->first}, &bundle->pool, error);
    settings->probe = bundle_find(bundle, "probe.json");
    settings->times = bundle_find(bundle, "times.csv");
    read_input(*settings, bundle->folder, error);
    return read_input(*settings, bundle->first, error);
}
