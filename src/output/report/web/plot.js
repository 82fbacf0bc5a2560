// A plot: labelled axes about some layers, on a canvas as wide as its place on the page.
//
//     new Plot(card, {title: 'Convergence', height: 220})
//         .show({label: 'Iteration', whole: true}, {label: 'Inertia', log: true},
//               [line(xs, ys, {...styleOf(0), name: 'k-means++'}), dots(xs, ys, styleOf(0))]);
'use strict';

const FONT = '12px system-ui, sans-serif';

class Plot {
    /**
     * @param {Element} parent
     * @param {{title?: string, note?: string, height?: number}} [options]
     */
    constructor(parent, {title = '', note = '', height = 200} = {}) {
        this.figure = add(parent, 'figure');
        const caption = add(this.figure, 'figcaption', {hidden: !title});
        add(caption, 'b', title);
        add(caption, 'span.note', note);
        const frame = add(this.figure, 'div.frame');
        this.canvas = add(frame, 'canvas', {role: 'img', plot: this});
        this.canvas.style.height = `${height}px`;
        this.box = add(frame, 'div.box', {hidden: true});
        this.legend = add(this.figure, 'div.legend');
        new ResizeObserver(() => this.canvas.clientWidth !== this.width && this.paint())
            .observe(this.canvas);
    }

    /**
     * @param {AxisOptions} x
     * @param {AxisOptions} y
     * @param {Layer[]} layers From the bottom up.
     * @returns {Plot}
     */
    show(x, y, layers) {
        this.x = new Axis(x, layers.map(layer => layer.xs));
        this.y = new Axis(y, layers.map(layer => layer.ys));
        this.canvas.ariaLabel = `${y.label} against ${x.label}`;
        return this.replace(layers);
    }

    /**
     * Other layers, on the axes as they stand.
     * @param {Layer[]} layers
     * @returns {Plot}
     */
    replace(layers) {
        this.layers = layers;
        this.legend.replaceChildren();
        for (const {look} of layers.filter(layer => layer.look.name)) {
            const entry = add(this.legend, 'span');
            addSwatch(entry, look);
            entry.append(look.name);
        }
        this.draw();
        return this;
    }

    /**
     * Shows the box that is being dragged, between two corners in pixels.
     * @param {number} x1
     * @param {number} y1
     * @param {number} x2
     * @param {number} y2
     */
    outline(x1, y1, x2, y2) {
        this.box.hidden = x1 === x2;
        this.box.style.cssText = `left: ${Math.min(x1, x2)}px; top: ${Math.min(y1, y2)}px;
            width: ${Math.abs(x2 - x1)}px; height: ${Math.abs(y2 - y1)}px`;
    }

    /** Soon, and once however often it is asked. */
    draw() {
        cancelAnimationFrame(this.request);
        this.request = requestAnimationFrame(() => this.paint());
    }

    paint() {
        const {canvas, x, y} = this, {clientWidth: width, clientHeight: height} = canvas;
        this.width = width;
        if (!x || !width) return;
        // At least twice the page's pixels, so that a copied image is sharp on a slide.
        const density = Math.max(devicePixelRatio, 2), context = canvas.getContext('2d');
        Object.assign(canvas, {width: width * density, height: height * density});
        context.scale(density, density);
        Object.assign(context, {font: FONT, textBaseline: 'middle', lineJoin: 'round'});
        this.drawAxes(context, width, height);
        context.beginPath();
        context.rect(
            x.pixels[0], y.pixels[1], x.pixels[1] - x.pixels[0], y.pixels[0] - y.pixels[1]);
        context.clip();
        for (const {look, draw} of this.layers) {
            context.save();
            context.fillStyle = context.strokeStyle = look.colour;
            Object.assign(context, {globalAlpha: look.opacity ?? 1, lineWidth: look.width ?? 1.75});
            context.setLineDash(look.dash ?? []);
            context.beginPath();
            draw(context, x, y);
            context.restore();
        }
    }

    /**
     * Also fits the axes within the room that their texts leave.
     * @param {CanvasRenderingContext2D} context
     * @param {number} width
     * @param {number} height
     */
    drawAxes(context, width, height) {
        const {x, y} = this, top = 8, bottom = height - 38, right = width - 12;
        const widest = ticks =>
            Math.max(0, ...ticks.map(tick => context.measureText(tick[1]).width));
        const rows = y.ticks((bottom - top) / 24), left = Math.ceil(widest(rows)) + 28;
        [x.pixels, y.pixels] = [[left, right], [bottom, top]];
        const columns = x.ticks((right - left) / Math.max(widest(x.ticks(6)) + 20, 48));
        const fill = (colour, ...box) => {
            context.fillStyle = colour;
            context.fillRect(...box);
        };
        const write = (colour, textAlign, ...text) =>
            Object.assign(context, {fillStyle: colour, textAlign}).fillText(...text);

        fill('white', 0, 0, width, height);
        for (const [value, text] of rows) {
            fill(GRID, left, Math.round(y.pixel(value)), right - left, 1);
            write(MUTED, 'right', text, left - 6, y.pixel(value));
        }
        const room = (right - left) / columns.length;
        for (const [value, text] of columns) {
            fill(GREY, x.pixel(value) - 0.5, bottom, 1, 5);
            write(MUTED, 'center', text, x.pixel(value), bottom + 13, room);
        }
        fill(GREY, left - 1, top, 1, bottom - top);
        fill(GREY, left - 1, bottom, right - left + 1, 1);
        write(INK, 'center', x.options.label ?? '', (left + right) / 2, height - 8, right - left);
        context.save();
        context.rotate(-Math.PI / 2);
        write(INK, 'center', y.options.label ?? '', -(top + bottom) / 2, 8, bottom + top);
        context.restore();
    }
}
