// How the run went: explained variance, convergence, time and settings.
'use strict';

/** @param {Element} row */
function addVariance(row) {
    const shares = PAGE.summary.explained_variance_ratio.map(ratio => 100 * ratio);
    if (shares.length === 0) return;
    let total = 0;
    const numbers = sequence(shares.length, i => i + 1), sums = shares.map(share => total += share);
    new Plot(
        row, {title: 'Explained variance', note: `${formatNumber(total)}% in ${shares.length}`})
        .show(
            {label: 'Principal component', whole: true}, {label: 'Variance (%)', range: [0, 102]}, [
                bars(numbers, shares, {...styleOf(0), symbol: 'square', name: 'Each'}),
                line(numbers, sums, styleOf(1)),
                dots(numbers, sums, {...styleOf(1), size: 2.5, name: 'Cumulative'}),
            ]);
}

/** @param {Element} row */
function addConvergence(row) {
    const {history, searched, objective} = PAGE.fit, {iterations, converged} = PAGE.summary;
    if (history.length === 0) return;
    const [xs, objectives, components] = [0, 1, 2].map(i => history.map(step => step[i]));
    const plot = (title, note, y, ys) =>
        new Plot(row, {title, note}).show({label: 'Iteration', whole: true}, y, [
            line(xs, ys, styleOf(0)), dots(xs, ys, {...styleOf(0), size: xs.length > 60 ? 0 : 2.5})
        ]);
    const ending = `${converged ? 'converged' : 'stopped before converging'} at ${iterations}`;
    plot('Convergence', searched ? 'falls at a merge' : ending, {label: objective}, objectives);
    if (searched)
        plot('Search for units', '', {label: 'Components', whole: true, zero: true}, components);
}

/** @param {Element} row */
function addStages(row) {
    const stages = Object.entries(PAGE.summary.seconds).filter(stage => stage[1] > 0);
    const seconds = stages.map(stage => stage[1]), total = seconds.reduce((a, b) => a + b, 0);
    new Plot(row, {title: 'Time per stage', note: `${formatNumber(total)} s`})
        .show(
            {label: 'Stage', categories: stages.map(stage => stage[0])},
            {label: 'Time (s)', zero: true}, [bars(sequence(stages.length), seconds, styleOf(0))]);
}

/** @returns {HTMLElement} The row that takes the plots. */
function addRunCard() {
    const {device, processor} = PAGE.summary;
    const card = addCard(
        document.body, 'The run',
        `on the ${device.toUpperCase()}${processor ? ` (${processor})` : ''}`);
    const row = add(card, 'div.row'), settings = add(card, 'details');
    add(settings, 'summary', 'Settings');
    add(settings, 'pre',
        PAGE.settings.text + (PAGE.settings.whole ? '' : '\n… run.prm has the rest.'));
    return row;
}
