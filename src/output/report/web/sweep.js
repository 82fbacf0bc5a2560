// The page of a sweep: its plots, a scatter that steps through its runs, and its table.
'use strict';

/** Tells each axis whether it is numeric, and each run its place: the last axis changes fastest. */
function layOutGrid() {
    for (const axis of PAGE.axes) {
        const numbers = axis.values.map(value => value.trim() ? Number(value) : NaN);
        axis.numbers = numbers.every(Number.isFinite) ? numbers : null;
    }
    PAGE.runs.forEach((run, index) => {
        run.places = [];
        for (const {values} of [...PAGE.axes].reverse()) {
            run.places.unshift(index % values.length);
            index = Math.floor(index / values.length);
        }
    });
}

/** @param {Run[]} runs Those that were done. */
function addResults(runs) {
    const seeded = PAGE.axes.some(axis => axis.name === 'seed');
    const card = addCard(
        document.body, 'Results',
        seeded ? 'A faint dot is one seed, and a bold one their mean.' : '');
    const promise = axis =>
        axis.name === 'seed' ? 0 : axis.values.length * (axis.numbers ? 100 : 1);
    const axes = [...PAGE.axes].sort((a, b) => promise(b) - promise(a));
    const controls = add(card, 'div.controls', {hidden: axes.length < 2});
    const plots = add(card, 'div.measures', {id: 'measures'});
    const show = index => {
        plots.replaceChildren();
        if (axes.length) addMeasures(plots, axes[index], runs);
    };
    addChoice(controls, 'Plot against', axes.map(axis => axis.name), show);
    card.hidden = !axes.length;
    show(0);
}

/**
 * @param {Object} cloud
 * @param {Element} parent
 * @returns {Scatter}
 */
function makeScatter({values, dimensions, reduced}, parent) {
    const names = sequence(dimensions, j => reduced ? `PC ${j + 1}` : `Column ${j}`);
    return new Scatter(parent, splitColumns(values, names), {height: 420});
}

/**
 * A slider for each axis. Runs with the same features keep the view and the zoom.
 * @param {Element} parent
 * @param {function(Run): void} onStep
 * @returns {function(Run): void} Moves the sliders to a run.
 */
function addStepper(parent, onStep) {
    const card = addCard(parent, 'One run', 'Move a slider, or click a row of the table.');
    card.id = 'scatter';
    const controls = add(card, 'div.controls'), status = add(card, 'p.note');
    const holder = add(card, 'div.stack');
    let scatter = null, cloudShown = null;
    const show = run => {
        sliders.forEach(({slider, output}, i) => {
            slider.value = run.places[i];
            output.textContent = PAGE.axes[i].values[run.places[i]];
        });
        const accuracy = 'accuracy' in run ? `, accuracy ${formatNumber(run.accuracy)}` : '';
        const cloud = PAGE.clouds[run.details?.cloud];
        status.textContent = run.message ??
            `${run.units} units${accuracy}${
                                 run.details ? '' : '. The page has no room for its points.'}`;
        holder.hidden = !cloud?.values.length;
        onStep(run);
        if (holder.hidden) return;
        if (cloud !== cloudShown) {
            holder.replaceChildren();
            [scatter, cloudShown] = [makeScatter(cloud, holder), cloud];
        }
        const numbers = [...new Set(run.details.labels)].filter(Boolean).sort((a, b) => a - b);
        const units = numbers.map(number => ({number, style: styleOf(number - 1)}));
        scatter.show({labels: run.details.labels, units, truth: cloud.truth});
    };
    const step = () => show(PAGE.runs.find(
        run => sliders.every(({slider}, i) => run.places[i] === slider.valueAsNumber)));
    const sliders = PAGE.axes.map(({name, values}) => {
        const label = add(controls, 'label', name);
        const slider = add(label, 'input', {type: 'range', max: values.length - 1, oninput: step});
        return {slider, output: add(label, 'output')};
    });
    return show;
}

/**
 * @param {function(Run): void} onPick
 * @returns {Map<Run, HTMLElement>} The rows.
 */
function addRunTable(onPick) {
    const card = addCard(document.body, 'Runs', 'Click a heading to sort. sweep.csv has more.');
    card.classList.add('units');
    const axisColumn = ({name, values, numbers}, i) => ({
        name,
        value: run => (numbers ?? values)[run.places[i]],
        fill: (cell, run) => cell.textContent = values[run.places[i]],
        text: true
    });
    const fields = {
        status: 'Status',
        units: 'Units',
        accuracy: 'Accuracy',
        centre_error: 'Error of the centres',
        objective: 'Objective',
        iterations: 'Iterations',
        device: 'Device',
        seconds: 'Seconds',
        message: 'Message'
    };
    const columns = Object.entries(fields)
                        .filter(([field]) => PAGE.runs.some(run => (run[field] ?? null) !== null))
                        .map(([field, name]) => ({
                                 name,
                                 value: run => run[field] ?? null,
                                 text: field === 'status' || field === 'message'
                             }));
    const rows = addTable(card, [...PAGE.axes.map(axisColumn), ...columns], PAGE.runs);
    rows.forEach((row, run) => row.onclick = () => onPick(run));
    return rows;
}

function addSweep() {
    layOutGrid();
    const {runs} = PAGE, having = status => runs.filter(run => run.status === status);
    const done = having('done');
    const counts = ['unavailable', 'failed'].map(status => [having(status).length, status]);
    addHeader('sweep', [
        [runs.length, 'runs'], ...counts.filter(([count]) => count)
    ].map(([count, name]) => [formatNumber(count), name]));
    addResults(done);

    const middle = add(document.body, 'div.row');
    const show = addStepper(
        middle, shown => rows.forEach((row, run) => row.ariaSelected = String(run === shown)));
    const detailed = done.filter(run => run.details).length;
    const histories = addCard(
        middle, 'Course of the fits', detailed < done.length ? `${detailed} of the runs` : '');
    histories.id = 'courses';
    addHistories(histories, done);
    histories.hidden = !histories.querySelector('canvas');
    const rows = addRunTable(show);
    show(done.reduce(
        (best, run) => run.details && run.accuracy > best.accuracy ? run : best,
        done[0] ?? runs[0]));
}

addSweep();
