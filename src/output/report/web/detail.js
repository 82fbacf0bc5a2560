// The plots of one unit, and of it beside each of its neighbours.
'use strict';

/**
 * @typedef {Unit & Cluster & {rows: number[], correlogram: ?Correlogram}} ShownUnit `rows` are
 *     its points in PAGE.points. It also has what trains.c adds.
 */

const TIME_LABEL = PAGE.duration === null ? 'Row of the input' : 'Time (s)';

/**
 * The bins are even in the logarithm, ten to a decade from 0.1 ms on.
 * @param {Element} parent
 * @param {ShownUnit} unit
 * @param {number} height
 */
function addIntervals(parent, {intervals, style}, height) {
    const logs = sequence(intervals.length, bin => (bin + 0.5) / 10 - 1);
    const ticks = ['0.1', '1', '10', '100', '1k', '10k'].map((text, i) => [i - 1, text]);
    new Plot(parent, {title: 'Intervals', height})
        .show(
            {label: 'Interval (ms)', range: [-1, 4], ticks},
            {label: 'Intervals', zero: true, whole: true}, [
                stripe(-1, Math.log10(REFRACTORY_MS), {colour: GREY, opacity: 0.35}),
                bars(logs, intervals, style, 0.1),
            ]);
}

/** @returns {AxisOptions} */
function timeAxis() {
    return {label: TIME_LABEL, range: [0, PAGE.span ?? PAGE.group.spikes - 1]};
}

/** @returns {Layer[]} The shading of the time that was left out, and where sessions begin. */
function timeMarks() {
    const {gaps, sessions} = PAGE;
    return [
        ...sequence(
            gaps.length / 2,
            i => stripe(gaps[2 * i], gaps[2 * i + 1], {colour: GREY, opacity: 0.35})),
        ...sessions.flatMap(
            ({start}, i) => start === null ? [] : [boundary(Math.max(start, 0), `S${i + 1}`)]),
    ];
}

/**
 * Cut spikes do not say where the threshold was, but the smallest of them lie just above it.
 * @param {ShownUnit} unit
 * @returns {Layer}
 */
function thresholdLayer({threshold}) {
    const known = threshold !== null;
    const peaks = known ? [] : PAGE.points.amplitudes.filter(isFinite).sort();
    const level = known ? threshold : peaks[Math.floor(peaks.length / 200)];
    const name = known ? 'Threshold' : 'Smallest spikes of all units';
    return line(
        timeAxis().range, [level, level],
        {colour: MUTED, dash: [5, 3], width: 1.2, symbol: 'dash', name});
}

/**
 * @param {Element} parent
 * @param {ShownUnit} unit
 * @param {number} height
 */
function addAmplitudes(parent, unit, height) {
    const {group, points} = PAGE;
    const [times, amplitudes] =
        [points.times, points.amplitudes].map(all => unit.rows.map(row => all[row]));
    const look = {colour: unit.style.colour, size: times.length > 400 ? 1.4 : 2, opacity: 0.6};
    const note = group.channelCount > 1 ? `on channel ${unit.peakChannel}` : '';
    const y = {
        label: `Peak (${amplitudeUnit(group)})`,
        range: [0, 1.1 * usualRange(amplitudes)[1]]
    };
    const plot = new Plot(parent, {title: 'Amplitude', note, height});
    enableZoom(plot.show(
        timeAxis(), y, [...timeMarks(), dots(times, amplitudes, look), thresholdLayer(unit)]));
}

/**
 * @param {Element} parent
 * @param {ShownUnit} unit
 * @param {number} height
 */
function addRates(parent, {rates, style}, height) {
    const breadth = PAGE.span / rates.length,
          times = sequence(rates.length, bin => (bin + 0.5) * breadth);
    const note = PAGE.gaps.length ? 'grey time was left out' : '';
    new Plot(parent, {title: 'Firing rate', note, height})
        .show(
            timeAxis(), {label: 'Rate (Hz)', zero: true},
            [bars(times, rates, style, 0.9 * breadth), ...timeMarks()]);
}

/** @returns {string} What the units' activity in a session is. */
function activityName() {
    return PAGE.duration === null ? 'Spikes' : 'Rate (Hz)';
}

/**
 * @param {Element} parent
 * @param {ShownUnit} unit
 * @param {number} height
 */
function addSessionActivity(parent, {number, style}, height) {
    const values = PAGE.sessions.map(session => session.activity[number - 1]);
    new Plot(parent, {title: 'By session', height})
        .show(
            {label: 'Session', whole: true}, {label: activityName(), zero: true},
            [bars(sequence(values.length, i => i + 1), values, style)]);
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
    const height = 170, alone = !PAGE.group.waveforms && PAGE.duration === null;
    if (!PAGE.probe)
        (unit.mean.length > 1 ? addWaveforms : addDistribution)(parent, unit, alone ? 490 : 230);
    if (unit.correlogram) {
        const row = add(parent, 'div.row.plots'), {colour} = unit.style;
        addCorrelogram(row, 'Autocorrelogram', unit.correlogram, colour, height);
        addCorrelogram(row, 'Over ±500 ms', unit.wideCorrelogram, colour, height);
        addIntervals(row, unit, height);
    }
    const row = add(parent, 'div.row.plots');
    if (PAGE.group.waveforms) addAmplitudes(row, unit, height);
    if (PAGE.span > 0) addRates(row, unit, height);
    if (PAGE.sessions.length) addSessionActivity(row, unit, height);
}

/**
 * @param {Element} parent
 * @param {ShownUnit[]} pair
 * @param {{places: number[][], distance: number}} projection
 * @param {number} height
 */
function addSeparation(parent, pair, {places, distance}, height) {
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

    if (PAGE.probe) {
        const row = add(panel, 'div.pair');
        addFootprint(row, [unit, other], {height: 240});
        addCorrelogram(row, 'Cross-correlogram', correlogram, MUTED, 220);
        return heading;
    }
    const waveforms = new WaveformPlot(PAGE.group, unit);
    waveforms.addMean(unit);
    waveforms.addMean(other, [5, 3]);
    if (unit.mean.length > 1) waveforms.showOn(new Plot(panel, {height}));
    const row = add(panel, 'div.pair'), projection = project(features, pair);
    if (correlogram) addCorrelogram(row, 'Cross-correlogram', correlogram, MUTED, height);
    if (Number.isFinite(projection.distance)) addSeparation(row, [unit, other], projection, height);
    return heading;
}
