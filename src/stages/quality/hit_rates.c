/* Nearest-neighbour hit and miss rates (Chung et al. 2017), on an even sample of the spikes.
 *
 * Most spikes have only spikes of their own unit as neighbours, and proving that is cheaper than a
 * search. A spike's *reach* is its distance from the farthest of a few central spikes of its unit,
 * so its neighbours lie within it. Another unit's spike is an *intruder* only if it comes within
 * reach along the line through the two units' means. Only spikes with an intruder in reach are
 * searched. */
#include "base/algebra.h"
#include "base/parallel.h"
#include "compute/device.h"
#include "stages/quality/measures.h"

#include <math.h>
#include <stdlib.h>

enum { NEIGHBOURS = 5, MOST_SAMPLED = 10000, CHUNK = 256 };

/* Each has room for a copy of the sample. */
enum { MOST_WORKERS = 8 };

/* With fewer spikes a unit, drawing the lines between all the units costs more than it saves. */
enum { LEAST_MEAN_UNIT = 128 };

/* The limit on sampled spikes^2 x features. It allows a full sample with up to 128 features. */
static const double MOST_COST = 128.0 * MOST_SAMPLED * MOST_SAMPLED;

/* More than a device's rounding of a distance. */
static const double REACH_MARGIN = 1.001;

struct spike {
    int64_t row;
    int32_t label;
    double radius; /* squared, from its unit's mean */
};

/* Label 0 counts as a unit here. */
struct sample {
    int count, labels, columns;
    struct spike *spikes; /* by label, and within one from the centre outwards */
    int *starts;          /* labels + 1 */
    int64_t *places;      /* from 0 up to the count */
    double *values;       /* count x columns */
    double *means;        /* labels x columns */
    struct matrix rows;   /* the values in the working precision */
};

/* For each label: how often its spikes neighbour its own, and others'. */
struct tally {
    double *hits, *intrusions;
};

/* The chunks of queries are dealt to the workers in turn. */
struct workers {
    const struct sample *sample;
    struct compute_settings compute; /* of one of them */
    int count;
    struct tally *tallies;
};

/* One worker's search. */
struct search {
    const struct sample *sample;
    struct device *device;
    struct tally tally;
    int workers, turn; /* the chunks that go to others before its next */

    int label;       /* of the unit that is searched around */
    double *axes;    /* labels x columns: from this unit's mean towards each other's */
    double *heights; /* of each other spike along its own unit's axis */

    int64_t queries[CHUNK], *references; /* places in the sample */
    double reaches[CHUNK];
    struct matrix query_rows, reference_rows;
    int32_t indices[CHUNK * (NEIGHBOURS + 1)];
    double distances[CHUNK * (NEIGHBOURS + 1)];
};

static int from_centre_outwards(const void *left, const void *right)
{
    const struct spike *a = left, *b = right;
    return a->radius != b->radius ? (a->radius > b->radius ? 1 : -1) : (a->row > b->row ? 1 : -1);
}

static double *values_at(const struct sample *sample, int64_t place)
{
    return sample->values + place * sample->columns;
}

static double *mean_of(const struct sample *sample, int64_t label)
{
    return sample->means + label * sample->columns;
}

static int count_of(const struct sample *sample, int label)
{
    return sample->starts[label + 1] - sample->starts[label];
}

static int64_t sampled_row(const struct sorting *sorting, const struct sample *sample, int64_t i)
{
    return i * sorting->features.rows / sample->count;
}

/* A counting sort. Each label's start moves on to the next one's, and so ends up in its place. */
static void list_by_label(const struct sorting *sorting, const struct sample *sample)
{
    int *next = sample->starts + 1;
    for (int i = 0; i < sample->count; i++)
        next[sorting->labels[sampled_row(sorting, sample, i)]]++;
    for (int label = 0, start = 0; label < sample->labels; label++) {
        const int count = next[label];
        next[label] = start;
        start += count;
    }
    for (int i = 0; i < sample->count; i++) {
        const int64_t row = sampled_row(sorting, sample, i);
        sample->spikes[next[sorting->labels[row]]++] = (struct spike){row, sorting->labels[row], 0};
        sample->places[i] = i;
    }
}

static void read_unit(const struct sorting *sorting, const struct sample *sample, int label)
{
    const int start = sample->starts[label], end = sample->starts[label + 1];
    double *mean = mean_of(sample, label);
    for (int i = start; i < end; i++) {
        matrix_get_row(&sorting->features, sample->spikes[i].row, values_at(sample, i));
        add_scaled(mean, 1, values_at(sample, i), sample->columns);
    }
    scale(mean, 1 / fmax(end - start, 1), sample->columns);
    for (int i = start; i < end; i++)
        sample->spikes[i].radius = squared_distance(values_at(sample, i), mean, sample->columns);
    qsort(sample->spikes + start, end - start, sizeof *sample->spikes, from_centre_outwards);
    for (int i = start; i < end; i++) {
        matrix_get_row(&sorting->features, sample->spikes[i].row, values_at(sample, i));
        matrix_set_row(&sample->rows, i, values_at(sample, i));
    }
}

static void draw_axes(const struct search *search)
{
    const struct sample *sample = search->sample;
    for (int64_t label = 0; label < sample->labels; label++) {
        double *axis = search->axes + label * sample->columns;
        copy(axis, mean_of(sample, label), sample->columns);
        add_scaled(axis, -1, mean_of(sample, search->label), sample->columns);
        make_unit_length(axis, sample->columns);
        const int start = sample->starts[label];
        matrix_dot_rows(&sample->rows, sample->places + start, count_of(sample, (int)label), axis,
                        search->heights + start);
    }
}

static double reach_of(const struct sample *sample, int label, int64_t place)
{
    if (count_of(sample, label) <= NEIGHBOURS)
        return INFINITY;
    double farthest = 0;
    for (int i = 0; i <= NEIGHBOURS; i++) {
        const double square =
            squared_distance(values_at(sample, place), values_at(sample, sample->starts[label] + i),
                             sample->columns);
        farthest = square > farthest ? square : farthest;
    }
    return REACH_MARGIN * sqrt(farthest);
}

/* Appends the intruders of the queries to the list, and returns how many there are. */
static int list_intruders(const struct search *search, int queries, int64_t *list)
{
    const struct sample *sample = search->sample;
    int count = 0;
    for (int label = 0; label < sample->labels; label++) {
        if (label == search->label || count_of(sample, label) == 0)
            continue;
        double front = -INFINITY;
        double heights[CHUNK];
        matrix_dot_rows(&sample->rows, search->queries, queries,
                        search->axes + (int64_t)label * sample->columns, heights);
        for (int i = 0; i < queries; i++) {
            const double height = heights[i] + search->reaches[i];
            front = height > front ? height : front;
        }
        for (int place = sample->starts[label]; place < sample->starts[label + 1]; place++)
            if (search->heights[place] <= front)
                list[count++] = place;
    }
    return count;
}

static bool find_neighbours(struct search *search, int queries, const int64_t *references,
                            int count, int neighbours, sieve_error *error)
{
    const struct matrix from = matrix_slice(&search->query_rows, 0, queries);
    const struct matrix to = matrix_slice(&search->reference_rows, 0, count);
    matrix_gather(&search->sample->rows, search->queries, &from);
    matrix_gather(&search->sample->rows, references, &to);
    struct neighbours found = {neighbours, search->indices, search->distances};
    AUTO(device_array) uploaded = {0};
    return device_upload_matrix(search->device, &from, &uploaded, error) &&
           search->device->cluster->neighbours(&uploaded, &to, 2, &found, error);
}

/* Keeps the queries whose nearest intruder, just searched for, is within reach. */
static int keep_uncertain(struct search *search, int queries)
{
    int kept = 0;
    for (int i = 0; i < queries; i++)
        if (search->distances[i] <= search->reaches[i])
            search->queries[kept++] = search->queries[i];
    return kept;
}

static void count_labels(const struct search *search, int queries)
{
    const struct sample *sample = search->sample;
    for (int i = 0; i < queries; i++)
        for (int at = i * (NEIGHBOURS + 1), left = NEIGHBOURS; left > 0; at++) {
            const int64_t place = search->references[search->indices[at]];
            if (place == search->queries[i])
                continue;
            const int32_t label = sample->spikes[place].label;
            const int32_t own = sample->spikes[search->queries[i]].label;
            (label == own ? search->tally.hits : search->tally.intrusions)[label]++;
            left--;
        }
}

static bool search_chunk(struct search *search, int first, int count, sieve_error *error)
{
    const struct sample *sample = search->sample;
    const int own = count_of(sample, search->label);
    for (int i = 0; i < count; i++) {
        search->queries[i] = first + i;
        search->reaches[i] = reach_of(sample, search->label, first + i);
    }
    const int intruders = list_intruders(search, count, search->references + own);
    int uncertain = intruders > 0 ? count : 0;
    if (intruders > 0 && 2 * intruders < own) { /* else this would save too little */
        TRY(find_neighbours(search, count, search->references + own, intruders, 1, error));
        uncertain = keep_uncertain(search, count);
    }
    search->tally.hits[search->label] += NEIGHBOURS * (count - uncertain);
    if (uncertain > 0)
        TRY(find_neighbours(search, uncertain, search->references, own + intruders, NEIGHBOURS + 1,
                            error));
    count_labels(search, uncertain);
    return true;
}

static bool takes_next_chunk(struct search *search)
{
    const bool own = search->turn == 0;
    search->turn = (own ? search->workers : search->turn) - 1;
    return own;
}

static bool search_by_unit(struct search *search, sieve_error *error)
{
    const struct sample *sample = search->sample;
    for (search->label = 0; search->label < sample->labels; search->label++) {
        const int start = sample->starts[search->label], end = sample->starts[search->label + 1];
        if (search->turn < divide_up(end - start, CHUNK))
            draw_axes(search);
        for (int place = start; place < end; place++)
            search->references[place - start] = place;
        for (int first = start; first < end; first += CHUNK)
            TRY(!takes_next_chunk(search) ||
                search_chunk(search, first, (int)smaller(CHUNK, end - first), error));
    }
    return true;
}

static bool search_everywhere(struct search *search, sieve_error *error)
{
    const int count = search->sample->count;
    for (int place = 0; place < count; place++)
        search->references[place] = place;
    for (int first = 0; first < count; first += CHUNK) {
        if (!takes_next_chunk(search))
            continue;
        const int queries = (int)smaller(CHUNK, count - first);
        memcpy(search->queries, search->references + first, sizeof *search->queries * queries);
        TRY(find_neighbours(search, queries, search->references, count, NEIGHBOURS + 1, error));
        count_labels(search, queries);
    }
    return true;
}

static bool run_worker(void *context, int64_t index, sieve_error *error)
{
    const struct workers *workers = context;
    const struct sample *sample = workers->sample;
    const enum precision precision = sample->rows.precision;
    AUTO(open_device) cpu = {0};
    TRY(device_open_cpu(&workers->compute, &cpu, error));
    AUTO(pool) pool = {0};
    struct search search = {
        .sample = sample,
        .device = cpu.device,
        .tally = workers->tallies[index],
        .workers = workers->count,
        .turn = (int)index,
        .axes = TAKE(&pool, double, ((int64_t)sample->labels * sample->columns)),
        .heights = TAKE(&pool, double, sample->count),
        .references = TAKE(&pool, int64_t, sample->count),
        .query_rows = matrix_take(&pool, CHUNK, sample->columns, precision),
        .reference_rows = matrix_take(&pool, sample->count, sample->columns, precision)};
    TRY(pool_check(&pool, error));
    const bool large_units = sample->count / sample->labels >= LEAST_MEAN_UNIT;
    return (large_units ? search_by_unit : search_everywhere)(&search, error);
}

/* The tally is in the pool. Its counts are whole, so the workers' number changes no byte. */
static bool count_neighbours(const struct sample *sample, const struct compute_settings *compute,
                             struct pool *pool, struct tally *total, sieve_error *error)
{
    const int count = (int)smaller(smaller(compute_threads(compute), MOST_WORKERS),
                                   divide_up(sample->count, CHUNK));
    struct workers workers = {sample, *compute, count, TAKE(pool, struct tally, count)};
    workers.compute.threads = 1;
    workers.compute.precision = sample->rows.precision;
    for (int i = 0; workers.tallies && i < count; i++)
        workers.tallies[i] =
            (struct tally){TAKE(pool, double, sample->labels), TAKE(pool, double, sample->labels)};
    TRY(pool_check(pool, error) && parallel_for(count, count, run_worker, &workers, error));
    *total = workers.tallies[0];
    for (int i = 1; i < count; i++) {
        add_scaled(total->hits, 1, workers.tallies[i].hits, sample->labels);
        add_scaled(total->intrusions, 1, workers.tallies[i].intrusions, sample->labels);
    }
    return true;
}

bool measure_hit_rates(const struct assessment *assessment, sieve_error *error)
{
    const struct sorting *sorting = assessment->sorting;
    const int64_t count = smaller(sorting->features.rows, MOST_SAMPLED);
    const int64_t columns = sorting->features.columns, labels = sorting->unit_count + 1;
    if (count <= NEIGHBOURS || (double)(count * count * columns) > MOST_COST)
        return true;
    AUTO(pool) pool = {0};
    struct sample sample = {
        .count = (int)count,
        .labels = (int)labels,
        .columns = (int)columns,
        .spikes = TAKE(&pool, struct spike, count),
        .starts = TAKE(&pool, int, labels + 1),
        .places = TAKE(&pool, int64_t, count),
        .values = TAKE(&pool, double, (count * columns)),
        .means = TAKE(&pool, double, (labels * columns)),
        .rows = matrix_take(&pool, count, (int)columns, sorting->features.precision)};
    TRY(pool_check(&pool, error));
    list_by_label(sorting, &sample);
#pragma omp parallel for schedule(dynamic) num_threads(assessment->threads)
    for (int label = 0; label < sample.labels; label++)
        read_unit(sorting, &sample, label);
    struct tally tally;
    TRY(count_neighbours(&sample, assessment->compute, &pool, &tally, error));
    for (int label = 1; label < labels; label++) {
        const int own = count_of(&sample, label), others = sample.count - own;
        sieve_unit *unit = &assessment->units[label - 1];
        if (own == 0)
            continue;
        unit->nn_hit_rate = tally.hits[label] / (NEIGHBOURS * own);
        if (own >= FEWEST_OF_A_NEURON)
            assessment->findings[label - 1].foreign_neighbours = 1 - unit->nn_hit_rate;
        unit->nn_miss_rate = others > 0 ? tally.intrusions[label] / (NEIGHBOURS * others) : 0;
    }
    return true;
}
