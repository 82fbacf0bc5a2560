// Which pairs of units are likeliest to be one neuron.
'use strict';

/**
 * The angle between two mean waveforms, with half the logarithm of the ratio of their sizes, since
 * a neuron's spikes shrink in a burst and as it drifts.
 * @param {Unit} unit
 * @param {Unit} other
 * @returns {number}
 */
function waveformDistance(unit, other) {
    const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
    const others = byChannel(other);
    const product = byChannel(unit).reduce((sum, values, i) => {
        const place = other.channels.indexOf(unit.channels[i]);
        return place < 0 ? sum : sum + dot(values, others[place]);
    }, 0);
    const [own, theirs] = [unit, other].map(({mean}) => Math.sqrt(dot(mean, mean)));
    return Math.sqrt(
        Math.max(2 - 2 * product / (own * theirs), 0) + (Math.log(own / theirs) / 2) ** 2);
}

/**
 * The pairs of spikes that lie 1 to 2 ms apart, where one neuron has next to none, and how many
 * the flanks predict. Nearer than that, the detector itself loses spikes.
 * @param {?Correlogram} correlogram
 * @returns {{seen: number, expected: number}}
 */
function refractoryPairs(correlogram) {
    if (!correlogram) return {seen: 0, expected: 0};
    const {counts} = correlogram, middle = counts.length / 2;
    const flanks = [...counts.subarray(0, middle - 10), ...counts.subarray(middle + 10)];
    return {
        seen: counts[middle - 2] + counts[middle + 1],
        expected: 2 * flanks.reduce((a, b) => a + b) / flanks.length
    };
}

/**
 * A score adds the nearness of the waveforms to the Poisson log-likelihood ratio of a gap that
 * holds a fifth of the expected pairs. Two neurons may avoid each other, so a gap counts for little
 * unless the waveforms agree.
 * @param {ShownUnit[]} units
 * @returns {Array<{pair: ShownUnit[], distance: number, seen: number, expected: number}>} The
 *     likeliest first.
 */
function suggestMerges(units) {
    const USUAL_DISTANCE = 0.25, LEFT_IN_GAP = 0.2, MOST_EVIDENCE = 3, LEAST_SCORE = -3;
    const FARTHEST = 0.6;
    const found = new Map();
    for (const unit of units)
        for (const {index, correlogram} of unit.neighbours) {
            const pair = [unit, units[index]].sort((a, b) => a.number - b.number);
            if (pair.some(({verdict, spikes}) => verdict === 'noise' || !spikes)) continue;
            const distance = waveformDistance(...pair);
            const {seen, expected} = refractoryPairs(correlogram);
            const gap = seen * Math.log(LEFT_IN_GAP) + (1 - LEFT_IN_GAP) * expected;
            const score = 4 * Math.log(USUAL_DISTANCE / distance) + Math.min(gap, MOST_EVIDENCE);
            if (score > LEAST_SCORE && distance < FARTHEST)
                found.set(
                    pair.map(({number}) => number).join(), {pair, distance, seen, expected, score});
        }
    return [...found.values()].sort((a, b) => b.score - a.score);
}
