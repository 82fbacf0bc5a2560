// Zooming a plot with the pointer.
'use strict';

const ZOOM_HELP = 'Drag a box or Ctrl+scroll to zoom, Shift+drag to pan, double-click to reset.';

/**
 * @param {Plot} plot
 * @param {function(number, number): void} [onClick] Gets the pixel of a click that was no drag.
 */
function enableZoom(plot, onClick) {
    const canvas = plot.canvas, LEAST_DRAG = 6;
    let start = null;
    const move = (event, change) => {
        change(plot.x, event.offsetX, start?.offsetX);
        change(plot.y, event.offsetY, start?.offsetY);
        plot.draw();
    };
    canvas.classList.add('zoomable');
    canvas.onmousedown =
        ({button,
          offsetX,
          offsetY,
          shiftKey}) => { start = button === 0 ? {offsetX, offsetY, panning: shiftKey} : null; };
    canvas.onmousemove = event => {
        const {offsetX, offsetY} = event;
        if (start?.panning) {
            move(
                event, (axis, now, then) => axis.zoom(...axis.pixels.map(end => end + then - now)));
            Object.assign(start, {offsetX, offsetY});
        } else if (start) {
            plot.outline(start.offsetX, start.offsetY, offsetX, offsetY);
        }
    };
    canvas.onmouseup = event => {
        if (start && !start.panning) {
            const sides =
                [event.offsetX - start.offsetX, event.offsetY - start.offsetY].map(Math.abs);
            if (Math.min(...sides) >= LEAST_DRAG)
                move(event, (axis, now, then) => axis.zoom(then, now));
            else if (Math.max(...sides) < LEAST_DRAG)
                onClick?.(event.offsetX, event.offsetY);
        }
        canvas.onmouseleave();
    };
    canvas.onmouseleave = () => {
        start = null;
        plot.outline(0, 0, 0, 0);
    };
    canvas.onwheel = event => {
        if (!event.ctrlKey && !event.metaKey) return;
        event.preventDefault();
        const factor = Math.exp(Math.max(-0.3, Math.min(event.deltaY / 200, 0.3)));
        move(event, (axis, at) => axis.zoom(...axis.pixels.map(end => at + (end - at) * factor)));
    };
    canvas.ondblclick = event => move(event, axis => axis.ends = axis.home);
}
