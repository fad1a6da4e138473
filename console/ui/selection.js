import { readList } from './api.js';
import { ask, mostRecords } from './dialog.js';
import { h, repaint } from './dom.js';
import { count } from './format.js';

/** @import { Action } from './dialog.js' */
/** @import { Page } from './schema.js' */
/** @import { Kind } from './table.js' */

/**
 * The records of a list that a bulk action is for. A kind's id holds the version, so one that changes is no longer selected.
 * @template T
 */
export class Selection {
  /** @type {Set<string>} */
  #ids = new Set();
  #allThatMatch = false;
  #kind;
  #filters;

  /**
   * @param {Kind<T>} kind
   * @param {URLSearchParams} filters
   */
  constructor(kind, filters) {
    this.#kind = kind;
    this.#filters = filters;
  }

  /** @param {T} record */
  #has = (record) => this.#allThatMatch || this.#ids.has(this.#kind.id(record));

  /** @param {T[]} records */
  #select(records, allThatMatch = false) {
    this.#ids = new Set(records.map(this.#kind.id));
    this.#allThatMatch = allThatMatch;
    repaint();
  }

  /**
   * @param {T} record
   * @param {T[]} shown
   */
  checkbox(record, shown) {
    const onchange = () => this.#select(shown.filter((other) => this.#has(other) !== (other === record)));
    return h('input', {
      type: 'checkbox',
      'aria-label': `Select ${this.#kind.label(record)}`,
      checked: this.#has(record),
      onchange,
    });
  }

  /**
   * @param {T[]} shown
   * @param {boolean} paged Whether the list has other pages.
   */
  bar(shown, paged) {
    const chosen = shown.filter(this.#has);
    const whole = chosen.length === shown.length;
    const box = h('input', { type: 'checkbox', checked: whole, onchange: () => this.#select(whole ? [] : shown) });
    const widen = {
      type: 'button',
      'aria-pressed': String(this.#allThatMatch),
      onclick: () => this.#select([], !this.#allThatMatch),
    };
    const buttons = this.#kind.actions
      .filter((action) => chosen.some(action.applies))
      .map((action) =>
        h('button', { type: 'button', 'data-id': action.label, onclick: () => this.#act(action, chosen) }, action.label),
      );
    const summary = this.#allThatMatch
      ? 'All that match, on every page'
      : chosen.length > 0 && `${count(chosen.length)} selected`;
    return h(
      'div',
      { class: 'bulk', role: 'group', 'aria-label': 'Selection', 'data-id': 'bulk' },
      h('label', {}, box, 'Select this page'),
      paged && h('button', widen, 'Select all that match'),
      h('span', { role: 'status' }, summary),
      h('div', { class: 'buttons' }, ...buttons),
    );
  }

  /**
   * @param {Action<T>} action
   * @param {T[]} chosen
   */
  async #act(action, chosen) {
    /** @type {(signal: AbortSignal) => Promise<Page<T>>} */
    const gather = (signal) => readList(this.#kind.path, this.#filters, mostRecords, signal, action.applies);
    const acted = await ask(this.#kind, action, this.#allThatMatch ? gather : chosen);
    if (acted) this.#select([]);
  }
}
