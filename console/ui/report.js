import { byId, h } from './dom.js';
import { count } from './format.js';
import { code, pill, small } from './parts.js';

/** @import { Result } from './schema.js' */
/** @import { Kind } from './table.js' */

/** The outcomes, with those that need a look first. */
const meanings = {
  unknown: 'It may or may not have been changed. Look at it again before you repeat this.',
  refused: 'Nothing was done to it.',
  changed: 'It has changed since you saw it, so nothing was done to it. Look at it again.',
  'not sent': '',
  done: '',
};

/**
 * Names records in a dialog.
 * @template T
 * @param {Kind<T>} kind
 * @param {T} record
 */
export const identify = (kind, record) => h('div', {}, code(kind.label(record)), small(kind.context(record)));

/**
 * What became of each record. Those past the end of the results were not sent.
 * @template T
 * @param {Kind<T>} kind
 * @param {T[]} records
 * @param {Result[]} results
 */
export function report(kind, records, results) {
  const groups = Object.entries(meanings)
    .map(([outcome, meaning]) => {
      const rows = records.flatMap((record, i) => {
        if ((results[i]?.outcome ?? 'not sent') !== outcome) return [];
        const detail = outcome === 'unknown' ? `${meaning} ${results[i]?.detail ?? ''}` : results[i]?.detail || meaning;
        return [h('li', {}, identify(kind, record), pill(outcome), small(detail))];
      });
      return { outcome, rows };
    })
    .filter(({ rows }) => rows.length > 0);
  return [
    h('p', { role: 'status' }, `${groups.map(({ outcome, rows }) => `${count(rows.length)} ${outcome}`).join(', ')}.`),
    h('ul', { class: 'records', tabindex: 0, 'aria-label': 'Results' }, ...groups.flatMap(({ rows }) => rows)),
  ];
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  byId('toast').textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId('toast').replaceChildren(), 5000);
}
