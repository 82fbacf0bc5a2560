// The interactive scatter of any two features.
//
//     new Scatter(card, splitColumns(values, names)).show({labels, units: [{number: 1, style}]});
'use strict';

/**
 * @typedef {{name: string, values: ArrayLike<number>}} Feature A value for each point.
 * @typedef {Object} Cluster
 * @property {number} number Its label.
 * @property {Style} style
 * @property {ArrayLike<number>} [centre] By feature. Where it has none, the points' mean serves.
 * @typedef {Object} Sorting
 * @property {ArrayLike<number>} labels For each point. One that is no unit's is drawn grey.
 * @property {Cluster[]} units
 * @property {ArrayLike<number>[]} [truth] The true centres, by feature.
 */

/**
 * @param {ArrayLike<number>} values Row after row.
 * @param {string[]} names Of the columns.
 * @returns {Feature[]}
 */
function splitColumns(values, names) {
    const count = names.length, rows = values.length / count;
    return names.map((name, j) => ({name, values: sequence(rows, row => values[row * count + j])}));
}

/**
 * @param {number[]} xs
 * @param {number[]} ys
 * @returns {{x: number, y: number, xx: number, xy: number, yy: number}} Means and covariances.
 */
function momentsOf(xs, ys) {
    const mean = term => xs.reduce((sum, _, i) => sum + term(i), 0) / xs.length;
    const x = mean(i => xs[i]), y = mean(i => ys[i]);
    const xx = mean(i => (xs[i] - x) ** 2), yy = mean(i => (ys[i] - y) ** 2);
    return {x, y, xx, yy, xy: mean(i => (xs[i] - x) * (ys[i] - y))};
}

/**
 * A range for an axis that a few wild values cannot stretch.
 * @param {ArrayLike<number>} values
 * @returns {[number, number]}
 */
function usualRange(values) {
    const sorted = Float64Array.from(values).filter(isFinite).sort();
    const wild = Math.floor(sorted.length / 500), low = sorted[wild], high = sorted.at(-1 - wild);
    const reach = 0.2 * (high - low);
    return [
        Math.max(low - reach, sorted[0]) - reach / 5,
        Math.min(high + reach, sorted.at(-1)) + reach / 5
    ];
}

/** Among more units, only the one that is picked has its ellipse. */
const MOST_ELLIPSES = 50;

class Scatter {
    /**
     * @param {Element} parent
     * @param {Feature[]} features At least one.
     * @param {{height?: number, onPick?: function(number): void}} [options] A click on a point
     *     gives its unit's number to onPick.
     */
    constructor(parent, features, {height = 480, onPick} = {}) {
        Object.assign(this, {features, hidden: new Set(), picked: null});
        /** Buttons that show some of the units. */
        this.presets = new Map([['All', () => true], ['None', () => false]]);
        const controls = add(parent, 'div.controls'), names = features.map(feature => feature.name);
        this.choices = ['x', 'y'].map(axis => addChoice(controls, axis, names, () => this.frame()));
        this.choices[1].selectedIndex = Math.min(1, names.length - 1);
        const option = label => addSwitch(controls, label, () => this.redraw());
        this.switches = {
            colour: option('Colour'),
            centres: option('Centres'),
            ellipses: option('Ellipses'),
            truth: option('True centres'),
        };
        this.plot = new Plot(parent, {height});
        this.chips = add(parent, 'div.chips');
        add(parent, 'p.note', `${ZOOM_HELP} Ellipses lie at 2 SD.`);
        enableZoom(this.plot, (left, top) => {
            const unit = this.unitAt(left, top);
            if (unit) onPick?.(unit.number);
        });
    }

    /**
     * Another sorting of the same points keeps the axes and the zoom.
     * @param {Sorting} sorting
     * @returns {Scatter}
     */
    show({labels, units, truth = []}) {
        const rest = {number: 0, style: {colour: GREY}, rows: []};
        const clusters = new Map(units.map(unit => [unit.number, {...unit, rows: []}]));
        Array.from(labels).forEach((label, row) => (clusters.get(label) ?? rest).rows.push(row));
        this.clusters = [...(rest.rows.length ? [rest] : []), ...clusters.values()];
        Object.assign(this, {truth, points: labels.length});
        this.switches.truth.parentElement.hidden = truth.length === 0;
        this.addChips();
        this.plot.x ? this.redraw() : this.frame();
        return this;
    }

    /** @param {number} number The unit to highlight. */
    pick(number) {
        this.picked = number;
        this.redraw();
    }

    /** @param {function(number): boolean} isShown Of a unit's number. */
    showOnly(isShown) {
        this.hidden = new Set(this.clusters.map(unit => unit.number).filter(n => !isShown(n)));
        this.redraw();
    }

    /** @param {number[]} [axes] The features to plot, if not those that are chosen. */
    frame(axes = []) {
        axes.forEach((feature, axis) => this.choices[axis].selectedIndex = feature);
        const [x, y] = this.choices.map(choice => this.features[choice.selectedIndex])
                           .map(({name, values}) => ({label: name, range: usualRange(values)}));
        this.plot.show(x, y, []);
        this.redraw();
    }

    addChips() {
        this.chips.replaceChildren();
        for (const [textContent, isShown] of this.presets)
            add(this.chips, 'button', {textContent, onclick: () => this.showOnly(isShown)});
        for (const cluster of this.clusters) {
            const {number, style} = cluster;
            cluster.chip = add(this.chips, 'button.chip', {title: 'Show or hide'});
            addSwatch(cluster.chip, style);
            cluster.chip.append(number || 'other');
            cluster.chip.onclick = () => this.showOnly(n => this.hidden.has(n) === (n === number));
        }
    }

    /** @returns {Array<Cluster & {xs: number[], ys: number[]}>} The largest first. */
    visible() {
        const [x, y] = this.choices.map(choice => this.features[choice.selectedIndex].values);
        return this.clusters.filter(cluster => !this.hidden.has(cluster.number))
            .map(unit => ({...unit, xs: unit.rows.map(i => x[i]), ys: unit.rows.map(i => y[i])}))
            .sort((a, b) => !!a.number - !!b.number || b.rows.length - a.rows.length);
    }

    /**
     * @param {number} left
     * @param {number} top
     * @returns {?Cluster} The unit with the nearest point, if that is near the pixel.
     */
    unitAt(left, top) {
        const {x, y} = this.plot;
        let nearest = null, least = 12;
        for (const unit of this.visible().filter(cluster => cluster.number))
            unit.xs.forEach((value, i) => {
                const distance = Math.hypot(x.pixel(value) - left, y.pixel(unit.ys[i]) - top);
                if (distance < least) [nearest, least] = [unit, distance];
            });
        return nearest;
    }

    redraw() {
        const {colour, centres, ellipses, truth} = this.switches;
        const [across, up] = this.choices.map(choice => choice.selectedIndex);
        const size = this.points > 3000 ? 1.3 : 2, points = [], rings = [], marks = [], names = [];
        const visible = this.visible();
        for (const {number, style, centre, xs, ys} of visible) {
            const look = colour.checked ? style : {colour: INK}, picked = number === this.picked;
            points.push(dots(xs, ys, {...look, size, opacity: colour.checked ? 0.6 : 0.3}));
            if (!number) continue;
            const moments = momentsOf(xs, ys);
            const x = centre?.[across] ?? moments.x, y = centre?.[up] ?? moments.y;
            if (ellipses.checked && (picked || visible.length <= MOST_ELLIPSES))
                rings.push(
                    ellipse(moments, {colour: 'white', width: picked ? 5 : 2.2, opacity: 0.7}),
                    ellipse(moments, {...look, width: picked ? 3 : 1.2}));
            if (centres.checked) {
                marks.push(dots([x], [y], {...look, size: 5.5, outline: 'white', width: 2.5}));
                names[picked ? 'unshift' : 'push']([x, y, String(number)]);
            }
        }
        if (truth.checked && this.truth.length) {
            const [xs, ys] = [across, up].map(feature => this.truth.map(centre => centre[feature]));
            const look = {colour: INK, symbol: 'cross', size: 4, outline: 'white', width: 1.2};
            marks.push(dots(xs, ys, {...look, name: 'True centre'}));
        }
        for (const {chip, number} of this.clusters)
            chip.ariaPressed = String(!this.hidden.has(number));
        this.plot.replace([...points, ...rings, ...marks, tags(names)]);
    }
}
