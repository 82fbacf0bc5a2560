// The index over the groups of an array.
'use strict';

/**
 * @param {Group} group
 * @returns {string}
 */
function groupPage(group) {
    return `group-${group.number}/report.html`;
}

/**
 * @param {Element} parent
 * @param {Group & {units: Unit[]}} group
 */
function addTile(parent, group) {
    const tile = add(parent, 'a.tile', {href: groupPage(group)}),
          heading = add(tile, 'div.heading');
    add(heading, 'b', `Group ${group.number}`);
    add(heading, 'span.note', group.label);
    addSketch(
        tile, 150, 80, group.units.map(unit => ({runs: [unit.mean], ...unit.style})).reverse());
    add(tile, 'span', `${group.verdicts[0]} good of ${group.unitCount}`);
    add(tile, 'span.note', counted(group.spikes, 'spike').join(' '));
}

/** @param {Element} row */
function addYield(row) {
    const numbers = PAGE.groups.map(group => group.number);
    const stacks = VERDICTS.map((look, last) => {
        const height = group => group.verdicts.slice(0, last + 1).reduce((a, b) => a + b);
        return bars(numbers, PAGE.groups.map(height), look);
    });
    new Plot(row, {title: 'Units by group'})
        .show(
            {label: 'Group', whole: true}, {label: 'Units', whole: true, zero: true},
            stacks.reverse());
}

/** @param {Array<Unit & {group: Group}>} units */
function addAllUnits(units) {
    const cut =
        units.length < PAGE.summary.units ? 'the first of each group: units.csv has all. ' : '';
    const card =
        addCard(document.body, 'Units', `${cut}Click a heading to sort, and a row for its plots.`);
    const address = unit => `${groupPage(unit.group)}#unit-${unit.number}`;
    const link = (cell, unit) => add(cell, 'a', {href: address(unit), textContent: unit.number});
    card.classList.add('units');
    addTable(
        card,
        [
            {name: 'Group', value: unit => unit.group.number, text: true},
            {name: 'Unit', value: unit => unit.number, fill: link, text: true},
            ...unitColumns(PAGE.groups[0], units),
        ],
        units)
        .forEach((row, unit) => row.onclick = () => location.href = address(unit));
}

function addIndex() {
    const {groups, groupCount, summary} = PAGE;
    const units = groups.flatMap(
        group => group.units.map(
            unit => { return Object.assign(unit, {group, style: VERDICTS[verdictRank(unit)]}); }));
    addHeader('all groups', [
        counted(groupCount, 'group'), counted(summary.spikes, 'spike'),
        counted(summary.units, 'unit'), ...verdictFigures(groups)
    ]);
    const cut = groups.length < groupCount ? `the first ${groups.length}. ` : '';
    const card = addCard(
        document.body, 'Groups',
        `${cut}Each unit's mean on its largest channel, coloured by verdict.`);
    const tiles = add(card, 'div.tiles');
    groups.forEach(group => addTile(tiles, group));
    addAllUnits(units);
    const row = addRunCard();
    addYield(row);
    addStages(row);
}

addIndex();
