import { ageFilter, requestFilters } from './filters.js';
import { runs } from './flows.js';
import { keys } from './keys.js';
import { list, onceEach, preview } from './list.js';
import { events, queueTitle } from './queues.js';
import { status } from './status.js';

/** @import { Flow, Queue } from './schema.js' */

const filters = [
  { name: 'q', label: 'Key', hint: 'or its start' },
  { name: 'state', label: 'State', choices: ['in-doubt', 'running', 'done', 'damaged'] },
  { name: 'name', label: 'Name' },
  { name: 'method', label: 'Method', hint: '/shop.Orders/Create' },
  ...requestFilters,
  ageFilter,
];

/**
 * The keys. A search also looks in the queues and the flows, since what waits there may have no record yet.
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 * @returns {import('./route.js').View}
 */
export function keyList(query, signal) {
  const q = query.get('q');
  const none = q
    ? 'No record matches. A key has none before it runs, once it is released or forgotten, and after it expires.'
    : 'No key matches.';
  const found = list(keys, { segments: ['keys'], query, filters, none }, signal);
  if (!q) return () => [found('Keys', '')];
  const queued = onceEach((/** @type {Queue} */ { id }) =>
    preview(events(id), { segments: ['queues', id], query: { q } }, signal),
  );
  const flowing = onceEach((/** @type {Flow} */ { id }) => preview(runs(id), { segments: ['flows', id], query: { q } }, signal));
  return () => [
    found('Keys', 'An exact match comes first.'),
    ...(status.value?.queues ?? []).map((queue) => queued(queue)(queueTitle(queue), '')),
    ...(status.value?.flows ?? []).map((flow) => flowing(flow)(`Flow ${flow.name}`, '')),
  ];
}
