// Waveforms, with their channels side by side.
'use strict';

class WaveformPlot {
    /**
     * @param {Group} group
     * @param {Unit} unit Whose channels are shown.
     */
    constructor(group, unit) {
        const pace = unit.step * (group.sampleRate ? 1000 / group.sampleRate : 1);
        const offsets = sequence(unit.mean.length / unit.channels.length, i => i * pace);
        Object.assign(this, {group, unit, offsets, length: offsets.at(-1) || 1, layers: []});
        this.pitch = 1.12 * this.length;
    }

    /**
     * Adds layers for each of a unit's channels that is shown.
     * @param {Unit} unit
     * @param {function(number[], number): Layer} layer From the x values and the channel's index.
     */
    addEach(unit, layer) {
        unit.channels.forEach((channel, index) => {
            const place = this.unit.channels.indexOf(channel);
            if (place >= 0)
                this.layers.push(layer(this.offsets.map(x => x + place * this.pitch), index));
        });
    }

    /** @param {Unit & {traces: Float32Array}} unit */
    addTraces(unit) {
        for (let start = 0; start < unit.traces.length; start += unit.mean.length) {
            const runs = byChannel(unit, unit.traces.subarray(start));
            const look = {colour: unit.style.colour, width: 0.6, opacity: 0.3};
            // One wild spike should not set the scale.
            this.addEach(unit, (xs, i) => ({...line(xs, runs[i], look), ys: []}));
        }
    }

    /**
     * @param {Unit & {spread: Float32Array}} unit
     * @param {number[]} [dash]
     */
    addMean(unit, dash = []) {
        const colour = unit.style.colour, means = byChannel(unit);
        const edge = by => byChannel(unit, unit.mean.map((mean, j) => mean + by * unit.spread[j]));
        const [lows, highs, lowest, highest] = [-1, 1, -2, 2].map(edge);
        this.addEach(
            unit,
            (xs, i) =>
                ({...band(xs, lows[i], highs[i], {colour}), ys: [...lowest[i], ...highest[i]]}));
        this.addEach(unit, (xs, i) => line(xs, means[i], {colour, dash, width: 2}));
        if (this.offsets.length < 12) this.addEach(unit, (xs, i) => dots(xs, means[i], unit.style));
    }

    /** @returns {AxisOptions} */
    timeAxis() {
        const {group, unit: {channels}, length, pitch} = this;
        const measure = group.sampleRate ? 'ms' : 'samples';
        if (!group.waveforms) return {label: 'Column of the input', whole: true};
        if (channels.length === 1) return {label: `Time (${measure})`, range: [0, length]};
        const span = Number((this.offsets.length * (this.offsets[1] ?? 1)).toPrecision(3));
        return {
            label: `Channel (${span} ${measure} each)`,
            range: [(length - pitch) / 2, channels.length * pitch + (length - pitch) / 2],
            ticks: channels.map((channel, place) => [place * pitch + length / 2, String(channel)]),
        };
    }

    /**
     * @param {Plot} plot
     * @returns {Plot}
     */
    showOn(plot) {
        const {group, pitch, length} = this, margin = (pitch - length) / 2;
        const shades = this.unit.channels.map((_, place) => place * pitch - margin)
                           .filter((_, place) => place % 2)
                           .map(from => stripe(from, from + pitch, {colour: INK, opacity: 0.035}));
        const label = group.waveforms ? `Voltage (${amplitudeUnit(group)})` : 'Value';
        return plot.show(this.timeAxis(), {label}, [...shades, ...this.layers]);
    }
}
