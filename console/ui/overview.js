import { callsCard } from './chart.js';
import { h } from './dom.js';
import { runs } from './flows.js';
import { count, span } from './format.js';
import { keys } from './keys.js';
import { onceEach, preview } from './list.js';
import { events, queueTitle } from './queues.js';
import { href } from './route.js';
import { live, status } from './status.js';

/** @import { Counted, Flow, Queue, Status } from './schema.js' */

/**
 * The sum of some counts. An old one shows its age, and an old zero is not shown at all.
 * @template {Counted} T
 * @param {{ title: string, note: string, target: string, urgent?: boolean, partial?: boolean }} tile
 * @param {T[]} sources
 * @param {(source: T) => number | null} read
 */
function tile({ title, note, target, urgent, partial }, sources, read) {
  const counts = sources.map(read);
  const total = counts.reduce((/** @type {number} */ sum, n) => sum + (n ?? 0), 0);
  const age = status.age + Math.max(0, ...sources.map((source) => source.age_seconds ?? 0));
  const missing = partial || counts.includes(null);
  const old = !live() || sources.some((source) => source.stale);
  const figure = (missing || old) && total === 0 ? '?' : `${count(total)}${missing ? '+' : ''}`;
  let caption = old || age > 5 ? `${count(total)} when counted ${span(age)} ago` : note;
  if (missing) caption = 'not all counted yet';
  return h(
    'a',
    { class: 'card tile', href: target, 'data-id': title },
    h('span', {}, title),
    h('b', { class: urgent && total > 0 && 'warning' }, figure),
    h('small', {}, caption),
  );
}

/** @param {Status} status */
function tiles({ in_doubt, queues, flows, lists_stale: partial }) {
  const oldest = Math.max(0, ...queues.map((queue) => queue.oldest_pending_seconds));
  /** @type {(section: string, owners: (Queue | Flow)[], state: 'failed' | 'pending' | 'parked') => string} */
  const busiest = (section, owners, state) => {
    const owner = owners.find((owner) => Reflect.get(owner, state) > 0) ?? owners[0];
    return href([section, owner?.id ?? ''], { state });
  };
  const doubts = { title: 'In doubt', note: 'keys whose outcome nobody knows', target: href(['keys'], { state: 'in-doubt' }) };
  const failed = { title: 'Failed deliveries', note: 'accepted, and not delivered', target: busiest('queues', queues, 'failed') };
  const waiting = oldest > 0 ? `the oldest has waited ${span(oldest)}` : 'waiting for delivery';
  const pending = { title: 'Pending deliveries', note: waiting, target: busiest('queues', queues, 'pending') };
  const parked = { title: 'Parked flows', note: 'runs that cannot go on', target: busiest('flows', flows, 'parked') };
  return h(
    'div',
    { class: 'tiles', 'data-id': 'tiles' },
    tile({ ...doubts, urgent: true }, [in_doubt], (doubt) => doubt.count),
    queues.length > 0 && tile({ ...failed, urgent: true, partial }, queues, (queue) => queue.failed),
    queues.length > 0 && tile({ ...pending, partial }, queues, (queue) => queue.pending),
    flows.length > 0 && tile({ ...parked, urgent: true, partial }, flows, (flow) => flow.parked),
  );
}

/**
 * @param {AbortSignal} signal
 * @returns {import('./route.js').View}
 */
export function overview(signal) {
  const doubts = preview(keys, { segments: ['keys'], query: { state: 'in-doubt' }, none: 'No key is in doubt.' }, signal);
  const failed = onceEach((/** @type {Queue} */ { id }) =>
    preview(events(id), { segments: ['queues', id], query: { state: 'failed' } }, signal),
  );
  const parked = onceEach((/** @type {Flow} */ { id }) =>
    preview(runs(id), { segments: ['flows', id], query: { state: 'parked' } }, signal),
  );
  return () => {
    if (!status.value) return [];
    const { calls, queues, flows } = status.value;
    return [
      tiles(status.value),
      calls && callsCard(calls),
      doubts('In doubt', 'Look each up in the system that does the work, then say what you found.'),
      ...queues.map(
        (queue) =>
          queue.failed !== 0 && failed(queue)(`${queueTitle(queue)}: failed`, 'Their senders were told that they were accepted.'),
      ),
      ...flows.map(
        (flow) => flow.parked !== 0 && parked(flow)(`Flow ${flow.name}: parked`, 'Each waits until its cause is mended.'),
      ),
    ];
  };
}
