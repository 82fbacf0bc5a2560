// A stretch of the recording, with each spike drawn in its unit's colour.
'use strict';

/**
 * @param {Element} parent
 * @returns {?function(ShownUnit): void} Highlights a unit. Null if there is no trace.
 */
function addTrace(parent) {
    const {trace, group, units} = PAGE;
    if (!trace) return null;
    const frames = trace.values.length / trace.channels.length, pace = 1000 / group.sampleRate;
    const peak = trace.values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
    const pitch = Number((1.1 * peak || 1).toPrecision(2));
    const times = sequence(frames, frame => frame * pace);
    const lines = trace.channels.map(
        (_, i) =>
            trace.values.subarray(i * frames, (i + 1) * frames).map(value => value - i * pitch));

    const card = addCard(
        parent, 'Trace',
        `Band-passed, from ${trace.start.toFixed(2)} s. The channels lie ${formatNumber(pitch)} ` +
            `${amplitudeUnit(group)} apart. ${ZOOM_HELP}`);
    card.id = 'trace';
    const plot = new Plot(card, {height: Math.min(110 + 60 * lines.length, 620)});
    const background = lines.map(values => line(times, values, {colour: MUTED, width: 0.7}));
    const spikes = Array.from(trace.labels, (label, i) => ({label, at: trace.offsets[i]}));
    const spikeLayers = ({label, at}, picked) => {
        const from = Math.max(at - Math.round(0.5 / pace), 0), to = at + Math.round(1 / pace);
        const look = {colour: units[label - 1]?.style.colour ?? GREY, width: picked ? 2.6 : 1.5};
        return [
            ...lines.map(values => line(times.slice(from, to), values.subarray(from, to), look)),
            dots([times[at]], [0.95 * pitch], {...look, symbol: 'triangle', size: picked ? 5 : 3}),
        ];
    };
    const names = tags(
        spikes.filter(({label}) => label).map(({label,
                                                at}) => [times[at], 0.95 * pitch, String(label)]));
    const y = {
        label: 'Channel',
        range: [-lines.length * pitch, (1.3 + lines.length / 12) * pitch],
        ticks: trace.channels.map((channel, i) => [-i * pitch, String(channel)])
    };
    enableZoom(plot.show({label: 'Time (ms)', range: [0, frames * pace]}, y, background));
    return unit => plot.replace([
        ...background, ...spikes.flatMap(spike => spikeLayers(spike, spike.label === unit.number)),
        names
    ]);
}
