import { ask } from './dialog.js';
import { h } from './dom.js';
import { mayAct } from './status.js';

/** @import { Action } from './dialog.js' */
/** @import { Child } from './dom.js' */

/**
 * How one kind of record is listed, shown and acted on.
 * @template T
 * @typedef {object} Kind
 * @property {string} noun
 * @property {string} path Of its list in the API.
 * @property {Record<string, (record: T) => Child[]>} columns By heading.
 * @property {(record: T) => string} id
 * @property {(record: T) => string} label What a person calls it.
 * @property {(record: T) => string} context What tells it from another with that label.
 * @property {Action<T>[]} actions
 */

/**
 * @template T
 * @param {Kind<T>} kind
 * @param {T} record
 * @param {Action<T>[]} actions
 */
export function actionButtons(kind, record, actions = kind.actions) {
  const offered = actions.filter((action) => mayAct() && action.applies(record));
  const buttons = offered.map((action) => {
    const name = `${action.label}: ${kind.label(record)}`;
    const onclick = () => ask(kind, action, [record]);
    return h('button', { type: 'button', 'aria-label': name, 'data-id': action.label, onclick }, action.label);
  });
  return buttons.length > 0 && h('div', { class: 'buttons' }, ...buttons);
}

/**
 * @template T
 * @param {Kind<T>} kind
 * @param {T[]} records
 * @param {(record: T) => Child} [checkbox]
 */
export function table(kind, records, checkbox) {
  const columns = Object.entries(kind.columns);
  const common = kind.actions.filter((action) => !action.rare);
  const acts = mayAct() && records.some((record) => common.some((action) => action.applies(record)));
  /** @param {string} heading */
  const unseen = (heading) => h('th', { 'data-column': heading }, h('span', { class: 'unseen' }, heading));
  const headings = columns.map(([heading]) => h('th', { 'data-column': heading }, heading));
  const rows = records.map((record) =>
    h(
      'tr',
      { 'data-id': kind.id(record) },
      checkbox && h('td', { 'data-column': 'Select' }, checkbox(record)),
      ...columns.map(([heading, cell]) => h('td', { 'data-column': heading }, ...cell(record))),
      acts && h('td', { 'data-column': 'Actions' }, actionButtons(kind, record, common)),
    ),
  );
  const head = h('tr', {}, checkbox && unseen('Select'), ...headings, acts && unseen('Actions'));
  return h('table', {}, h('thead', {}, head), h('tbody', {}, ...rows));
}
