import { api } from './api.js';
import { h } from './dom.js';
import { Feed } from './feed.js';
import { flowName, runs, stoppedAt } from './flows.js';
import { attempts, moment } from './format.js';
import { outcome } from './keys.js';
import { card, code, facts, freshness, pill, remark } from './parts.js';
import { href, pathOf } from './route.js';
import { actionButtons } from './table.js';

/** @import { Key, Run } from './schema.js' */

/**
 * @param {string} label
 * @param {Key | undefined} record
 */
function stepLine(label, record) {
  if (!record || record.state === 'absent') return h('div', { class: 'state' }, label, pill('not done'));
  const when = record.started && moment(record.started);
  const detail = h('small', {}, [outcome(record), when].filter(Boolean).join(' · '));
  return h('div', { class: 'state' }, h('a', { href: href(['keys', record.ref]) }, label), pill(record.state), detail);
}

/** @param {Run} run */
function steps({ steps, stuck }) {
  if (steps.length === 0) return remark('No step is on record.');
  const items = steps.map(({ name, record, undo }) => {
    const here = stuck?.step === name;
    return h(
      'li',
      { 'aria-current': here && 'step' },
      stepLine(name, record),
      undo && undo.state !== 'absent' && stepLine('its undo', undo),
      here && h('b', { class: 'warning' }, 'The run stopped here.'),
    );
  });
  return h('ol', { class: 'steps' }, ...items);
}

/**
 * @param {string} id
 * @param {string} ref
 * @param {AbortSignal} signal
 * @returns {import('./route.js').View}
 */
export function runPage(id, ref, signal) {
  /** @type {Feed<Run>} */
  const feed = new Feed(signal, (signal) => api(pathOf('flows', id, 'runs', ref), { signal }));
  return () => {
    const run = feed.value;
    if (!run) return [card('Run', '', freshness(feed))];
    const summary = facts({
      Key: code(run.key),
      Flow: h('a', { href: href(['flows', id]) }, flowName(id) || id),
      State: h('div', { class: 'state' }, pill(run.state), h('span', {}, run.reason)),
      'Stopped at': stoppedAt(run),
      'Aborted with': run.error,
      Tries: run.attempts > 0 && attempts(run),
      Started: run.started && moment(run.started),
      Expires: run.expires && moment(run.expires),
    });
    return [
      card('Run', '', freshness(feed), summary, actionButtons(runs(id), run)),
      card('Steps', 'Those that have begun, in order.', steps(run)),
    ];
  };
}
