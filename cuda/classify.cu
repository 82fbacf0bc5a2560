/* Labelling rows, a thread for each. The components come unit after unit, so a thread finds the two
 * likeliest units in one sweep and keeps nothing else. */
#include <numeric>

#include "packed_mixture.cuh"
#include "transfer.cuh"

namespace
{

constexpr int THREADS = ROW_GRANULE;

/* The most rows whose answers wait on the card at once, and the bytes that each takes there. */
constexpr int64_t BATCH_ROWS = 1 << 22, BATCH_ROW_BYTES = 28;

template <typename Real> struct ClassifyPass {
    Rows<Real> rows;
    const double *times; /* or null */
    Mixture<Real> mixture;
    const int32_t *units; /* of the components, rising */
    int epochs;
    double edges[MOST_EPOCHS - 1];
    Real order, outlier_distance;
    bool directions;
    classification result; /* on the card. `expected` only says whether the records are wanted */
    Partials partials;
};

/* The length of value(j) under Minkowski's norm. Scaling keeps any order from overflowing. */
template <typename Real, typename Value> __device__ Real norm(int count, Real order, Value value)
{
    Real largest = 0, sum = 0;
    for (int j = 0; j < count; j++)
        largest = fmax(largest, fabs(value(j)));
    for (int j = 0; largest > 0 && j < count; j++) {
        const Real ratio = fabs(value(j)) / largest;
        sum += order == 1 ? ratio : order == 2 ? ratio * ratio : pow(ratio, order);
    }
    return largest * pow(sum, 1 / order);
}

/* One thread's row, and the components of its epoch. Other metrics need QUADS to be 0. */
template <typename Real, int QUADS> struct ClassifiedRow {
    const ClassifyPass<Real> &pass;
    LaneRows<Real, QUADS, 1> x;
    int64_t first_component;
    Real length = 1;

    __device__ ClassifiedRow(const ClassifyPass<Real> &pass, int64_t row) : pass(pass)
    {
        x.load(pass.rows.slice(row, 1), 0);
        const int epoch = pass.times ? classifier_epoch(pass.edges, pass.epochs, pass.times[row])
                                     : pass.epochs - 1;
        first_component = epoch * pass.mixture.components.count;
        if (QUADS == 0 && pass.directions)
            length =
                norm(4 * pass.rows.quads, Real(2), [&](int j) { return x(0, j / 4).at[j % 4]; });
    }

    __device__ Real distance(int c) const
    {
        const int quads = QUADS > 0 ? QUADS : pass.rows.quads;
        const Quad<Real> *component = pass.mixture.components[first_component + c];
        Real distances[1] = {};
        if (QUADS == 0 && (pass.directions || pass.order > 0)) {
            const Real *mean = component->at, *bias = mean + 4 * quads, *factor = bias + 4 * quads;
            const Real root = norm(4 * quads, pass.order > 0 ? pass.order : Real(2), [&](int j) {
                return fma(factor[j], x(0, j / 4).at[j % 4] / length - mean[j], bias[j]);
            });
            return root * root;
        }
        add_distances(x, quads, pass.mixture.diagonal, component, distances);
        return distances[0];
    }

    /* Calls take(unit, its summed density, the distance from its last component) for each unit. */
    template <typename Take> __device__ Real for_each_unit(Take take) const
    {
        const int k = pass.mixture.components.count;
        Real nearest = INFINITY;
        LogSum<Real> density;
#pragma unroll 1
        for (int c = 0; c < k; c++) {
            const Real squared = distance(c);
            nearest = fmin(nearest, squared);
            density.add(pass.mixture.log_density(c, pass.mixture.distance_term(squared)));
            if (c + 1 == k || pass.units[c + 1] != pass.units[c]) {
                take(pass.units[c], density, squared);
                density = {};
            }
        }
        return nearest;
    }
};

template <typename Real> struct Ranking {
    struct Place {
        int32_t unit = 0;
        Real level = -INFINITY; /* the logarithm of the density */
    } first, second;
    Real distance = INFINITY; /* of the first */
    LogSum<Real> all;

    __device__ void add(int32_t unit, LogSum<Real> density, Real squared)
    {
        const Place place = {unit, density.peak + log(density.sum)};
        all.add(place.level);
        if (place.level > first.level) {
            second = first;
            first = place;
            distance = squared;
        } else if (place.level > second.level) {
            second = place;
        }
    }

    __device__ float probability(Real level) const
    {
        return exponential(level - all.peak) / all.sum;
    }
};

template <typename Real>
__device__ void write_answers(const classification &result, int64_t row,
                              const Ranking<Real> &ranking, bool labelled)
{
    result.labels[row] = labelled ? ranking.first.unit : 0;
    result.probabilities[row] = labelled ? ranking.probability(ranking.first.level) : 0;

    const float second = labelled ? ranking.probability(ranking.second.level) : 0;
    result.second_labels[row] = second > 0 ? ranking.second.unit : 0;
    result.second_probabilities[row] = second;
    result.distances[row] = ranking.distance;
}

/* The units' expected counts need every probability, which takes a second sweep. */
template <typename Real, int QUADS>
__global__ void __launch_bounds__(THREADS)
    classify_rows(const __grid_constant__ ClassifyPass<Real> pass)
{
    const int64_t end = pass.partials.end_row(pass.rows.count);
    for (int64_t first = pass.partials.first_row(); first < end; first += THREADS) {
        const int64_t row = first + threadIdx.x;
        const ClassifiedRow<Real, QUADS> own(pass, min(row, end - 1));
        Ranking<Real> ranking;
        const Real nearest =
            own.for_each_unit([&](int32_t unit, LogSum<Real> density, Real squared) {
                ranking.add(unit, density, squared);
            });
        const bool labelled = row < end && own.length > 0 && ranking.first.unit > 0 &&
                              (pass.outlier_distance == 0 || nearest < pass.outlier_distance);
        if (row < end)
            write_answers(pass.result, row, ranking, labelled);
        if (pass.result.expected)
            own.for_each_unit([&](int32_t unit, LogSum<Real> density, Real) {
                const float share = ranking.probability(density.peak + log(density.sum));
                add_block_sum(pass.partials.record() + unit - 1, labelled ? share : 0);
            });
    }
}

template <typename Real> ClassifyPass<Real> send_terms(Gpu &gpu, const classifier_terms &terms)
{
    const int k = terms.mixture.count;
    const auto unit_of = [&](int32_t c) { return terms.units ? terms.units[c] : c + 1; };
    std::vector<int32_t> order(k);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](int32_t a, int32_t b) { return unit_of(a) < unit_of(b); });
    std::transform(order.begin(), order.end(), gpu.integers.host.reserve<int32_t>(k), unit_of);

    ClassifyPass<Real> pass = {};
    pass.mixture = send_mixture<Real>(gpu, terms.mixture, terms.epochs, order.data());
    pass.units = gpu.integers.send<int32_t>(k, gpu.stream());
    pass.epochs = terms.epochs;
    std::copy_n(terms.edges, terms.epochs - 1, pass.edges);
    pass.order = terms.order;
    pass.directions = terms.directions;
    pass.outlier_distance = terms.outlier_distance;
    return pass;
}

/* The card gives every answer, and the host takes those that it wants. */
classification place_answers(Gpu &gpu, const classification &wanted, int64_t count)
{
    float *floats = gpu.outputs.reserve<float>(3 * count);
    int32_t *labels = gpu.labels.reserve<int32_t>(2 * count);
    return {labels, floats, labels + count, floats + count, floats + 2 * count, wanted.expected};
}

void download_answers(Gpu &gpu, const classification &card, span batch, const classification &host)
{
    const auto take = [&](auto member) {
        if (host.*member)
            download_values(gpu, card.*member, batch.count, host.*member + batch.first);
    };
    take(&classification::labels);
    take(&classification::probabilities);
    take(&classification::second_labels);
    take(&classification::second_probabilities);
    take(&classification::distances);
}

template <typename Real>
void classify(const device_array *target, const double *times, const classifier_terms *terms,
              const classification *result)
{
    const GpuArray &array = array_of(target);
    Gpu &gpu = *array.gpu;
    const int quads = terms->directions || terms->order > 0 ? MAX_HELD_QUADS + 1 : array.quads;
    const auto kernel =
        for_any_width(quads, [](auto width) { return &classify_rows<Real, width()>; });
    const int blocks = resident_blocks(gpu, kernel, THREADS, 0),
              sums = result->expected ? terms->unit_count : 0;
    const int64_t step = larger(1, smaller(BATCH_ROWS, gpu.workspace_bytes() / BATCH_ROW_BYTES));
    ClassifyPass<Real> pass = send_terms<Real>(gpu, *terms);
    std::fill_n(result->expected, sums, 0);
    for (int64_t first = 0; first < target->rows; first += step) {
        pass.rows = rows_of<Real>(array).slice(first, step);
        const span batch = {first, pass.rows.count};
        if (times && terms->epochs > 1)
            pass.times = upload_values(gpu, times + first, batch.count, gpu.staged);
        pass.result = place_answers(gpu, *result, batch.count);
        pass.partials = divide_rows(gpu, batch.count, blocks, larger(sums, 1));
        gpu.launch(kernel, pass.partials.blocks, THREADS, 0, pass);
        download_answers(gpu, pass.result, batch, *result);
        const double *totals = sums > 0 ? add_records(gpu, pass.partials) : nullptr;
        for (int unit = 0; unit < sums; unit++)
            result->expected[unit] += totals[unit];
    }
    gpu.wait(); /* for the terms' copies, if there were no rows */
}

} // namespace

void register_classify(Gpu &gpu)
{
    gpu.cluster_table.classify =
        gpu.precision == PRECISION_DOUBLE ? guarded<classify<double>> : guarded<classify<float>>;
}
