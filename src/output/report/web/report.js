// The page of one group: the table, the scatter and the unit that is picked. The address names
// that unit, as in #unit-3, so it can be linked to.
'use strict';

/**
 * @param {number} seconds
 * @returns {string}
 */
function formatDuration(seconds) {
    const [size, name] = seconds >= 7200 ? [3600, 'h'] : seconds >= 120 ? [60, 'min'] : [1, 's'];
    return `${formatNumber(seconds / size)} ${name}`;
}

function addReportHeader() {
    const {group, duration, span, gaps, sessions, inArray} = PAGE;
    const header = addHeader(inArray ? `group ${group.number}` : 'sorting report', [
        counted(group.spikes, 'spike'),
        ...duration ? [[formatDuration(duration), 'duration']] : [],
        ...gaps.length ? [[formatDuration(span - duration), 'left out']] : [],
        ...sessions.length ? [counted(sessions.length, 'session')] : [],
        counted(group.unitCount, 'unit'),
        ...verdictFigures([group]),
    ]);
    if (inArray) add(header, 'a', {href: '../report.html', textContent: 'All groups'});
}

/** @returns {Feature[]} What was clustered, and then each channel's peak. */
function listFeatures() {
    const {group, points, dimensions, fit, units} = PAGE;
    const names = sequence(dimensions, j => fit.reduced ? `PC ${j + 1}` : `Column ${j}`);
    const channels = points.heights.length ? units[0]?.channels ?? [] : [];
    const peaks = channels.map(channel => `Peak on channel ${channel} (${amplitudeUnit(group)})`);
    return [...splitColumns(points.features, names), ...splitColumns(points.heights, peaks)];
}

/**
 * @param {Element} parent
 * @returns {Map<ShownUnit, HTMLElement>} The rows.
 */
function addUnitTable(parent) {
    const {group, units} = PAGE;
    const cut =
        units.length < group.unitCount ? `the first ${units.length}: units.csv has all. ` : '';
    const card =
        addCard(parent, 'Units', `${cut}Click a heading to sort, and a row for its plots.`);
    card.classList.add('units');
    card.id = 'units';
    const name = (cell, unit) => {
        addSwatch(cell, unit.style);
        add(cell, 'a', {href: `#unit-${unit.number}`, textContent: unit.number});
    };
    const correlogram = {
        name: 'Autocorrelogram',
        help: '±50 ms. Sorts by ISI violations',
        value: unit => unit.violations,
        fill: (cell, {correlogram, style}) =>
            addSketch(cell, 100, 30, [{runs: [correlogram.counts], ...style, filled: true}]),
        text: true
    };
    const rows = addTable(
        card,
        [
            {name: 'Unit', value: unit => unit.number, fill: name, text: true},
            ...PAGE.probe ? [{name: 'Depth (µm)', value: unit => unit.centre[1]}] : [],
            ...unitColumns(group, units, units[0].correlogram ? [correlogram] : []),
        ],
        units);
    rows.forEach((row, unit) => row.onclick = () => location.hash = `unit-${unit.number}`);
    return rows;
}

/** @param {Element} parent */
function addSessions(parent) {
    const {sessions, units} = PAGE, MOST_COLUMNS = 100;
    const card = addCard(parent, 'Sessions', `${activityName()} of each unit in each session.`);
    card.id = 'sessions';
    const columns = units.filter(unit => unit.spikes)
                        .slice(0, MOST_COLUMNS)
                        .map(({number}) => ({
                                 name: `Unit ${number}`,
                                 value: session => session.activity[number - 1],
                             }));
    addTable(
        card,
        [
            {name: 'Session', value: session => `S${sessions.indexOf(session) + 1}`, text: true},
            {name: 'File', value: session => session.path || '–', text: true},
            ...columns,
        ],
        sessions);
}

/**
 * @param {Element} parent
 * @param {Feature[]} features
 * @returns {Scatter}
 */
function addScatter(parent, features) {
    const {group, points, units, truth, dimensions, featureCount} = PAGE;
    const notes = [
        points.labels.length < group.spikes &&
            `${formatNumber(points.labels.length)} of the spikes`,
        dimensions < featureCount && `the first ${dimensions} of ${featureCount} features`,
    ];
    const card = addCard(parent, 'Features', notes.filter(Boolean).join(', '));
    card.id = 'scatter';
    const onPick = number => location.hash = `unit-${number}`;
    const all = [...features, {name: TIME_LABEL, values: points.times}];
    const scatter = new Scatter(card, all, {height: 450, onPick});
    const good = new Set(units.filter(unit => unit.verdict === 'good').map(unit => unit.number));
    scatter.presets.set('Good', number => good.has(number));
    return scatter.show({labels: points.labels, units, truth});
}

/**
 * @param {HTMLElement} card Whose content is replaced.
 * @param {ShownUnit} unit
 * @param {HTMLElement} row In the table, whose order the buttons follow.
 */
function showUnit(card, unit, row) {
    card.replaceChildren();
    const heading = add(card, 'div.controls'), name = add(heading, 'h2');
    addSwatch(name, unit.style);
    name.append(`Unit ${unit.number}`);
    addVerdict(heading, unit);
    add(heading, 'span.note.grow',
        [unit.reason, counted(unit.spikes, 'spike').join(' ')].filter(Boolean).join(' · '));
    addUnitControls(heading, unit);
    const step = (textContent, id, side) =>
        add(heading, 'button', {textContent, id, onclick: () => row[side]?.click()});
    step('← Previous', 'ArrowLeft', 'previousSibling');
    step('Next →', 'ArrowRight', 'nextSibling');
    addUnitPlots(card, unit);
}

/**
 * @param {HTMLElement} panels Whose content is replaced.
 * @param {ShownUnit} unit
 * @param {?Scatter} scatter A probe has none.
 * @param {Feature[]} features
 */
function showNeighbours(panels, unit, scatter, features) {
    panels.replaceChildren();
    panels.parentElement.hidden = unit.neighbours.length === 0;
    for (const {index, correlogram} of unit.neighbours) {
        const pair = [unit, PAGE.units[index]];
        const onclick = () => {
            scatter.showOnly(number => pair.some(member => member.number === number));
            scatter.frame(clearestFeatures(features, pair));
            scatter.plot.canvas.scrollIntoView({block: 'nearest'});
        };
        const title = 'Show these two alone, in the features that part them best';
        const heading = addNeighbour(panels, pair, correlogram, features);
        if (scatter) add(heading, 'button', {textContent: 'Scatter', title, onclick});
        addMergeButton(heading, pair);
    }
}

function addUnits() {
    const {units, points, probe} = PAGE, features = probe ? [] : listFeatures();
    const styles = stylesApart(units.map(unit => unit.centre));
    units.forEach((unit, index) => Object.assign(unit, {style: styles[index], rows: []}));
    points.labels.forEach((label, row) => units[label - 1]?.rows.push(row));

    const onMap = probe && addProbeOverview(document.body);
    const rows = addUnitTable(document.body), middle = add(document.body, 'div.row');
    const scatter = probe ? null : addScatter(middle, features);
    const footprint = probe && add(middle, 'section.card', {id: 'footprint'});
    const card = add(middle, 'section.card', {id: 'unit'});
    const similar = probe ?
        addCard(document.body, 'Nearest units') :
        addCard(document.body, 'Most similar units', 'by the distance between centres');
    const panels = add(similar, 'div.neighbours');
    addCuration(document.body);
    const onPeaks =
        probe ? null : addPeakProjections(document.body, features.slice(PAGE.dimensions));
    const onTrace = addTrace(document.body);
    if (PAGE.sessions.length) addSessions(document.body);
    const pick = () => {
        const unit = units.find(unit => location.hash === `#unit-${unit.number}`) ??
            units.find(unit => unit.verdict === 'good') ?? units[0];
        rows.forEach((row, owner) => row.ariaSelected = String(owner === unit));
        revealRow(rows.get(unit));
        scatter?.pick(unit.number);
        onMap?.(unit);
        onPeaks?.(unit);
        onTrace?.(unit);
        footprint?.replaceChildren();
        if (footprint) addFootprint(footprint, [unit], {title: 'Footprint', height: 430});
        showUnit(card, unit, rows.get(unit));
        showNeighbours(panels, unit, scatter, features);
    };
    addEventListener('hashchange', pick);
    addEventListener('keydown', event => {
        if (!event.altKey && !event.metaKey && event.target.tagName !== 'SELECT')
            card.querySelector(`#${CSS.escape(event.key)}`)?.click();
    });
    pick();
}

function addReport() {
    addReportHeader();
    if (PAGE.units.length)
        addUnits();
    else
        addCard(
            document.body, 'No units',
            PAGE.group.spikes ? 'The model has none.' : 'There were no spikes to sort.');
    const row = addRunCard();
    addVariance(row);
    addConvergence(row);
    addStages(row);
}

addReport();
