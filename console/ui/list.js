import { readList } from './api.js';
import { h } from './dom.js';
import { Feed } from './feed.js';
import { filterForm } from './filters.js';
import { plural } from './format.js';
import { card, emptiness, freshness } from './parts.js';
import { href } from './route.js';
import { Selection } from './selection.js';
import { mayAct } from './status.js';
import { table } from './table.js';

/** @import { Page } from './schema.js' */

const pageSize = 50;

/**
 * A list that is filtered, paged, kept up to date and acted on in bulk.
 * @template T
 * @param {import('./table.js').Kind<T>} kind
 * @param {{ segments: string[], query: URLSearchParams, filters: import('./filters.js').Filter[], none: string }} list
 * @param {AbortSignal} signal
 * @returns {(title: string, note: string) => HTMLElement}
 */
export function list(kind, { segments, query, filters, none }, signal) {
  /** @type {Feed<Page<T>>} */
  const feed = new Feed(signal, (signal) => readList(kind.path, query, pageSize, signal));
  const unpaged = new URLSearchParams(query);
  unpaged.delete('cursor');
  const selection = new Selection(kind, unpaged);

  /** @param {Page<T>} page */
  function body({ items, next }) {
    const later = query.has('cursor');
    const selectable = mayAct() && items.some((item) => kind.actions.some((action) => action.applies(item)));
    const pager = h(
      'nav',
      { class: 'pager', 'aria-label': 'Pages' },
      h('span', {}, `${plural(items.length, kind.noun)}${next || later ? ' on this page' : ''}`),
      later && h('a', { href: href(segments, unpaged) }, 'First page'),
      next && h('a', { href: href(segments, { ...Object.fromEntries(unpaged), cursor: next }), 'data-id': 'next' }, 'Next page'),
    );
    if (items.length === 0) return later ? [pager] : [emptiness(feed, none)];
    if (!selectable) return [table(kind, items), pager];
    return [selection.bar(items, later || next !== null), table(kind, items, (item) => selection.checkbox(item, items)), pager];
  }

  return (title, note) =>
    card(title, note, filterForm(segments, query, filters), freshness(feed), ...(feed.value ? body(feed.value) : []));
}

/**
 * The first few records of a list, with a link to the rest. It is hidden while it is known to be empty, unless it has a text for that.
 * @template T
 * @param {import('./table.js').Kind<T>} kind
 * @param {{ segments: string[], query: Record<string, string>, none?: string }} list
 * @param {AbortSignal} signal
 * @returns {(title: string, note: string) => HTMLElement | null}
 */
export function preview(kind, { segments, query, none }, signal) {
  /** @type {Feed<Page<T>>} */
  const feed = new Feed(signal, (signal) => readList(kind.path, query, 5, signal));
  return (title, note) => {
    const page = feed.value;
    if (page?.items.length) {
      const more = page.next && h('p', { class: 'pager' }, h('a', { href: href(segments, query) }, 'See them all'));
      return card(title, note, freshness(feed), table(kind, page.items), more);
    }
    return none || feed.error ? card(title, '', freshness(feed) ?? emptiness(feed, none ?? '')) : null;
  };
}

/**
 * Starts something for each queue or flow, when it is first drawn.
 * @template {{ id: string }} Owner
 * @template T
 * @param {(owner: Owner) => T} start
 * @returns {(owner: Owner) => T}
 */
export function onceEach(start) {
  /** @type {Map<string, T>} */
  const started = new Map();
  return (owner) => {
    const value = started.get(owner.id) ?? start(owner);
    started.set(owner.id, value);
    return value;
  };
}
