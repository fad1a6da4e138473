// Users' text reaches the page only as text nodes: nothing here parses HTML.

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} id
 * @returns {T}
 */
export function byId(id) {
  return /** @type {T} */ (/** @type {unknown} */ (document.getElementById(id)));
}

/**
 * Leaves text that is the same alone, so that a selection lasts and screen readers do not repeat it.
 * @param {string | Element} target
 * @param {string} text
 */
export function say(target, text) {
  const element = typeof target === 'string' ? byId(target) : target;
  if (element.textContent !== text) element.textContent = text;
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/**
 * Updates a table. Rows that stay are kept as they are, and so is the focus in them.
 * @template {{ age: number }} T
 * @param {string} id
 * @param {T[]} items
 * @param {(item: T) => (Node | string)[][]} cells Four of them; the age goes before the last.
 */
export function fillTable(id, items, cells) {
  const body = byId(id);
  const old = new Map([...body.querySelectorAll('tr')].map((row) => [row.dataset.id, /** @type {HTMLElement} */ (row)]));
  const rows = items.map((item) => {
    const identity = JSON.stringify({ ...item, age: 0 });
    let row = old.get(identity);
    if (!old.delete(identity) || !row) {
      const [key = [], call = [], why = [], actions = []] = cells(item);
      row = make(
        'tr',
        '',
        ...[key, call, why].map((cell) => make('td', '', ...cell)),
        make('td', 'age'),
        make('td', 'actions', ...actions),
      );
      row.dataset.id = identity;
    }
    say(/** @type {Element} */ (row.querySelector('.age')), item.age > 0 ? span(item.age) : '');
    return row;
  });
  for (const gone of old.values()) {
    if (gone.contains(document.activeElement)) body.closest('section')?.querySelector('h2')?.focus();
    gone.remove();
  }
  body.append(...rows.filter((row) => !row.isConnected));
}

/** @param {number} seconds */
export function span(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86_400)} days`;
}
