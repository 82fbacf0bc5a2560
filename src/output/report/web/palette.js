// Paul Tol's "muted" colours, which stay apart under colour blindness. No larger set does, so
// past nine the colours come round again, with another symbol and another dash.
'use strict';

/** @typedef {{colour: string, symbol?: string, dash?: number[]}} Style */

const COLOURS = [
    '#332288', '#cc6677', '#117733', '#88ccee', '#882255', '#ddcc77', '#44aa99', '#999933',
    '#aa4499'
];
const INK = '#1c2430', MUTED = '#5d6877', GREY = '#b4bac3', GRID = '#edeff3';

/** Outlines about the origin, of about the same area. */
const SYMBOLS = {
    circle: sequence(12).map(i => [Math.cos(i * Math.PI / 6), Math.sin(i * Math.PI / 6)]),
    triangle: [[0, -1.4], [1.3, 0.9], [-1.3, 0.9]],
    square: [[-0.9, -0.9], [0.9, -0.9], [0.9, 0.9], [-0.9, 0.9]],
    diamond: [[0, -1.35], [1.15, 0], [0, 1.35], [-1.15, 0]],
    dash: [[-1.4, -0.2], [1.4, -0.2], [1.4, 0.2], [-1.4, 0.2]],
    cross: [[1, 1], [1, -1], [-1, -1], [-1, 1]].flatMap(
        ([x, y]) => [
            [x - 0.2 * y, y + 0.2 * x], [x + 0.2 * y, y - 0.2 * x],
            [0.2 * (x + y), 0.2 * (y - x)]]),
};
const ROUNDS = [
    {symbol: 'circle', dash: []}, {symbol: 'triangle', dash: [6, 3]},
    {symbol: 'square', dash: [2, 2]}, {symbol: 'diamond', dash: [8, 3, 2, 3]}
];

/**
 * @param {number} index Of a series, from 0.
 * @returns {Style}
 */
function styleOf(index) {
    const round = Math.floor(index / COLOURS.length) % ROUNDS.length;
    return {colour: COLOURS[index % COLOURS.length], ...ROUNDS[round]};
}

/**
 * Styles for clusters. Each round gives out every colour once, to the cluster in turn that lies
 * farthest from that colour's earlier holders, so that neighbours differ.
 * @param {ArrayLike<number>[]} centres
 * @returns {Style[]}
 */
function stylesApart(centres) {
    const holders = COLOURS.map(() => []);
    return centres.map((centre, index) => {
        const round = Math.floor(index / COLOURS.length);
        const distance = other => centre.reduce((sum, x, j) => sum + (x - other[j]) ** 2, 0);
        const gaps =
            holders.map(held => held.length > round ? -1 : Math.min(...held.map(distance)));
        const colour = Math.max(gaps.indexOf(Math.max(...gaps)), 0);
        holders[colour].push(centre);
        return styleOf(round * COLOURS.length + colour);
    });
}

/**
 * A style's symbol, for legends and tables.
 * @param {Element} parent
 * @param {Style} style
 */
function addSwatch(parent, {colour, symbol = 'circle'}) {
    const corners = SYMBOLS[symbol].map(([x, y]) => `${50 + 35 * x}% ${50 + 35 * y}%`);
    Object.assign(
        add(parent, 'i.swatch').style, {background: colour, clipPath: `polygon(${corners})`});
}
