import { h } from './dom.js';
import { ageFilter } from './filters.js';
import { attempts, span } from './format.js';
import { list } from './list.js';
import { code, pill, small, tabs } from './parts.js';
import { href, pathOf } from './route.js';
import { status } from './status.js';

/** @import { Run } from './schema.js' */

/** @param {string} id */
export const flowName = (id) => status.value?.flows.find((flow) => flow.id === id)?.name ?? '';

/** @param {Run} run */
export const stoppedAt = ({ stuck }) => stuck && (stuck.undo ? `the undo of ${stuck.step}` : stuck.step);

/** @param {Run} run */
const unfinished = ({ state }) => state === 'pending' || state === 'parked';

/**
 * @param {string} id
 * @returns {import('./dialog.js').Action<Run>[]}
 */
const actions = (id) => [
  {
    label: 'It happened',
    title: 'Record that the step happened',
    text: 'The step or undo that holds the run up will not run again, and the run goes on from there.',
    confirm: 'Record it',
    done: 'Recorded as done',
    path: pathOf('flows', id, 'resolve'),
    order: { happened: true },
    applies: (run) => Boolean(run.stuck),
    answer: (run) => (run.stuck?.undo ? undefined : 'result'),
    answerFor: stoppedAt,
  },
  {
    label: 'It did not',
    title: 'Record that the step did not happen',
    text: 'The step or undo that holds the run up can run again. Be sure that the first attempt can no longer finish, or it will happen twice.',
    confirm: 'Let it run again',
    done: 'It can run again',
    path: pathOf('flows', id, 'resolve'),
    order: { happened: false },
    applies: (run) => Boolean(run.stuck),
    danger: true,
  },
  {
    label: 'Retry',
    title: 'Try the run again now',
    text: 'Steps that have finished do not run again. A step that is in doubt still waits for a verdict.',
    confirm: 'Try again',
    done: 'It will be tried again',
    path: pathOf('flows', id, 'retry'),
    applies: unfinished,
    rare: true,
  },
  {
    label: 'Abort',
    title: 'Abort the run',
    text: 'Its finished steps will be undone. A step that is under way ends first, and one in doubt still needs a verdict.',
    confirm: 'Abort and undo',
    done: 'It will be undone',
    path: pathOf('flows', id, 'abort'),
    applies: unfinished,
    danger: true,
    rare: true,
  },
  {
    label: 'Discard',
    title: 'Discard the run',
    text: 'It ends where it stands, for good. What its steps have done stays done, and no undo will run.',
    confirm: 'Discard for good',
    done: 'Discarded',
    path: pathOf('flows', id, 'discard'),
    applies: (run) => run.state === 'parked',
    danger: true,
    rare: true,
  },
];

/**
 * The runs of a flow.
 * @param {string} id
 * @returns {import('./table.js').Kind<Run>}
 */
export const runs = (id) => ({
  noun: 'run',
  path: pathOf('flows', id, 'runs'),
  id: (run) => `${run.ref} ${run.version}`,
  label: (run) => run.key,
  context: (run) => [flowName(id), run.stuck && `stopped at ${stoppedAt(run)}`].filter(Boolean).join(' · '),
  actions: actions(id),
  columns: {
    Key: (run) => [code(run.key, href(['flows', id, run.ref]))],
    Step: (run) => [stoppedAt(run) ?? run.steps.at(-1)?.name],
    State: (run) => [
      h('div', { class: 'state' }, pill(run.state), h('span', {}, run.reason, unfinished(run) && small(attempts(run)))),
    ],
    Age: (run) => [run.age_seconds !== undefined && span(run.age_seconds)],
  },
});

const filters = [
  { name: 'q', label: 'Key', hint: 'or its start' },
  { name: 'state', label: 'State', choices: ['parked', 'pending'] },
  ageFilter,
];

/**
 * @param {string} id
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 * @returns {import('./route.js').View}
 */
export function runList(id, query, signal) {
  const found = list(runs(id), { segments: ['flows', id], query, filters, none: 'No unfinished run matches.' }, signal);
  return () => {
    const links = (status.value?.flows ?? []).map((flow) => ({
      text: flow.name,
      target: href(['flows', flow.id]),
      current: flow.id === id,
    }));
    return [tabs('Flows', links), found(`Flow ${flowName(id)}`, 'A run that has ended is found by its exact key.')];
  };
}
