// A table that is sorted by a click on a heading.
'use strict';

/**
 * @typedef {Object} Column
 * @property {string} name
 * @property {function(Object): (number|string|null)} value Of a row: what is shown and sorted by.
 * @property {function(HTMLElement, Object): void} [fill] Fills a row's cell in another way.
 * @property {string} [help]
 * @property {boolean} [text] Whether it is set flush left.
 */

/**
 * @param {Element} parent
 * @param {Column[]} columns
 * @param {Object[]} rows
 * @returns {Map<Object, HTMLTableRowElement>} Each row's element.
 */
function addTable(parent, columns, rows) {
    const table = add(add(parent, 'div.scroller'), 'table');
    const headings = add(add(table, 'thead'), 'tr'), body = add(table, 'tbody');
    const elements = new Map(rows.map(row => [row, add(body, 'tr')]));
    for (const {name, value, help = '', text} of columns) {
        const heading = add(headings, text ? 'th.text' : 'th', {title: help});
        add(heading, 'button', name);
        heading.onclick = () => {
            const sign = heading.ariaSort === 'ascending' ? -1 : 1;
            for (const other of headings.children) other.ariaSort = null;
            heading.ariaSort = sign > 0 ? 'ascending' : 'descending';
            const sorted = [...rows].sort((a, b) => compareCells(value(a), value(b), sign));
            body.append(...sorted.map(row => elements.get(row)));
        };
    }
    const fillRow = (element, row) => {
        for (const {value, fill, text} of columns) {
            const cell = add(element, text ? 'td.text' : 'td'), content = value(row);
            if (fill)
                fill(cell, row);
            else
                cell.textContent = typeof content === 'string' ? content : formatNumber(content);
        }
    };
    fillWhenSeen(elements, fillRow);
    return elements;
}

/**
 * Fills the first rows at once, and the others as they come into sight or are printed, so that a
 * long table opens quickly.
 * @param {Map<Object, HTMLTableRowElement>} elements
 * @param {function(HTMLTableRowElement, Object): void} fillRow
 */
function fillWhenSeen(elements, fillRow) {
    const AT_ONCE = 200, waiting = new Map([...elements].map(([row, element]) => [element, row]));
    const fill = element => {
        if (waiting.has(element)) fillRow(element, waiting.get(element));
        waiting.delete(element);
    };
    const watcher = new IntersectionObserver(
        entries => entries.forEach(entry => entry.isIntersecting && fill(entry.target)));
    [...waiting.keys()].forEach(
        (element, i) => i < AT_ONCE ? fill(element) : watcher.observe(element));
    addEventListener('beforeprint', () => [...waiting.keys()].forEach(fill));
}

/**
 * What is missing comes last in either direction.
 * @param {number|string|null} a
 * @param {number|string|null} b
 * @param {number} sign
 * @returns {number}
 */
function compareCells(a, b, sign) {
    const missing = value => (value ?? null) === null || Number.isNaN(value);
    if (missing(a) || missing(b)) return missing(a) - missing(b);
    return sign * (typeof a === 'string' ? a.localeCompare(b, 'en', {numeric: true}) : a - b);
}

/**
 * Scrolls a table, but not the page, until a row is in sight.
 * @param {HTMLTableRowElement} row
 */
function revealRow(row) {
    const scroller = row.closest('.scroller'), heading = scroller.querySelector('thead');
    const lowest = row.offsetTop + row.offsetHeight - scroller.clientHeight;
    scroller.scrollTop =
        Math.max(lowest, Math.min(scroller.scrollTop, row.offsetTop - heading.offsetHeight));
}
