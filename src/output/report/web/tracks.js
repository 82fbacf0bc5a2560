// The page of `track`: a row for each cell, and the picked one's units side by side. The address
// names that cell, as in #cell-3.
'use strict';

/**
 * @typedef {Unit & {session: number, cell: number, probability: number, group: Group}} TrackedUnit
 * @typedef {{number: number, units: TrackedUnit[]}} Cell
 */

/** @returns {Cell[]} Those that were followed longest come first. */
function listCells() {
    const cells = new Map();
    for (const unit of PAGE.units) {
        unit.style = styleOf(unit.session - 1);
        if (!cells.has(unit.cell)) cells.set(unit.cell, {number: unit.cell, units: []});
        cells.get(unit.cell).units.push(unit);
    }
    return [...cells.values()].sort((a, b) => b.units.length - a.units.length);
}

/**
 * @param {Element} parent
 * @param {Cell[]} cells
 * @returns {Map<Cell, HTMLElement>} The rows.
 */
function addCellTable(parent, cells) {
    const cut =
        cells.length < PAGE.cellCount ? `${cells.length} of them: tracks.csv has all. ` : '';
    const card = addCard(
        parent, 'Cells', `${cut}Each unit’s waveform and autocorrelogram. Click a row for more.`);
    card.classList.add('units');
    card.id = 'cells';
    const inSession = (name, index) => {
        const unitOf = cell => cell.units.find(unit => unit.session === index + 1);
        const fill = (element, cell) => {
            const unit = unitOf(cell);
            if (!unit) return;
            const holder = add(element, 'div.sketches');
            add(holder, 'span', String(unit.number));
            addSketch(holder, 130, 30, [{runs: byChannel(unit), ...unit.style}]);
            if (unit.correlogram)
                addSketch(
                    holder, 70, 30,
                    [{runs: [unit.correlogram.counts], ...unit.style, filled: true}]);
        };
        const value = cell => unitOf(cell)?.number ?? null;
        return {name: `Session ${index + 1}`, help: name, value, fill, text: true};
    };
    const weakest = cell =>
        cell.units.length > 1 ? Math.min(...cell.units.map(unit => unit.probability)) : null;
    const rows = addTable(
        card,
        [
            {name: 'Cell', value: cell => cell.number, text: true},
            {name: 'Group', value: cell => cell.units[0].group.number, text: true},
            {name: 'Sessions', value: cell => cell.units.length},
            {
                name: 'Weakest link',
                help: 'The least probability among its links',
                value: weakest,
                fill: (element, cell) => element.append(weakest(cell)?.toFixed(2) ?? '–')
            },
            ...PAGE.results.map(inSession),
        ],
        cells);
    rows.forEach((row, cell) => row.onclick = () => location.hash = `cell-${cell.number}`);
    return rows;
}

/**
 * @param {Element} parent
 * @param {TrackedUnit} unit
 * @param {Cell} cell
 */
function addTrackedUnit(parent, unit, {units}) {
    const panel = add(parent, 'div.neighbour'), heading = add(panel, 'div.controls');
    const name = add(heading, 'b');
    addSwatch(name, unit.style);
    name.append(`Session ${unit.session}, unit ${unit.number}`);
    addVerdict(heading, unit);
    const figures = [
        counted(unit.spikes, 'spike').join(' '),
        unit.rate !== null && `${formatNumber(unit.rate)} Hz`,
        `${units.length > 1 ? 'link' : 'no partner'}: probability ${unit.probability.toFixed(2)}`,
    ];
    add(panel, 'p.note',
        `${PAGE.results[unit.session - 1]} · ${figures.filter(Boolean).join(' · ')}`);

    const waveforms = new WaveformPlot(unit.group, unit);
    waveforms.addEach(
        unit, (xs, i) => line(xs, byChannel(unit)[i], {colour: unit.style.colour, width: 2}));
    // An empty layer gives all the panels one scale.
    waveforms.layers.push({...line([], [], {colour: INK}), ys: units.flatMap(it => [...it.mean])});
    enableZoom(waveforms.showOn(new Plot(panel, {height: 200})));
    if (!unit.correlogram) return;
    const row = add(panel, 'div.pair');
    addCorrelogram(row, 'Autocorrelogram', unit.correlogram, unit.style.colour, 160);
    addCorrelogram(row, 'Over ±500 ms', unit.wideCorrelogram, unit.style.colour, 160);
}

function addTracks() {
    addHeader('cells across sessions', [
        counted(PAGE.results.length, 'session'), counted(PAGE.unitCount, 'unit'),
        counted(PAGE.cellCount, 'cell'), [formatNumber(PAGE.followed), 'in several sessions']
    ]);
    const cells = listCells();
    if (!cells.length) return addCard(document.body, 'No units', 'The results have none.');
    const rows = addCellTable(document.body, cells);
    const card = add(document.body, 'section.card', {id: 'cell'});
    const pick = () => {
        const cell = cells.find(cell => location.hash === `#cell-${cell.number}`) ?? cells[0];
        rows.forEach((row, owner) => row.ariaSelected = String(owner === cell));
        revealRow(rows.get(cell));
        card.replaceChildren();
        add(card, 'h2', `Cell ${cell.number}`);
        const panels = add(card, 'div.neighbours');
        cell.units.forEach(unit => addTrackedUnit(panels, unit, cell));
    };
    addEventListener('hashchange', pick);
    pick();
}

addTracks();
