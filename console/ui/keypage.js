import { api } from './api.js';
import { history } from './audit.js';
import { h } from './dom.js';
import { Feed } from './feed.js';
import { moment, span } from './format.js';
import { keys, outcome } from './keys.js';
import { card, code, facts, freshness, pill, remark, request } from './parts.js';
import { events } from './queues.js';
import { href, pathOf } from './route.js';
import { actionButtons, table } from './table.js';

/** @import { KeyDetail } from './schema.js' */

/** @param {KeyDetail} key */
function expiry({ expires, expires_in_seconds: left }) {
  if (left === null) return 'never';
  return expires ? `${moment(expires)}, in ${span(left)}` : `in ${span(left)}`;
}

/** @param {KeyDetail} key */
function summary(key) {
  const stored = key.state !== 'absent';
  return facts({
    Key: code(key.key),
    State: h('div', { class: 'state' }, pill(key.state), h('span', {}, outcome(key))),
    'A retry': key.retry.text,
    Request: request(key),
    Note: key.note,
    Name: key.name,
    Caller: key.caller && code(key.caller, href(['keys'], { caller: key.caller })),
    Flow: key.flow && code(`${key.flow.name} ${key.flow.key}`, href(['flows', key.flow.id, key.flow.ref])),
    Attempt: stored && String(key.attempt),
    Started: key.started && `${moment(key.started)}, ${span(key.age_seconds)} ago`,
    Expires: stored && expiry(key),
  });
}

/**
 * @param {string} ref
 * @param {AbortSignal} signal
 * @returns {import('./route.js').View}
 */
export function keyPage(ref, signal) {
  /** @type {Feed<KeyDetail>} */
  const feed = new Feed(signal, (signal) => api(pathOf('keys', ref), { signal }));
  return () => {
    const key = feed.value;
    if (!key) return [card('Key', '', freshness(feed))];
    /** @param {'history' | 'events'} part */
    const unread = (part) => key.incomplete?.includes(part) && remark('This could not be read just now.');
    const queues = [...new Set(key.events.map((event) => event.queue))];
    const queued = queues.map((id) =>
      table(
        events(id),
        key.events.filter((event) => event.queue === id),
      ),
    );
    const changes = key.history.length > 0 ? table(history, key.history) : remark('The audit trail has no change to this key.');
    return [
      card('Key', '', freshness(feed), summary(key), actionButtons(keys, key)),
      (queued.length > 0 || unread('events')) && card('In the queue', '', unread('events'), ...queued),
      card('History', '', unread('history') || changes),
    ];
  };
}
