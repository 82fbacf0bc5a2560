// Each channel's peak against each other's, as in the programs for cutting clusters by hand.
'use strict';

/**
 * @param {Element} parent
 * @param {Feature[]} peaks One for each channel.
 * @returns {?function(ShownUnit): void} Highlights a unit. Null if there is nothing to show.
 */
function addPeakProjections(parent, peaks) {
    const {group, points, units} = PAGE;
    if (!group.waveforms || peaks.length < 2) return null;
    const card =
        addCard(parent, 'Peak against peak', 'The picked unit is drawn larger, and on top.');
    const grid = add(card, 'div.projections', {id: 'peaks'});
    const unsorted = sequence(points.labels.length).filter(row => points.labels[row] === 0);
    const clusters = [{rows: unsorted, style: {colour: GREY}}, ...[...units].reverse()];
    const axis = ({name, values}) => ({label: name, range: [0, usualRange(values)[1]]});
    const panels = peaks.flatMap((x, i) => peaks.slice(i + 1).map(y => {
        const layer = ({rows, style}, look) => specks(
            rows.map(row => x.values[row]), rows.map(row => y.values[row]),
            {colour: style.colour, ...look});
        const plot = new Plot(grid, {height: 280}).show(axis(x), axis(y), []);
        enableZoom(plot);
        return {plot, layer, all: clusters.map(cluster => layer(cluster, {opacity: 0.45}))};
    }));
    return unit => panels.forEach(
               ({plot, layer, all}) => plot.replace([...all, layer(unit, {size: 1.3})]));
}
