import { h } from './dom.js';
import { href } from './route.js';

/** @typedef {{ name: string, label: string, hint?: string, choices?: string[] }} Filter */

/** @type {Filter[]} */
export const requestFilters = [
  { name: 'path', label: 'Path', hint: '/payments' },
  { name: 'caller', label: 'Caller', hint: 'digest, or none' },
  { name: 'status', label: 'Status', hint: '502' },
];

/** @type {Filter} */
export const ageFilter = { name: 'older_than', label: 'Older than', hint: '90m, 2d' };

/**
 * @param {Filter} filter
 * @param {string} value
 */
function field({ name, label, hint, choices }, value) {
  const options = ['', ...(choices ?? [])].map((choice) =>
    h('option', { value: choice, selected: choice === value }, choice.replace('-', ' ') || 'any'),
  );
  const control = choices
    ? h('select', { name, 'aria-label': label }, ...options)
    : h('input', { name, value, placeholder: hint, autocomplete: 'off', spellcheck: 'false' });
  return h('label', {}, label, control);
}

/**
 * A form that puts its filters into the URL.
 * @param {string[]} segments
 * @param {URLSearchParams} query
 * @param {Filter[]} filters
 */
export function filterForm(segments, query, filters) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const form = new FormData(/** @type {HTMLFormElement} */ (event.target));
    location.hash = href(segments, Object.fromEntries([...form].map(([name, value]) => [name, String(value).trim()])));
  };
  return h(
    'form',
    { class: 'filters', 'aria-label': 'Filters', onsubmit },
    ...filters.map((filter) => field(filter, query.get(filter.name) ?? '')),
    h('button', { type: 'submit' }, 'Filter'),
  );
}
