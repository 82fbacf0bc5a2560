// A person's merges and labels, saved in SpikeInterface's curation format for `spikesieve curate`.
'use strict';

/** Our verdicts, by the words that SpikeInterface has for them. */
const LABEL_WORDS = {
    'good': 'good',
    'unsure': 'unsure',
    'multi-unit': 'MUA',
    'noise': 'noise'
};

class Curation {
    constructor() {
        /** @type {number[][]} No unit is in two. */
        this.merges = [];
        /** @type {Map<number, string>} The units of a merge all have the same verdict, or none. */
        this.verdicts = new Map();
        this.saved = this.text();
        this.onChange = () => {};
    }

    /**
     * @param {number} number
     * @returns {number[]} The unit, and any that it is merged with.
     */
    mergedWith(number) {
        return this.merges.find(merge => merge.includes(number)) ?? [number];
    }

    /**
     * Verdicts that contradict each other are dropped.
     * @param {number[]} numbers
     */
    merge(numbers) {
        const all = [...new Set(numbers.flatMap(n => this.mergedWith(n)))].sort((a, b) => a - b);
        const given = new Set(all.map(number => this.verdicts.get(number)).filter(Boolean));
        this.merges = [...this.merges.filter(merge => !all.includes(merge[0])), all];
        this.label(all[0], given.size === 1 ? [...given][0] : '');
    }

    /** @param {number} number Any unit of the merge to undo. */
    unmerge(number) {
        this.merges = this.merges.filter(merge => !merge.includes(number));
        this.onChange();
    }

    /**
     * @param {number} number
     * @param {string} verdict Empty for the measured one.
     */
    label(number, verdict) {
        for (const member of this.mergedWith(number))
            verdict ? this.verdicts.set(member, verdict) : this.verdicts.delete(member);
        this.onChange();
    }

    /** @returns {string} The key `spikesieve` says which group's numbers the ids are. */
    text() {
        const {number: group, spikes, unitCount} = PAGE.group;
        const quality = {
            name: 'quality',
            label_options: Object.values(LABEL_WORDS),
            exclusive: true
        };
        const labels = [...this.verdicts].map(
            ([unit_id, verdict]) => ({unit_id, labels: {quality: [LABEL_WORDS[verdict]]}}));
        const content = {
            format_version: '2',
            spikesieve: {group, spikes},
            unit_ids: sequence(unitCount, index => index + 1),
            label_definitions: {quality},
            manual_labels: labels,
            merges: this.merges.map(unit_ids => ({unit_ids})),
            splits: [],
            removed: [],
        };
        return JSON.stringify(content, null, 1);
    }

    save() {
        const href = URL.createObjectURL(new Blob([this.saved = this.text()]));
        Object.assign(document.createElement('a'), {href, download: curationFileName()}).click();
        this.onChange();
    }
}

/** @returns {string} */
function curationFileName() {
    return PAGE.inArray ? `curation-group-${PAGE.group.number}.json` : 'curation.json';
}

const curation = new Curation();

/**
 * A button that merges the two units, or undoes that.
 * @param {Element} parent
 * @param {ShownUnit[]} pair
 */
function addMergeButton(parent, pair) {
    const numbers = pair.map(unit => unit.number);
    const merged = () => curation.mergedWith(numbers[0]).includes(numbers[1]);
    const button = add(parent, 'button.merge', {
        disabled: pair.some(unit => !unit.spikes),
        onclick: () => merged() ? curation.unmerge(numbers[0]) : curation.merge(numbers),
        refresh: () => button.textContent = merged() ? 'Undo merge' : 'Merge',
    });
    button.refresh();
}

/**
 * The controls that label a unit, and merge it with any other.
 * @param {Element} parent
 * @param {ShownUnit} unit
 */
function addUnitControls(parent, {number, spikes}) {
    const verdicts = ['', ...Object.keys(LABEL_WORDS)];
    const label = addChoice(parent, 'Label', ['as measured', ...verdicts.slice(1)], index => {
        curation.label(number, verdicts[index]);
        label.blur();
    });
    label.id = 'label';
    label.refresh = () => label.selectedIndex =
        verdicts.indexOf(curation.verdicts.get(number) ?? '');
    label.refresh();

    const others = PAGE.units.filter(other => other.spikes && other.number !== number)
                       .map(other => other.number);
    const partner = addChoice(parent, 'Merge with', ['–', ...others.map(String)], index => {
        curation.merge([number, others[index - 1]]);
        partner.selectedIndex = 0;
        partner.blur();
    });
    Object.assign(partner, {id: 'partner', disabled: !spikes});
}

/**
 * @param {Element} parent
 * @param {ShownUnit[]} units
 */
function addUnitLinks(parent, units) {
    for (const {number, style} of units) {
        const link = add(parent, 'a.unit', {href: `#unit-${number}`});
        addSwatch(link, style);
        link.append(number);
    }
}

/** @param {Element} parent */
function addSuggestions(parent) {
    const MOST_SHOWN = 50, suggestions = suggestMerges(PAGE.units).slice(0, MOST_SHOWN);
    const holder = add(parent, 'div.wide', {id: 'suggestions'});
    add(holder, 'b', 'Suggested merges');
    add(holder, 'p.note',
        suggestions.length ? 'The likeliest first.' : 'No two units are much alike.');
    if (!suggestions.length) return;
    const sketch = (cell, {pair}) => {
        const runs = unit =>
            pair[0].channels.map(channel => byChannel(unit)[unit.channels.indexOf(channel)] ?? [0]);
        addSketch(cell, 200, 30, pair.map(unit => ({runs: runs(unit), ...unit.style})));
    };
    const gap = {
        name: 'Pairs at 1 to 2 ms',
        help: 'One neuron has next to none',
        value: ({seen, expected}) => `${seen} of ${formatNumber(expected)} expected`,
    };
    addTable(
        holder,
        [
            {
                name: 'Units',
                value: row => suggestions.indexOf(row),
                fill: (cell, {pair}) => addUnitLinks(cell, pair),
                text: true
            },
            {name: 'Waveforms', value: row => row.distance, fill: sketch, text: true},
            {
                name: 'Difference',
                help: 'Between the mean waveforms, as a share of their size',
                value: row => row.distance
            },
            ...PAGE.duration === null ? [] : [gap],
            {name: '', value: () => 0, fill: (cell, {pair}) => addMergeButton(cell, pair)},
        ],
        suggestions);
}

/** @param {HTMLElement} list Whose content is replaced. */
function showDecisions(list) {
    list.replaceChildren();
    const addDecision = (numbers, text, onclick) => {
        const line = add(list, 'div.controls');
        addUnitLinks(line, numbers.map(number => PAGE.units[number - 1]));
        add(line, 'span.grow', text);
        add(line, 'button', {textContent: 'Undo', onclick});
    };
    for (const merge of curation.merges)
        addDecision(merge, 'merged', () => curation.unmerge(merge[0]));
    for (const [number, verdict] of curation.verdicts)
        if (curation.mergedWith(number)[0] === number)
            addDecision(curation.mergedWith(number), verdict, () => curation.label(number, ''));
    if (!list.children.length)
        add(list, 'p.note', 'None yet. A unit is labelled or merged above its plots.');
}

/** @param {Element} parent */
function addCuration(parent) {
    const card = addCard(parent, 'Curation', 'The page keeps nothing, so save before you leave.');
    card.id = 'curation';
    const row = add(card, 'div.row');
    addSuggestions(row);
    const side = add(row, 'div.decisions');
    add(side, 'b', 'Your decisions');
    const list = add(side, 'div.stack', {id: 'decisions'});
    const save =
        add(add(side, 'div.controls'), 'button', {id: 'save', onclick: () => curation.save()});
    add(side, 'p.note',
        `Then run: spikesieve curate RESULT --from ${curationFileName()} -o curated`);
    const unsaved = () => curation.text() !== curation.saved;
    curation.onChange = () => {
        showDecisions(list);
        save.textContent = `Save ${curationFileName()}${unsaved() ? ' (changed)' : ''}`;
        document.querySelectorAll('button.merge, #label').forEach(control => control.refresh());
    };
    curation.onChange();
    addEventListener('beforeunload', event => unsaved() && event.preventDefault());
}
