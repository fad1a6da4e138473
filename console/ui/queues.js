import { h } from './dom.js';
import { ageFilter, requestFilters } from './filters.js';
import { attempts, span } from './format.js';
import { list } from './list.js';
import { callerLink, code, describeCall, pill, request, small, tabs } from './parts.js';
import { href, pathOf } from './route.js';
import { status } from './status.js';

/** @import { Queue, QueuedEvent } from './schema.js' */

const titles = { outbox: 'Outbox', journal: 'Journal', deferred: 'Deferred requests', inbox: 'Webhooks' };

/** @param {Queue} queue */
export function queueTitle({ kind, name }) {
  const alone = status.value?.queues.filter((other) => other.kind === kind).length === 1;
  return alone && (kind === 'deferred' || kind === 'inbox') ? titles[kind] : `${titles[kind]} ${name}`;
}

/** @param {string} id */
const queueById = (id) => status.value?.queues.find((queue) => queue.id === id);

/**
 * The events of a queue.
 * @param {string} id
 * @returns {import('./table.js').Kind<QueuedEvent>}
 */
export function events(id) {
  /** @param {QueuedEvent} event */
  const failed = (event) => event.state === 'failed' && queueById(id)?.read_only === false;
  /** @param {QueuedEvent} event */
  const label = (event) => event.key ?? event.id;
  /** @param {QueuedEvent} event */
  const keyPage = (event) => event.key_ref && href(['keys', event.key_ref]);
  return {
    noun: 'event',
    path: pathOf('queues', id, 'events'),
    id: (event) => `${event.ref} ${event.version}`,
    label,
    context: (event) => describeCall(event) || (queueById(id)?.name ?? ''),
    columns: {
      Key: (event) => [code(label(event), keyPage(event)), callerLink(event, ['queues', id])],
      Call: (event) => [request(event) || queueById(id)?.name],
      State: (event) => [
        h('div', { class: 'state' }, pill(event.state), h('span', {}, event.last_error, small(attempts(event)))),
        event.in_doubt && h('a', { href: keyPage(event) }, 'Its key is in doubt: resolve that first'),
      ],
      Age: (event) => [span(event.age_seconds)],
    },
    actions: [
      {
        label: 'Retry',
        title: 'Send it again',
        text: 'It goes as it was accepted. Check first that it has not taken effect, if it met a server error, its key was used, or it is older than the TTL.',
        confirm: 'Send again',
        done: 'Queued for delivery',
        path: pathOf('queues', id, 'retry'),
        applies: (event) => failed(event) && !event.in_doubt,
      },
      {
        label: 'Discard',
        title: 'Discard it',
        text: 'Its sender was told that it was accepted. It will never be delivered, and this cannot be undone.',
        confirm: 'Discard for good',
        done: 'Discarded',
        path: pathOf('queues', id, 'discard'),
        applies: failed,
        danger: true,
      },
    ],
  };
}

const filters = [
  { name: 'q', label: 'Key', hint: 'or its start' },
  { name: 'state', label: 'State', choices: ['failed', 'pending'] },
  ...requestFilters,
  ageFilter,
];

/**
 * @param {string} id
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 * @returns {import('./route.js').View}
 */
export function queueList(id, query, signal) {
  const found = list(
    events(id),
    { segments: ['queues', id], query, filters, none: 'Nothing that is pending or failed matches.' },
    signal,
  );
  return () => {
    const queue = queueById(id);
    const links = (status.value?.queues ?? []).map((other) => ({
      text: queueTitle(other),
      target: href(['queues', other.id]),
      current: other === queue,
    }));
    const note = queue?.read_only ? 'These belong to a proxy. Retry or discard them in its own console.' : '';
    return [tabs('Queues', links), found(queue ? queueTitle(queue) : 'Queue', note)];
  };
}
