// The page's data, and the making of elements. Text goes in as text, and never as markup.
'use strict';

/**
 * Undoes page.c's packing of bytes; a reviver for JSON.parse.
 * @param {string} key
 * @param {*} value
 * @returns {*}
 */
function unpack(key, value) {
    if (value?.base64 === undefined) return value;
    const letters = atob(value.base64);
    const bytes = new Uint8Array(letters.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
    if (value.type === 'text') return new TextDecoder().decode(bytes);
    const types =
        {uint8: Uint8Array, uint16: Uint16Array, int32: Int32Array, float32: Float32Array};
    return new types[value.type](bytes.buffer);
}

const PAGE = JSON.parse(document.getElementById('data').textContent, unpack);

/**
 * Makes an element at the end of `parent`.
 * @param {Element} parent
 * @param {string} kind A tag and any classes, such as 'div.card.wide'.
 * @param {string|Object} [content] Its text, or its properties.
 * @returns {HTMLElement}
 */
function add(parent, kind, content = {}) {
    const [tag, ...classes] = kind.split('.');
    const element = parent.appendChild(document.createElement(tag));
    element.classList.add(...classes);
    return Object.assign(element, typeof content === 'string' ? {textContent: content} : content);
}

/**
 * Starts the page with its title and its headline figures.
 * @param {string} kind Such as 'Sorting report'.
 * @param {Array<[string, string]>} figures Each one's value and name.
 * @returns {HTMLElement} The header.
 */
function addHeader(kind, figures) {
    document.title = `${PAGE.title} · spikesieve`;
    const header = add(document.body, 'header'), names = add(header, 'div.names');
    add(names, 'p', `spikesieve ${PAGE.version} · ${kind}`);
    add(names, 'h1', PAGE.title);
    const list = add(header, 'div.figures');
    for (const [value, name] of figures) {
        const figure = add(list, 'div');
        add(figure, 'b', value);
        add(figure, 'span', name);
    }
    return header;
}

/**
 * A panel with a heading.
 * @param {Element} parent
 * @param {string} title
 * @param {string} [note]
 * @returns {HTMLElement}
 */
function addCard(parent, title, note = '') {
    const card = add(parent, 'section.card'), heading = add(card, 'div.heading');
    add(heading, 'h2', title);
    add(heading, 'span.note', note);
    return card;
}

/**
 * @param {Element} parent
 * @param {string} label
 * @param {string[]} options
 * @param {function(number): void} onChange Gets the option's index.
 * @returns {HTMLSelectElement}
 */
function addChoice(parent, label, options, onChange) {
    const select = add(add(parent, 'label', label), 'select');
    options.forEach(option => add(select, 'option', option));
    select.onchange = () => onChange(select.selectedIndex);
    return select;
}

/**
 * A checkbox, which starts checked.
 * @param {Element} parent
 * @param {string} label
 * @param {function(): void} onchange
 * @returns {HTMLInputElement}
 */
function addSwitch(parent, label, onchange) {
    const holder = add(parent, 'label');
    const box = add(holder, 'input', {type: 'checkbox', checked: true, onchange});
    holder.append(label);
    return box;
}

/**
 * To three significant digits, but a large number with all its whole ones.
 * @param {?number} value
 * @returns {string}
 */
function formatNumber(value) {
    if (!Number.isFinite(value)) return '–';
    const size = Math.abs(value);
    if (size >= 1e10 || (size > 0 && size < 1e-3)) return value.toExponential(1);
    if (size >= 100 || Number.isInteger(value)) return Math.round(value).toLocaleString('en');
    return value.toPrecision(3);
}

/**
 * @param {number} count
 * @param {string} noun In the singular.
 * @returns {[string, string]} Such as ['1,200', 'spikes'].
 */
function counted(count, noun) {
    return [formatNumber(count), count === 1 ? noun : `${noun}s`];
}

/**
 * @param {number} count
 * @param {function(number): number} [value] Of each index.
 * @returns {number[]}
 */
function sequence(count, value = index => index) {
    return Array.from({length: count}, (_, index) => value(index));
}
