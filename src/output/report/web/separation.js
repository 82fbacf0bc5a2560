// How far apart units lie, judged from the sampled points.
'use strict';

/**
 * @param {ArrayLike<number>} values
 * @param {number} low
 * @param {number} high
 * @param {number} bins
 * @param {number} weight Of each value.
 * @returns {{xs: number[], ys: number[], breadth: number}}
 */
function histogram(values, low, high, bins, weight) {
    const breadth = (high - low || 1) / bins, ys = sequence(bins, () => 0);
    for (const value of values)
        if (value >= low && value <= high)
            ys[Math.min(Math.floor((value - low) / breadth), bins - 1)] += weight;
    return {xs: sequence(bins, bin => low + (bin + 0.5) * breadth), ys, breadth};
}

/**
 * Projects two units' points on the line through their centres.
 * @param {Feature[]} features
 * @param {Array<Cluster & {rows: number[]}>} pair
 * @returns {{places: number[][], distance: number}} From the first's mean, in units of the pair's
 *     pooled standard deviation along the line. The second's lies at `distance`, which is d'.
 */
function project(features, pair) {
    const [from, to] = pair.map(unit => unit.centre), direction = to.map((x, j) => x - from[j]);
    const along = row =>
        direction.reduce((sum, step, j) => sum + step * (features[j].values[row] - from[j]), 0);
    const places = pair.map(unit => unit.rows.map(along));
    const [one, other] = places.map(values => momentsOf(values, values));
    const standard = place => (place - one.x) / Math.sqrt((one.xx + other.xx) / 2);
    return {places: places.map(values => values.map(standard)), distance: standard(other.x)};
}

/**
 * The two features in which a pair of units overlaps least, taking each feature alone.
 * @param {Feature[]} features
 * @param {Array<{rows: number[]}>} pair
 * @returns {number[]} Their indices.
 */
function clearestFeatures(features, pair) {
    const gaps = features.map(({values}) => {
        const [one, other] =
            pair.map(unit => unit.rows.map(row => values[row])).map(xs => momentsOf(xs, xs));
        return (one.x - other.x) ** 2 / (one.xx + other.xx) || 0;
    });
    return sequence(gaps.length).sort((a, b) => gaps[b] - gaps[a]).slice(0, 2);
}
