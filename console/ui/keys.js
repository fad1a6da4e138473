import { h } from './dom.js';
import { span } from './format.js';
import { callerLink, code, describeCall, pill, request, small, unusualName } from './parts.js';
import { href } from './route.js';

/** @import { Action } from './dialog.js' */
/** @import { Key } from './schema.js' */

/**
 * A flow's steps share one name, and their notes tell them apart.
 * @param {Key} key
 */
const workOf = ({ name, note }) => (name.startsWith('flow-step:') ? `${name} ${note}` : name);

/** @param {Key} key */
function answerOf({ method, rpc_method }) {
  if (rpc_method) return 'reply';
  return method ? 'response' : 'result';
}

/** @type {Action<Key>} */
const happened = {
  label: 'It happened',
  title: 'Record that it happened',
  text: 'It will not run again. Every retry gets the answer that you write here.',
  confirm: 'Store this answer',
  done: 'Recorded as done',
  path: 'keys/resolve',
  order: { happened: true },
  applies: (key) => key.state === 'in-doubt',
  answer: answerOf,
  answerFor: (key) => (key.method ? undefined : (key.rpc_method ?? workOf(key))),
};

/** @type {Action<Key>} */
const didNot = {
  label: 'It did not',
  title: 'Record that it did not happen',
  text: 'It will run again: now if it is queued, however old, or else at the next retry. Be sure that the first attempt can no longer finish, or it will happen twice.',
  confirm: 'Let it run again',
  done: 'It can run again',
  path: 'keys/resolve',
  order: { happened: false },
  applies: happened.applies,
  danger: true,
};

/** @type {Pick<Action<Key>, 'done' | 'path' | 'applies' | 'rare'>} */
const correction = { done: 'Corrected', path: 'keys/correct', applies: (key) => key.resolved === true, rare: true };

/** @type {Action<Key>[]} */
const actions = [
  happened,
  didNot,
  {
    ...happened,
    ...correction,
    label: 'Correct the answer',
    title: 'Correct the answer',
    text: 'Retries get this answer from now on. A client that already has the earlier one is not told.',
  },
  {
    ...didNot,
    ...correction,
    label: 'It did not after all',
    title: 'Take back “it happened”',
    text: 'The next retry will run it. A client that was told that it happened may never retry, and nothing is sent for it.',
  },
  {
    label: 'Redact',
    title: 'Erase the stored answer',
    text: 'The stored answer is erased, and this cannot be undone. The key stays used, so a retry neither runs nor gets the answer.',
    confirm: 'Erase for good',
    done: 'Redacted',
    path: 'keys/redact',
    applies: (key) => key.state === 'done' && !key.redacted,
    danger: true,
    rare: true,
  },
  {
    label: 'Forget',
    title: 'Forget that the key was used',
    text: 'The record is deleted, and this cannot be undone. The next retry runs as a new call, so what has happened once will happen twice.',
    confirm: 'Forget for good',
    done: 'Forgotten',
    path: 'keys/forget',
    applies: (key) => key.state === 'done' || key.state === 'damaged',
    danger: true,
    rare: true,
  },
];

/**
 * What is known of a key beside its state.
 * @param {Key} key
 */
export function outcome({ status, rpc_code, reason, error, resolved, redacted }) {
  return [status && `status ${status}`, rpc_code, reason, error, resolved && 'by a verdict', redacted && 'redacted']
    .filter(Boolean)
    .join('; ');
}

/** @type {import('./table.js').Kind<Key>} */
export const keys = {
  noun: 'key',
  path: 'keys',
  id: (key) => `${key.ref} ${key.version}`,
  label: (key) => key.key,
  context: describeCall,
  actions,
  columns: {
    Key: (key) => [code(key.key, href(['keys', key.ref])), callerLink(key, ['keys'])],
    Call: (key) => [request(key) || key.name, small(request(key) ? unusualName(key) : key.note)],
    State: (key) => [h('div', { class: 'state' }, pill(key.state), h('span', {}, outcome(key)))],
    Age: (key) => [span(key.age_seconds)],
  },
};
