// The plot of a correlogram.
'use strict';

/** @typedef {{counts: ArrayLike<number>, binMs: number, whole: boolean}} Correlogram */

const REFRACTORY_MS = 1.5;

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
