// What a plot can show. Each function gives a layer. A value that is null or NaN leaves a gap.
'use strict';

/**
 * @typedef {Style & {name?: string, opacity?: number, width?: number, size?: number}} Look
 *     A layer with a name is in the legend. A line's width and a symbol's radius are in pixels.
 * @typedef {Object} Layer
 * @property {ArrayLike<number>} xs The values that the axes must hold.
 * @property {ArrayLike<number>} ys
 * @property {Look} look
 * @property {function(CanvasRenderingContext2D, Axis, Axis): void} draw
 */

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number[][]} corners In pixels.
 */
function trace(context, corners) {
    let joined = false;
    for (const [left, top] of corners) {
        const finite = Number.isFinite(left + top);
        if (finite) joined ? context.lineTo(left, top) : context.moveTo(left, top);
        joined = finite;
    }
}

/**
 * @param {ArrayLike<number>} xs
 * @param {ArrayLike<number>} ys
 * @param {Look} look
 * @returns {Layer}
 */
function line(xs, ys, look) {
    const draw = (context, x, y) => {
        trace(context, Array.from(xs, (value, i) => [x.pixel(value), y.pixel(ys[i])]));
        context.stroke();
    };
    return {xs, ys, look, draw};
}

/**
 * The area between two lines.
 * @param {ArrayLike<number>} xs
 * @param {ArrayLike<number>} lows
 * @param {ArrayLike<number>} highs
 * @param {Look} look
 * @returns {Layer}
 */
function band(xs, lows, highs, look) {
    const draw = (context, x, y) => {
        const edge = ys => Array.from(xs, (value, i) => [x.pixel(value), y.pixel(ys[i])]);
        trace(context, [...edge(lows), ...edge(highs).reverse()]);
        context.fill();
    };
    return {xs, ys: [...lows, ...highs], look: {opacity: 0.22, ...look}, draw};
}

/**
 * @param {ArrayLike<number>} xs Their middles.
 * @param {ArrayLike<number>} ys
 * @param {Look} look
 * @param {number} [breadth] Of a bar, in the units of x.
 * @returns {Layer}
 */
function bars(xs, ys, look, breadth = 0.75) {
    const sides = Array.from(xs, middle => [middle - breadth / 2, middle + breadth / 2]);
    const draw = (context, x, y) => {
        const floor = y.options.log ? y.pixels[0] : y.pixel(0);
        sides.forEach((side, i) => {
            const [left, right] = side.map(value => x.pixel(value));
            context.rect(left, floor, right - left, y.pixel(ys[i]) - floor);
        });
        context.fill();
    };
    return {xs: sides.flat(), ys: [0, ...ys], look, draw};
}

/**
 * Shades the whole height between two values of x.
 * @param {number} from
 * @param {number} to
 * @param {Look} look
 * @returns {Layer}
 */
function stripe(from, to, look) {
    const draw = (context, x, y) =>
        context.fillRect(x.pixel(from), 0, x.pixel(to) - x.pixel(from), y.pixels[0]);
    return {xs: [], ys: [], look, draw};
}

/**
 * A line over the whole height, with a short text to the right of its top.
 * @param {number} at
 * @param {string} text
 * @returns {Layer}
 */
function boundary(at, text) {
    const draw = (context, x, y) => {
        context.fillRect(x.pixel(at) - 0.5, 0, 1, y.pixels[0]);
        Object.assign(context, {textAlign: 'left'})
            .fillText(text, x.pixel(at) + 3, y.pixels[1] + 7);
    };
    return {xs: [], ys: [], look: {colour: INK}, draw, at};
}

/**
 * @param {ArrayLike<number>} xs
 * @param {ArrayLike<number>} ys
 * @param {Look & {outline?: string}} look
 * @returns {Layer}
 */
function dots(xs, ys, look) {
    const {symbol = 'circle', size = 3, outline} = look;
    const draw = (context, x, y) => {
        context.setLineDash([]);
        context.strokeStyle = outline ?? look.colour;
        for (let i = 0; i < xs.length; i++) {
            const left = x.pixel(xs[i]), top = y.pixel(ys[i]);
            context.beginPath();
            for (const [across, down] of SYMBOLS[symbol])
                context.lineTo(left + size * across, top + size * down);
            context.closePath();
            if (outline) context.stroke();
            context.fill();
        }
    };
    return {xs, ys, look, draw};
}

/**
 * Small squares, which are drawn many times faster than dots.
 * @param {ArrayLike<number>} xs
 * @param {ArrayLike<number>} ys
 * @param {Look} look
 * @returns {Layer}
 */
function specks(xs, ys, look) {
    const {size = 0.7} = look;
    const draw = (context, x, y) => {
        for (let i = 0; i < xs.length; i++)
            context.fillRect(x.pixel(xs[i]) - size, y.pixel(ys[i]) - size, 2 * size, 2 * size);
    };
    return {xs, ys, look, draw};
}

/**
 * The points two standard deviations from a mean: a circle, through the covariance's Cholesky
 * factor.
 * @param {{x: number, y: number, xx: number, xy: number, yy: number}} moments
 * @param {Look} look
 * @returns {Layer}
 */
function ellipse({x, y, xx, xy, yy}, look) {
    const across = Math.sqrt(xx), shear = xy / across || 0;
    const up = Math.sqrt(Math.max(yy - shear * shear, 0));
    const angles = sequence(65, i => i * Math.PI / 32);
    return line(
        angles.map(angle => x + 2 * across * Math.cos(angle)),
        angles.map(angle => y + 2 * (shear * Math.cos(angle) + up * Math.sin(angle))), look);
}

/**
 * Short texts with a white rim, each on a free side of its point. One that has none is left out.
 * @param {Array<[number, number, string]>} points The most important first.
 * @returns {Layer}
 */
function tags(points) {
    const draw = (context, x, y) => {
        Object.assign(context, {strokeStyle: 'white', textAlign: 'center', font: `bold ${FONT}`});
        const taken = [], width = 2 + 8 * Math.max(...points.map(point => point[2].length));
        const isFree = ([left, top]) => taken.every(
            other => Math.abs(other[0] - left) > width || Math.abs(other[1] - top) > 12);
        for (const [across, up, text] of points) {
            const place = [[0, -14], [16, 0], [-16, 0], [0, 15]]
                              .map(([right, down]) => [x.pixel(across) + right, y.pixel(up) + down])
                              .find(isFree);
            if (!place) continue;
            taken.push(place);
            context.strokeText(text, ...place);
            context.fillText(text, ...place);
        }
    };
    return {xs: [], ys: [], look: {colour: INK, width: 3.5}, draw};
}
