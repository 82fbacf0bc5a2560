// One axis of a plot: its range, its ticks, and the way from values to pixels.
'use strict';

/**
 * @typedef {Object} AxisOptions
 * @property {string} [label] With its unit, such as 'Time (ms)'.
 * @property {[number, number]} [range] By default, what the layers span and a margin.
 * @property {boolean} [zero] Whether that range includes 0.
 * @property {boolean} [log] Values that are not positive are then left out.
 * @property {boolean} [whole] Whether ticks fall on whole numbers only.
 * @property {string[]} [categories] Names for the values 0, 1, 2 and so on.
 * @property {Array<[number, string]>} [ticks] Values and their texts, in place of round numbers.
 */

class Axis {
    /**
     * @param {AxisOptions} options
     * @param {ArrayLike<number>[]} series The values that it must hold.
     */
    constructor(options, series) {
        this.options = options;
        const range = options.categories ? [-0.6, options.categories.length - 0.4] : options.range;
        /** The ends, as logarithms on a logarithmic axis. */
        this.home = range?.[0] < range?.[1] ? range.map(end => this.warp(end)) : this.span(series);
        this.ends = this.home;
        this.pixels = [0, 1];
    }

    /**
     * @param {?number} value
     * @returns {number}
     */
    warp(value) {
        return this.options.log ? Math.log10(value ?? NaN) : value ?? NaN;
    }

    /**
     * @param {ArrayLike<number>[]} series
     * @returns {[number, number]}
     */
    span(series) {
        const zero = this.options.zero && !this.options.log;
        let low = zero ? 0 : Infinity, high = -low;
        for (const values of series)
            for (const value of Array.from(values, value => this.warp(value)).filter(isFinite)) {
                low = Math.min(low, value);
                high = Math.max(high, value);
            }
        if (low > high || (zero && low === high)) return [0, 1];
        const margin = 0.05 * (high - low || Math.abs(high) || 1);
        return [zero && low === 0 ? 0 : low - margin, high + margin];
    }

    /**
     * @param {?number} value
     * @returns {number} Not finite for a value that cannot be shown.
     */
    pixel(value) {
        const [low, high] = this.ends, [first, last] = this.pixels;
        return first + (this.warp(value) - low) / (high - low) * (last - first);
    }

    /**
     * Shows what now lies between two pixels, unless rounding would blur it.
     * @param {number} from
     * @param {number} to
     */
    zoom(from, to) {
        const [low, high] = this.ends, [first, last] = this.pixels;
        const ends = [from, to].map(pixel => low + (pixel - first) / (last - first) * (high - low));
        if (Math.abs(ends[1] - ends[0]) > 1e-9 * Math.abs(ends[0]))
            this.ends = ends.sort((a, b) => a - b);
    }

    /**
     * @param {number} most About how many there is room for.
     * @returns {Array<[number, string]>} Values and their texts.
     */
    ticks(most) {
        const {ticks, categories, log, whole} = this.options, [low, high] = this.ends;
        if (ticks || categories) return ticks ?? categories.map((name, index) => [index, name]);
        if (!log) return labelTicks(roundValues(low, high, most, whole));
        if (high - low < 1) return labelTicks(roundValues(10 ** low, 10 ** high, most, whole));
        const powers = roundValues(Math.floor(low), high, Math.max(most, 3), true);
        const multiples = 3 * (high - low) <= most + 1 ? [1, 2, 5] : [1];
        return powers.flatMap(power => multiples.map(multiple => Number(`${multiple}e${power}`)))
            .filter(value => Math.log10(value) >= low && Math.log10(value) <= high)
            .map(value => labelTicks([value])[0]);
    }
}

/**
 * The multiples of a step of 1, 2 or 5 times a power of ten.
 * @param {number} low
 * @param {number} high
 * @param {number} most
 * @param {boolean} [whole]
 * @returns {number[]}
 */
function roundValues(low, high, most, whole) {
    const rough = Math.max((high - low) / Math.max(most, 2.5), whole ? 1 : 0);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find(multiple => multiple * power >= rough * 0.999);
    const first = Math.ceil(low / step - 1e-9), count = Math.floor(high / step + 1e-9) - first + 1;
    return sequence(count, index => Number(((first + index) * step).toPrecision(12)));
}

/**
 * @param {number[]} values
 * @returns {Array<[number, string]>}
 */
function labelTicks(values) {
    const size = Math.max(...values.map(Math.abs)), plain = size >= 1e-3 && size < 1e6;
    return values.map(value => {
        const text = plain || value === 0 ? String(value) : value.toExponential().replace('+', '');
        return [value, text.replaceAll('-', '−')];
    });
}
