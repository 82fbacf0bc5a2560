/* A simulation as a folder of files. Each array is written in its own pass over the spike train. */
#include "base/observer.h"
#include "compute/device.h"
#include "io/npy.h"
#include "io/reader.h"
#include "simulate/generator.h"
#include "simulate/play.h"

#include <inttypes.h>
#include <string.h>

enum { BLOCK_VALUES = 1 << 18 };

struct simulation {
    struct sieve_settings settings;
    struct generator *generator;
    const sieve_observer *observer;
    int threads;
};

/* A row is (channels, samples) for spikes, and (columns) for blobs. */
static struct array array_of_rows(const struct generator *generator, const double *values,
                                  enum dtype dtype, int64_t rows)
{
    const struct simulate_settings *settings = &generator->settings;
    if (settings->kind == SIMULATE_BLOBS)
        return (struct array){values, dtype, 2, {rows, generator->columns}};
    return (struct array){values, dtype, 3, {rows, settings->channels, settings->samples}};
}

static bool write_waveforms(FILE *file, const void *content)
{
    const struct simulation *simulation = content;
    struct generator *generator = simulation->generator;
    const enum dtype dtype = generator->settings.dtype;
    const int columns = generator->columns;
    const int64_t spikes = generator->settings.spikes, block = larger(BLOCK_VALUES / columns, 1);
    AUTO(pool) pool = {0};
    int *units = TAKE(&pool, int, block);
    double *values = TAKE(&pool, double, (block * columns));
    void *stored = pool_take(&pool, block * columns, dtype_size(dtype));
    TRY(units && values && stored);

    const struct array whole = array_of_rows(generator, NULL, dtype, spikes);
    npy_write_header(file, &whole);
    generator_rewind(generator);
    int64_t clipped = 0;
    for (int64_t first = 0; first < spikes && !ferror(file); first += block) {
        const int64_t rows = smaller(block, spikes - first);
        for (int64_t i = 0; i < rows; i++)
            units[i] = train_next(&generator->train).unit;
#pragma omp parallel for num_threads(simulation->threads) reduction(+ : clipped)
        for (int64_t i = 0; i < rows; i++) {
            generator_row(generator, first + i, units[i], values + i * columns);
            clipped += generator_narrow(generator, values + i * columns, stored, i * columns);
        }
        fwrite(stored, dtype_size(dtype), (size_t)(rows * columns), file);
        observer_progress(simulation->observer, "simulating", (double)(first + rows) / spikes);
    }
    if (clipped > 0)
        observer_note(simulation->observer,
                      "%" PRId64 " values were clipped; a wider simulate.dtype would hold them",
                      clipped);
    return true;
}

/* The times, if the type is DTYPE_FLOAT64, or else the units. */
static bool write_events(FILE *file, struct generator *generator, enum dtype dtype)
{
    const int64_t spikes = generator->settings.spikes;
    npy_write_header(file, &(struct array){NULL, dtype, 1, {spikes}});
    generator_rewind(generator);
    for (int64_t row = 0; row < spikes && !ferror(file); row++) {
        const struct event event = train_next(&generator->train);
        const int32_t number = event.unit + 1;
        fwrite(dtype == DTYPE_FLOAT64 ? (const void *)&event.time : &number, dtype_size(dtype), 1,
               file);
    }
    return true;
}

static bool write_truth(FILE *file, const void *content)
{
    return write_events(file, ((const struct simulation *)content)->generator, DTYPE_INT32);
}

static bool write_times(FILE *file, const void *content)
{
    return write_events(file, ((const struct simulation *)content)->generator, DTYPE_FLOAT64);
}

static bool write_settings(FILE *file, const void *content)
{
    settings_write_simulation(content, file);
    return true;
}

static bool write_summary(FILE *file, const void *content)
{
    const struct simulate_settings *settings = content;
    fprintf(file,
            "{\n \"spikesieve\": \"%s\",\n \"simulated\": true,\n \"spikes\": %" PRId64
            ",\n \"units\": %d\n}\n",
            SIEVE_VERSION, settings->spikes, settings->units);
    return true;
}

static bool write_files(const struct simulation *simulation, struct folder *folder,
                        sieve_error *error)
{
    const struct generator *generator = simulation->generator;
    const struct array templates =
        array_of_rows(generator, generator->templates, DTYPE_FLOAT64, generator->settings.units);
    return folder_write(folder, "waveforms.npy", write_waveforms, simulation, error) &&
           folder_write(folder, "truth.npy", write_truth, simulation, error) &&
           folder_write(folder, "times.npy", write_times, simulation, error) &&
           folder_write_array(folder, "templates.npy", templates, error) &&
           folder_write(folder, "run.prm", write_settings, &simulation->settings, error) &&
           folder_write(folder, "summary.json", write_summary, &generator->settings, error);
}

bool sieve_simulate(const sieve_settings *settings, bool replace, const sieve_observer *observer,
                    sieve_error *error)
{
    if (!settings->output.dir)
        return FAIL(error, SIEVE_BAD_SETTING, "no folder to write: give -o DIR, or set output.dir");
    if (strcmp(settings->output.dir, "-") == 0)
        return simulate_play(settings, stdout, error);
    AUTO(pool) pool = {0};
    AUTO(generator) generator = {0};
    struct simulation simulation = {*settings, &generator, observer,
                                    compute_threads(&settings->compute)};
    TRY(table_read(&simulation.settings.simulate.means, &pool, error));
    TRY(generator_create(&simulation.settings.simulate, settings->seed, &generator, error));

    AUTO(folder) folder = {0};
    const char *const inputs[] = {settings->simulate.means.path, NULL};
    TRY(folder_begin(settings->output.dir, replace, inputs, &folder, error));
    TRY(write_files(&simulation, &folder, error) && folder_commit(&folder, error));
    observer_note(observer, "wrote %" PRId64 " spikes of %d units, over %.1f s, into %s",
                  generator.settings.spikes, generator.settings.units, generator.train.now,
                  settings->output.dir);
    return true;
}
