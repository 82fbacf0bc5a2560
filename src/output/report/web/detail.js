// The plots of one unit, and of it beside each of its neighbours.
'use strict';

/**
 * @typedef {{counts: Int32Array, binMs: number, whole: boolean}} Correlogram
 * @typedef {Unit & Cluster & {rows: number[], correlogram: ?Correlogram}} ShownUnit `rows` are
 *     its points in PAGE.points.
 */

const REFRACTORY_MS = 1.5;
const TIME_LABEL = PAGE.duration === null ? 'Row of the input' : 'Time (s)';

/**
 * @param {Element} parent
 * @param {string} title
 * @param {Correlogram} correlogram
 * @param {string} colour
 * @param {number} height
 */
function addCorrelogram(parent, title, {counts, binMs, whole}, colour, height) {
    const reach = binMs * counts.length / 2;
    const lags = sequence(counts.length, bin => (bin + 0.5) * binMs - reach);
    const plot = new Plot(parent, {title, note: whole ? '' : 'of a sample', height})
                     .show(
                         {label: 'Lag (ms)', range: [-reach, reach]}, {
                             label: `Pairs per ${binMs} ms`,
                             range: [0, 1.05 * Math.max(4, ...counts)],
                             whole: true
                         },
                         [
                             stripe(-REFRACTORY_MS, REFRACTORY_MS, {colour: GREY, opacity: 0.35}),
                             bars(lags, counts, {colour}, binMs),
                         ]);
    enableZoom(plot);
}

/**
 * @param {Element} parent
 * @param {ShownUnit} unit
 * @param {number} height Of both plots.
 */
function addCourse(parent, unit, height) {
    const {group, points} = PAGE, end = PAGE.duration ?? group.spikes - 1;
    const times = unit.rows.map(row => points.times[row]), x = {label: TIME_LABEL, range: [0, end]};
    if (group.waveforms) {
        const amplitudes = unit.rows.map(row => points.amplitudes[row]);
        const look = {colour: unit.style.colour, size: times.length > 400 ? 1.4 : 2, opacity: 0.6};
        const note = group.channelCount > 1 ? `on channel ${unit.peakChannel}` : '';
        const y = {
            label: `Peak (${amplitudeUnit(group)})`,
            range: [0, 1.1 * usualRange(amplitudes)[1]]
        };
        const plot = new Plot(parent, {title: 'Amplitude', note, height});
        enableZoom(plot.show(x, y, [dots(times, amplitudes, look)]));
    }
    if (PAGE.duration > 0) {
        const bins = Math.max(10, Math.min(Math.round(times.length / 15), 50));
        const weight = unit.spikes / times.length * bins / end;
        const {xs, ys, breadth} = histogram(times, 0, Math.fround(end), bins, weight);
        new Plot(parent, {title: 'Firing rate', height}).show(x, {label: 'Rate (Hz)', zero: true}, [
            bars(xs, ys, unit.style, 0.9 * breadth)
        ]);
    }
}

/**
 * @param {Element} parent
 * @param {ShownUnit} unit
 * @param {number} height
 */
function addWaveforms(parent, unit, height) {
    const {group} = PAGE;
    const waveforms = new WaveformPlot(group, unit);
    const traces = unit.traces.length / unit.mean.length;
    waveforms.addTraces(unit);
    waveforms.addMean(unit);
    const notes = [
        'mean ± SD', traces && `${traces} examples`,
        unit.channels.length < group.channelCount && 'largest channels',
        unit.step > 1 && `1 value in ${unit.step}`
    ];
    const title = group.waveforms ? 'Waveforms' : 'Values';
    const note = notes.filter(Boolean).join(', ');
    enableZoom(waveforms.showOn(new Plot(parent, {title, note, height})));
}

/**
 * Stands in for the waveforms where the input has one column.
 * @param {Element} parent
 * @param {ShownUnit} unit
 * @param {number} height
 */
function addDistribution(parent, unit, height) {
    const values = unit.rows.map(row => PAGE.points.features[row]);
    const {xs, ys, breadth} = histogram(values, ...usualRange(values), 40, 100 / values.length);
    new Plot(parent, {title: 'Values', height})
        .show(
            {label: 'Feature'}, {label: 'Share of unit (%)', zero: true},
            [bars(xs, ys, unit.style, breadth)]);
}

/**
 * @param {Element} parent
 * @param {ShownUnit} unit
 */
function addUnitPlots(parent, unit) {
    const height = 220, alone = !PAGE.group.waveforms && PAGE.duration === null;
    (unit.mean.length > 1 ? addWaveforms : addDistribution)(parent, unit, alone ? 490 : 280);
    const row = add(parent, 'div.row.plots');
    if (unit.correlogram)
        addCorrelogram(row, 'Autocorrelogram', unit.correlogram, unit.style.colour, height);
    addCourse(row, unit, height);
}

/**
 * @param {Element} parent
 * @param {ShownUnit[]} pair
 * @param {{places: number[][], distance: number}} projection
 * @param {number} height
 */
function addProjection(parent, pair, {places, distance}, height) {
    const range = [-4, distance + 4];
    const layers = pair.map((unit, i) => {
        const {xs, ys, breadth} = histogram(places[i], ...range, 50, 100 / unit.rows.length);
        return bars(xs, ys, {colour: unit.style.colour, opacity: 0.7}, breadth);
    });
    new Plot(parent, {title: 'Separation', note: `d′ = ${distance.toFixed(1)}`, height})
        .show(
            {label: 'Along centres (SD)', range}, {label: 'Share of unit (%)', zero: true}, layers);
}

/**
 * @param {Element} parent
 * @param {ShownUnit[]} pair The unit and its neighbour.
 * @param {?Correlogram} correlogram
 * @param {Feature[]} features
 * @returns {HTMLElement} Its heading, for controls.
 */
function addNeighbour(parent, pair, correlogram, features) {
    const [unit, neighbour] = pair, height = 170;
    const alike = neighbour.style.colour === unit.style.colour;
    const other = alike ? {...neighbour, style: {colour: GREY}} : neighbour;
    const panel = add(parent, 'div.neighbour'), heading = add(panel, 'div.controls');
    const name = add(heading, 'a', {href: `#unit-${other.number}`});
    addSwatch(name, other.style);
    add(name, 'b', `Unit ${other.number}`);
    addVerdict(heading, other);
    add(heading, 'span.note', `dashed, beside unit ${unit.number}`);

    const waveforms = new WaveformPlot(PAGE.group, unit);
    waveforms.addMean(unit);
    waveforms.addMean(other, [5, 3]);
    if (unit.mean.length > 1) waveforms.showOn(new Plot(panel, {height}));
    const row = add(panel, 'div.pair'), projection = project(features, pair);
    if (correlogram) addCorrelogram(row, 'Cross-correlogram', correlogram, MUTED, height);
    if (Number.isFinite(projection.distance)) addProjection(row, [unit, other], projection, height);
    return heading;
}
