/* A simulation as a folder of files. Each array is written in its own pass over the spike train. */
#include "base/observer.h"
#include "commands/simulate/play.h"
#include "commands/simulate/stand_in/stand_in.h"
#include "compute/device.h"
#include "formats/npy.h"
#include "input/reader.h"
#include "output/directory.h"

#include <inttypes.h>
#include <omp.h>
#include <string.h>

enum { BLOCK_VALUES = 1 << 18 };

/* A thread makes a stretch of a recording at a time. It must still pass over the others' stretches,
 * so more threads than this would gain little. */
enum { STRETCH_BYTES = 1 << 20, FEWEST_STRETCH_BLOCKS = 64, MOST_RECORDING_THREADS = 16 };

struct simulation {
    struct sieve_settings settings;
    struct generator *generator;
    struct trace *trace; /* for a recording */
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

static void note_clipping(const sieve_observer *observer, int64_t clipped)
{
    if (clipped > 0)
        observer_note(observer,
                      "%" PRId64 " values were clipped; a wider simulate.dtype would hold them",
                      clipped);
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
    note_clipping(simulation->observer, clipped);
    return true;
}

/* Fills `frames` with those from `first` up to `end`, and returns their bytes. */
static size_t make_stretch(struct trace *trace, int64_t first, int64_t end, char *frames)
{
    size_t bytes = 0;
    for (trace_seek(trace, first); trace->made < end;) {
        const size_t block = trace_advance(trace) * trace->frame_bytes;
        memcpy(frames + bytes, trace->block, block);
        bytes += block;
    }
    return bytes;
}

/* Each thread runs a simulation of its own. Returns false if memory runs out. */
static bool write_stretches(FILE *file, const struct simulation *simulation, int64_t length,
                            int64_t *clipped)
{
    const int64_t frames = simulation->trace->frames;
    AUTO(pool) pool = {0};
    AUTO(trace) copy = {0};
    struct trace *trace = omp_get_thread_num() == 0 ? simulation->trace : &copy;
    char *stretch = pool_take(&pool, length, simulation->trace->frame_bytes);
    sieve_error error;
    const bool ready =
        stretch && (trace != &copy || trace_create(&simulation->settings, &copy, &error));
#pragma omp for ordered schedule(static, 1)
    for (int64_t first = 0; first < frames; first += length) {
        if (!ready || ferror(file))
            continue;
        const size_t bytes = make_stretch(trace, first, smaller(first + length, frames), stretch);
#pragma omp ordered
        fwrite(stretch, 1, bytes, file);
        if (trace != &copy)
            observer_progress(simulation->observer, "simulating", (double)first / (double)frames);
    }
    *clipped = trace->clipped;
    return ready;
}

static int recording_threads(const struct simulation *simulation, int64_t stretch_length)
{
    return (int)smaller(smaller(simulation->threads, MOST_RECORDING_THREADS),
                        simulation->trace->frames / stretch_length + 1);
}

static bool write_recording(FILE *file, const void *content)
{
    const struct simulation *simulation = content;
    struct trace *trace = simulation->trace;
    const int64_t block = trace_generator(trace, 0)->settings.samples;
    const int64_t length = block * larger(STRETCH_BYTES / (block * (int64_t)trace->frame_bytes),
                                          FEWEST_STRETCH_BLOCKS);
    int64_t clipped = 0;
    bool written = true;
#pragma omp parallel num_threads(recording_threads(simulation, length)) reduction(+ : clipped) reduction(&& : written)
    written = write_stretches(file, simulation, length, &clipped);
    if (written && !ferror(file))
        trace_seek(trace, trace->frames); /* which counts the spikes */
    note_clipping(simulation->observer, clipped);
    return written;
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

static json_t *pack_summary(const struct simulate_settings *settings)
{
    return json_pack("{s:s, s:b, s:I, s:i}", "spikesieve", SIEVE_VERSION, "simulated", true,
                     "spikes", (json_int_t)settings->spikes, "units", settings->units);
}

static bool write_truth_files(const struct simulation *simulation, struct directory *folder,
                              sieve_error *error)
{
    const struct generator *generator = simulation->generator;
    const struct array templates =
        array_of_rows(generator, generator->templates, DTYPE_FLOAT64, generator->settings.units);
    return directory_write(folder, "truth.npy", write_truth, simulation, error) &&
           directory_write(folder, "times.npy", write_times, simulation, error) &&
           directory_write_array(folder, "templates.npy", templates, error) &&
           directory_write_summary(folder, pack_summary(&generator->settings), error);
}

/* Several groups keep their truth in a folder each, as their sort does. */
static bool write_groups(struct simulation *simulation, struct simulate_settings *total,
                         struct directory *folder, sieve_error *error)
{
    total->spikes = total->units = 0;
    for (int group = 0; group < simulation->trace->group_count; group++) {
        simulation->generator = trace_generator(simulation->trace, group);
        AUTO(directory) own = {0};
        TRY(directory_open_group(folder, group, &own, error) &&
            write_truth_files(simulation, &own, error) && directory_close_inner(&own, error));
        total->spikes += simulation->generator->settings.spikes;
        total->units += simulation->generator->settings.units;
    }
    return directory_write_summary(folder, pack_summary(total), error);
}

/* `total` gets the counts of spikes and units. */
static bool write_files(struct simulation *simulation, struct simulate_settings *total,
                        struct directory *folder, sieve_error *error)
{
    const struct trace *trace = simulation->trace;
    TRY(directory_write(folder, "run.prm", write_settings, &simulation->settings, error));
    TRY(trace ? directory_write(folder, "recording.bin", write_recording, simulation, error)
              : directory_write(folder, "waveforms.npy", write_waveforms, simulation, error));
    *total = simulation->generator->settings;
    return trace && trace->group_count > 1 ? write_groups(simulation, total, folder, error)
                                           : write_truth_files(simulation, folder, error);
}

bool sieve_simulate(const sieve_settings *settings, bool replace, const sieve_observer *observer,
                    sieve_error *error)
{
    if (!settings->output.dir && settings->stream.source != SOURCE_STDIN)
        return stand_in_serve(settings, observer, error);
    if (!settings->output.dir)
        return FAIL(error, SIEVE_BAD_SETTING, "no folder to write: give -o DIR, or set output.dir");
    if (strcmp(settings->output.dir, "-") == 0)
        return simulate_play(settings, stdout, error);
    AUTO(pool) pool = {0};
    AUTO(generator) generator = {0};
    AUTO(trace) trace = {0};
    struct simulation simulation = {*settings, &generator, NULL, observer,
                                    compute_threads(&settings->compute)};
    TRY(table_read(&simulation.settings.simulate.means, &pool, error));
    if (settings->simulate.kind == SIMULATE_RECORDING) {
        TRY(trace_create(&simulation.settings, &trace, error));
        simulation.trace = &trace;
        simulation.generator = trace_generator(&trace, 0);
    } else {
        TRY(generator_create(&simulation.settings.simulate, settings->seed, &generator, error));
    }

    AUTO(directory) folder = {0};
    const char *const inputs[] = {settings->simulate.means.path, NULL};
    struct simulate_settings total;
    TRY(directory_begin(settings->output.dir, replace, inputs, &folder, error));
    TRY(write_files(&simulation, &total, &folder, error) && directory_commit(&folder, error));
    observer_note(observer, "wrote %" PRId64 " spikes of %d units, over %.1f s, into %s",
                  total.spikes, total.units,
                  simulation.trace ? total.duration : generator.train.now, settings->output.dir);
    return true;
}
