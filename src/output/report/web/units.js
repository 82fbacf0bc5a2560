// What a group's page and the index both show of units.
'use strict';

/**
 * @typedef {Object} Group As report_group_pack gives it.
 * @property {number} number
 * @property {string} label
 * @property {number} spikes
 * @property {number} unitCount
 * @property {number[]} verdicts The count of units with each of VERDICTS.
 * @property {boolean} waveforms
 * @property {number} channelCount
 * @property {boolean} microvolts
 * @property {number} sampleRate
 * @typedef {Object} Unit As view_pack gives it, with the fields of MEASURES.
 * @property {number} number
 * @property {string} verdict
 * @property {?string} reason
 * @property {number[]} channels
 * @property {number} peakChannel
 * @property {number} step The samples from one value of the mean to the next.
 * @property {Float32Array} mean Channel after channel.
 * @property {Style} style
 */

const VERDICTS = [
    {name: 'good', colour: '#117733', symbol: 'circle'},
    {name: 'unsure', colour: '#5ba7cf', symbol: 'diamond'},
    {name: 'multi-unit', colour: '#cca833', symbol: 'triangle'},
    {name: 'noise', colour: GREY, symbol: 'square'},
];

/** Each one's field, heading, explanation and, for a column of fixed decimals, their count. */
const MEASURES = [
    ['spikes', 'Spikes', 'The count of spikes'],
    ['accuracy', 'Accuracy', 'Estimated as correct spikes / (correct + false + missed spikes)', 2],
    ['rate', 'Rate (Hz)', 'Spikes a second, over the time that was not left out', 2],
    ['amplitude', 'Peak', 'The largest magnitude of the mean waveform'],
    ['width', 'Width (ms)', 'From the peak to the rebound that follows it', 2],
    ['snr', 'SNR', 'The peak over the noise on its channel', 1],
    ['isolation', 'Isolation', 'Isolation distance. Higher is better'],
    ['lRatio', 'L-ratio', 'How near other spikes come. Lower is better', 3],
    ['violations', 'ISI viol.', 'Intervals under 1.5 ms: up to about 0.5 for random times', 2],
    ['contamination', 'Contam.', 'The share of false spikes, by its refractory violations', 2],
    ['presence', 'Presence', 'Presence ratio: the share of minutes with a spike', 2],
    ['falsePositives', 'False pos.', 'The share of its spikes that the model gives to others', 3],
    ['misses', 'Misses', 'The estimated share of the neuron’s spikes in other units', 3],
    ['hitRate', 'NN hit', 'The share of its spikes’ nearest neighbours that are its own', 3],
    ['missRate', 'NN miss', 'The share of other spikes’ neighbours that are in this unit', 3],
];

/**
 * @param {Group} group
 * @returns {string}
 */
function amplitudeUnit(group) {
    return group.microvolts ? 'µV' : 'input units';
}

/**
 * @param {Unit} unit
 * @returns {number} Its place in VERDICTS.
 */
function verdictRank(unit) {
    return VERDICTS.findIndex(verdict => verdict.name === unit.verdict);
}

/**
 * @param {Element} parent
 * @param {Unit} unit
 */
function addVerdict(parent, unit) {
    const badge = add(parent, 'span.verdict');
    addSwatch(badge, VERDICTS[verdictRank(unit)]);
    badge.append(unit.verdict);
}

/**
 * A small drawing without axes.
 * @param {Element} parent
 * @param {number} width In pixels.
 * @param {number} height
 * @param {Array<{runs: ArrayLike<number>[], colour: string, filled?: boolean}>} curves Each one's
 *     runs of values lie side by side. All share a scale.
 */
function addSketch(parent, width, height, curves) {
    const draw = (holder, tag, attributes) => {
        const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
        Object.entries(attributes).forEach(attribute => element.setAttribute(...attribute));
        return holder.appendChild(element);
    };
    const svg = draw(parent, 'svg', {width, height});
    const y = new Axis({zero: true}, curves.flatMap(curve => curve.runs));
    y.pixels = [height, 0];
    for (const {runs, colour, filled} of curves) {
        const pitch = (width + 2) / runs.length;
        const outlines = runs.map((run, place) => Array.from(run, (value, i) => {
            const left = place * pitch + (pitch - 2) * i / Math.max(run.length - 1, 1);
            return `${left.toFixed(1)},${y.pixel(value).toFixed(1)}`;
        }));
        const d = outlines.map(corners => `M${corners.join(' ')}`).join('');
        draw(
            svg, 'path',
            filled ? {d: `${d}V${height}H0Z`, fill: colour} : {d, fill: 'none', stroke: colour});
    }
}

/**
 * @param {Unit} unit
 * @param {Float32Array} [values] Laid out as the mean is.
 * @returns {Float32Array[]}
 */
function byChannel(unit, values = unit.mean) {
    const samples = unit.mean.length / unit.channels.length;
    return unit.channels.map((_, i) => values.subarray(i * samples, (i + 1) * samples));
}

/**
 * The table's columns from the verdict on. A measure that no unit has is left out.
 * @param {Group} group
 * @param {Unit[]} units
 * @param {Column[]} [sketches] To follow that of the waveform.
 * @returns {Column[]}
 */
function unitColumns(group, units, sketches = []) {
    const verdict = (cell, unit) => {
        addVerdict(cell, unit);
        add(cell, 'span.note', unit.reason ?? '');
    };
    const sketch = (cell, unit) => addSketch(
        cell, unit.channels.length > 1 ? 160 : 70, 30, [{runs: byChannel(unit), ...unit.style}]);
    const waveform = {
        name: 'Waveform',
        help: 'Sorts by the largest channel',
        value: unit => unit.peakChannel,
        fill: sketch,
        text: true
    };
    const measures = MEASURES.map(([field, name, help, decimals]) => {
        const fixed = (cell, unit) => cell.append(unit[field]?.toFixed(decimals) ?? '–');
        if (field === 'amplitude')
            [name, help] =
                [name + (group.microvolts ? ' (µV)' : ''), `${help}, in ${amplitudeUnit(group)}`];
        return {name, help, value: unit => unit[field], fill: decimals && fixed};
    });
    return [
        {name: 'Verdict', value: verdictRank, fill: verdict, text: true},
        ...group.waveforms ? [waveform] : [],
        ...sketches,
        ...measures.filter(column => units.some(unit => column.value(unit) !== null)),
    ];
}

/**
 * @param {Group[]} groups
 * @returns {Array<[string, string]>} The headline figures of their units.
 */
function verdictFigures(groups) {
    const total = i => groups.reduce((sum, group) => sum + group.verdicts[i], 0);
    return VERDICTS.map(({name}, i) => [formatNumber(total(i)), name]);
}
