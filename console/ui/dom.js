// Users' text reaches the page only as text nodes and attribute values: nothing here parses HTML.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => void)>} Attributes */

const handlers = /** @type {const} */ (['onclick', 'onchange', 'onsubmit']);

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * Makes an element. An attribute that is false or undefined is left out, and a function is a handler.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') Object.assign(element, { [name]: value });
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? '' : String(value));
  }
  element.append(...present(children));
  return element;
}

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute('data-id') : ''}`;

/**
 * Gives an element new children, and keeps the nodes that it can, so that the focus, a selection and what is being typed
 * outlast a refresh. A node with a data-id is never reused for another.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, children) {
  const old = new Set(parent.childNodes);
  const nodes = present(children).map((child) => {
    const wanted = typeof child === 'string' ? new Text(child) : child;
    const kept = [...old].find((node) => identity(node) === identity(wanted));
    if (!kept) return wanted;
    old.delete(kept);
    update(kept, wanted);
    return kept;
  });
  for (const node of old) node.remove();
  for (const [i, node] of nodes.entries()) {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  }
}

/**
 * @param {Node} kept
 * @param {Node} wanted
 */
function update(kept, wanted) {
  if (kept.nodeValue !== wanted.nodeValue) kept.nodeValue = wanted.nodeValue;
  if (!(kept instanceof Element && wanted instanceof Element)) return;
  for (const name of kept.getAttributeNames()) if (!wanted.hasAttribute(name)) kept.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
  if (kept instanceof HTMLElement && wanted instanceof HTMLElement) {
    for (const name of handlers) Object.assign(kept, { [name]: wanted[name] });
  }
  if (kept instanceof HTMLInputElement && wanted instanceof HTMLInputElement) kept.checked = wanted.checked;
  patch(kept, [...wanted.childNodes]);
}

/** Asks for the page to be drawn again. */
export const repaint = () => document.dispatchEvent(new Event('repaint'));
