// The plots of a sweep: each measure against one axis, and the fits' histories.
'use strict';

/**
 * @typedef {{name: string, values: string[], numbers: ?number[]}} SweepAxis
 * @typedef {Object} Run The fields of its row in sweep.csv, and:
 * @property {number[]} places The index of its value on each axis.
 * @property {{history: number[][], errors: ?number[], cloud: number, labels: Int32Array}} [details]
 * @typedef {{name: string, style: Style, runs: Run[]}} Series
 */

const MOST_LEGEND_ENTRIES = 24;
const OBJECTIVES = {
    inertia: 'Inertia',
    'log-likelihood': 'Mean log-likelihood'
};

/**
 * Runs that differ only in the seed and in the axis `along` are one series.
 * @param {Run[]} runs
 * @param {?SweepAxis} along
 * @returns {Series[]}
 */
function seriesOf(runs, along) {
    const series = new Map();
    for (const run of runs) {
        const parts = PAGE.axes.map((axis, i) => ({axis, place: run.places[i]}))
                          .filter(({axis}) => axis !== along && axis.name !== 'seed');
        const key = parts.map(part => part.place).join();
        const name = parts.map(({axis, place}) => describeValue(axis, place)).join(', ');
        if (!series.has(key)) series.set(key, {name, style: styleOf(series.size), runs: []});
        series.get(key).runs.push(run);
    }
    const all = [...series.values()];
    return all.length > MOST_LEGEND_ENTRIES ? all.map(one => ({...one, name: ''})) : all;
}

/**
 * @param {SweepAxis} axis
 * @param {number} place
 * @returns {string} A word speaks for itself; a number or a switch needs its key.
 */
function describeValue({name, values}, place) {
    const value = values[place], plain = /^(auto|true|false|on|off|[-+.\d]+(e.*)?)$/i.test(value);
    return plain ? `${name} ${value}` : value;
}

/**
 * @param {number[]} values
 * @returns {boolean} Whether they are best seen on a logarithmic axis.
 */
function spanDecades(values) {
    const low = values.reduce((a, b) => Math.min(a, b), Infinity);
    return low > 0 && values.some(value => value >= 30 * low);
}

/**
 * A dot for each run, and a line through each series' means over the seeds.
 * @param {Element} parent
 * @param {SweepAxis} along
 * @param {Series[]} series
 * @param {{label: string, value: function(Run): ?number} & AxisOptions} measure
 */
function addMeasure(parent, along, series, measure) {
    const known = run => Number.isFinite(measure.value(run));
    const all = series.flatMap(one => one.runs.filter(known)).map(measure.value);
    if (!all.length) return;
    const index = PAGE.axes.indexOf(along), {numbers} = along;
    const layers = series.flatMap(({name, style, runs}, rank) => {
        const aside = (rank + 0.5) / series.length - 0.5;
        const x = place => numbers ? numbers[place] : place + 0.5 * aside;
        const shown = runs.filter(known), at = along.values.map(() => []);
        shown.forEach(run => at[run.places[index]].push(measure.value(run)));
        if (!shown.length) return [];
        const places = sequence(at.length).sort((a, b) => x(a) - x(b)), xs = places.map(x);
        const means = places.map(i => at[i].reduce((a, b) => a + b, 0) / at[i].length);
        const faint = {...style, size: 2.5, opacity: 0.35};
        return [
            dots(shown.map(run => x(run.places[index])), shown.map(measure.value), faint),
            ...numbers ? [line(xs, means, style)] : [],
            dots(xs, means, {...style, name, size: 4.5, outline: 'white'})
        ];
    });
    const x = numbers ? {log: spanDecades(numbers), whole: numbers.every(Number.isInteger)} :
                        {categories: along.values};
    new Plot(parent, {title: measure.label, height: 230})
        .show({label: along.name, ...x}, {log: spanDecades(all), ...measure}, layers);
}

/**
 * @param {Element} parent
 * @param {SweepAxis} along
 * @param {Run[]} runs
 */
function addMeasures(parent, along, runs) {
    const series = seriesOf(runs, along);
    const field = (name, label, options) => ({label, value: run => run[name], ...options});
    const objective = ([kind, label]) =>
        ({label, value: run => run.objective_kind === kind ? run.objective : null});
    const varies = along.name !== 'cluster.k' && runs.some(run => run.units !== runs[0].units);
    const reduces = PAGE.axes.some(axis => axis.name.startsWith('pca.'));
    const measures = [
        field('accuracy', 'Accuracy', {log: false}),
        field('centre_error', 'Error of the centres', {zero: true, log: false}),
        ...Object.entries(OBJECTIVES).map(objective),
        ...varies ? [field('units', 'Units', {whole: true, zero: true})] : [],
        field('iterations', 'Iterations', {whole: true, zero: true}),
        field('seconds', 'Seconds', {zero: true}),
        ...reduces ? [field('pca_seconds', 'Seconds for PCA', {zero: true})] : [],
    ];
    for (const measure of measures) addMeasure(parent, along, series, measure);
}

/**
 * A line for each run.
 * @param {Element} parent
 * @param {Series[]} series
 * @param {AxisOptions} y
 * @param {function(Run): ?number[][]} history Pairs of an iteration and a value.
 */
function addHistory(parent, series, y, history) {
    const layers = series.flatMap(({name, style, runs}) => {
        const histories =
            runs.filter(run => run.details).map(history).filter(steps => steps?.length);
        const look = {...style, opacity: histories.length > 1 ? 0.7 : 1};
        return histories.flatMap((steps, i) => {
            const [xs, ys] = [0, 1].map(part => steps.map(step => step[part]));
            const end = dots(xs.slice(-1), ys.slice(-1), {...look, name: i ? '' : name});
            return [line(xs, ys, look), end];
        });
    });
    if (layers.length)
        new Plot(parent, {title: y.label, height: 260})
            .show(
                {label: 'Iteration', whole: true},
                {log: spanDecades(layers.flatMap(layer => layer.ys)), ...y}, layers);
}

/**
 * @param {Element} parent
 * @param {Run[]} runs
 */
function addHistories(parent, runs) {
    const series = seriesOf(runs, null);
    addHistory(
        parent, series, {label: 'Error of the centres', zero: true, log: false},
        run => run.details.errors?.map((error, iteration) => [iteration, error]));
    for (const [kind, label] of Object.entries(OBJECTIVES))
        addHistory(
            parent, series, {label},
            run => run.objective_kind === kind ? run.details.history : null);
}
