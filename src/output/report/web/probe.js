// The plots of a dense probe: where its units lie, how they moved, and each one's footprint.
// A unit's `centre` is its place across the probe and its depth, in micrometres.
'use strict';

const DEPTH_LABEL = 'Depth (µm)', ACROSS_LABEL = 'Across (µm)';

/**
 * @param {ArrayLike<number>} values
 * @param {number} margin
 * @returns {[number, number]}
 */
function rangeAround(values, margin) {
    return [Math.min(...values) - margin, Math.max(...values) + margin];
}

/**
 * Picks the unit that is nearest to a pixel of the map, if one is near.
 * @param {Plot} plot
 * @param {number} left
 * @param {number} top
 */
function pickUnitAt({x, y}, left, top) {
    const distances = PAGE.units.map(
        ({centre}) => Math.hypot(x.pixel(centre[0]) - left, y.pixel(centre[1]) - top));
    const least = Math.min(...distances);
    if (least < 12) location.hash = `unit-${PAGE.units[distances.indexOf(least)].number}`;
}

/**
 * @param {Element} parent
 * @param {AxisOptions} depthAxis
 * @returns {function(ShownUnit): void} Marks a unit.
 */
function addUnitMap(parent, depthAxis) {
    const card = addCard(parent, 'Units along the probe', 'Click one to pick it.');
    card.id = 'map';
    const [xs, ys] = splitColumns(PAGE.probe.positions, ['x', 'y']).map(column => column.values);
    const places = units => [0, 1].map(axis => units.map(unit => unit.centre[axis]));
    const size = PAGE.units.length > 300 ? 2.5 : 4;
    const layers = [
        specks(xs, ys, {colour: GREY, size: xs.length > 100 ? 1 : 2.5, opacity: 0.5}),
        ...VERDICTS
            .map(
                look => dots(
                    ...places(PAGE.units.filter(unit => unit.verdict === look.name)),
                    {...look, size, opacity: 0.85}))
            .reverse(),
    ];
    const plot = new Plot(card, {
                     height: 560
                 }).show({label: ACROSS_LABEL, range: rangeAround(xs, 20)}, depthAxis, layers);
    enableZoom(plot, (left, top) => pickUnitAt(plot, left, top));
    return unit => plot.replace([
        ...layers,
        dots(
            ...places([unit]),
            {...VERDICTS[verdictRank(unit)], name: '', size: 6, outline: INK, width: 3}),
        tags([[...unit.centre, String(unit.number)]]),
    ]);
}

/**
 * @param {Element} parent
 * @param {AxisOptions} depthAxis
 */
function addDepths(parent, depthAxis) {
    const {group, points, units, probe: {motion}} = PAGE;
    const moved = motion?.levels.some(level => level.shifts.some(shift => shift !== 0));
    const notes = [
        points.labels.length < group.spikes &&
            `${formatNumber(points.labels.length)} of the spikes.`,
        moved ? 'The black lines are the estimated motion.' : 'No motion was corrected.',
    ];
    const card = addCard(parent, 'Depth against time', notes.filter(Boolean).join(' '));
    card.id = 'depths';
    const spikes = units.map(
        ({rows, style: {colour}}) => specks(
            rows.map(row => points.times[row]), rows.map(row => points.depths[row]),
            {colour, opacity: 0.6}));
    const levels = moved ? motion.levels : [];
    const lines = levels.map(
        ({depth, shifts}) =>
            line(motion.times, shifts.map(shift => depth + shift), {colour: INK, width: 1.2}));
    const plot = new Plot(card, {height: moved ? 400 : 560});
    enableZoom(plot.show(timeAxis(), depthAxis, [...timeMarks(), ...spikes, ...lines]));
    if (!moved) return;
    const name = depth => levels.length > 1 ? `at ${formatNumber(depth)} µm` : '';
    const shifts = levels.map(
        ({depth, shifts}, i) =>
            line(motion.times, shifts, {colour: COLOURS[i], width: 1.2, name: name(depth)}));
    enableZoom(new Plot(card, {height: 150}).show(timeAxis(), {label: 'Motion (µm)'}, shifts));
}

/**
 * @param {Element} parent
 * @returns {function(ShownUnit): void} Marks a unit on the map.
 */
function addProbeOverview(parent) {
    const row = add(parent, 'div.row');
    const depthAxis = {
        label: DEPTH_LABEL,
        range: rangeAround(PAGE.probe.positions.filter((_, i) => i % 2), 30)
    };
    const mark = addUnitMap(row, depthAxis);
    addDepths(row, depthAxis);
    return mark;
}

/**
 * @param {number[]} values
 * @returns {number} The smallest step between those that differ, or a usual pitch if none do.
 */
function pitchOf(values) {
    const steps =
        [...values].sort((a, b) => a - b).map((value, i, sorted) => value - sorted[i - 1]);
    return Math.min(...steps.filter(step => step > 4), 40);
}

/**
 * Draws each channel's mean waveform where the channel lies.
 * @param {Element} parent
 * @param {ShownUnit[]} units All but the first are dashed. They share a scale.
 * @param {{title?: string, height: number}} options
 */
function addFootprint(parent, units, options) {
    const {group, probe: {positions}} = PAGE;
    const curves = units.flatMap((unit, order) => byChannel(unit).flatMap((values, i) => {
        const contact = unit.contacts[i],
              look = {colour: unit.style.colour, dash: order ? [4, 2] : [], width: 1.5};
        return contact < 0 ?
            [] :
            [{x: positions[2 * contact], y: positions[2 * contact + 1], values, look}];
    }));
    const xs = curves.map(curve => curve.x), ys = curves.map(curve => curve.y);
    const width = 0.9 * pitchOf(xs), height = 1.2 * pitchOf(ys);
    const peak = Math.max(...units.map(unit => unit.amplitude)) || 1;
    const layers = curves.map(
        ({x, y, values, look}) => line(
            sequence(values.length, i => x + width * (i / (values.length - 1) - 0.5)),
            values.map(value => y + height * value / peak), look));
    const note = `${formatNumber(peak)} ${amplitudeUnit(group)} at the peak`;
    enableZoom(new Plot(parent, {...options, note})
                   .show({label: ACROSS_LABEL}, {label: DEPTH_LABEL}, layers));
}
