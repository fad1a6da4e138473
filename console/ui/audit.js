import { ageFilter } from './filters.js';
import { moment } from './format.js';
import { list } from './list.js';
import { code, describeCall, pill, small } from './parts.js';
import { href } from './route.js';

/** @import { AuditEntry } from './schema.js' */
/** @import { Kind } from './table.js' */

/** @param {AuditEntry} entry */
const label = ({ subject }) => subject.key ?? subject.id ?? '';

/** @param {AuditEntry} entry */
const context = ({ subject }) => [subject.queue, subject.step, describeCall(subject)].filter(Boolean).join(' · ');

/** @param {AuditEntry} entry */
function change({ action, verdict, status, rpc_code, by_hand, reason }) {
  const details = [verdict?.replaceAll('-', ' '), status && `status ${status}`, rpc_code, by_hand && 'written by hand'].filter(
    Boolean,
  );
  return [details.length > 0 ? `${action}: ${details.join(', ')}` : action, small(reason && `“${reason}”`)];
}

/** @type {Kind<AuditEntry>['columns']} */
const when = {
  When: (entry) => [moment(entry.time)],
  Who: (entry) => [entry.actor, small([entry.via, entry.address].filter(Boolean).join(' · '))],
};

/** @type {Kind<AuditEntry>['columns']} */
const what = { Change: change, Outcome: (entry) => [pill(entry.outcome), small(entry.error)] };

/**
 * The entries of one key.
 * @type {Kind<AuditEntry>}
 */
export const history = {
  noun: 'change',
  path: 'audit',
  id: (entry) => entry.id,
  label,
  context,
  actions: [],
  columns: { ...when, ...what },
};

/** @type {Kind<AuditEntry>} */
const trail = {
  ...history,
  columns: {
    ...when,
    Key: (entry) => [code(label(entry), entry.key_ref && href(['keys', entry.key_ref])), small(context(entry))],
    ...what,
  },
};

const filters = [
  { name: 'q', label: 'Key', hint: 'or its start' },
  { name: 'actor', label: 'Who' },
  {
    name: 'action',
    label: 'Change',
    choices: ['resolve', 'correct', 'forget', 'redact', 'retry', 'discard', 'abort', 'configure'],
  },
  { name: 'via', label: 'From', choices: ['console', 'api', 'cli', 'reconcile', 'service'] },
  ageFilter,
];

/**
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 * @returns {import('./route.js').View}
 */
export function auditList(query, signal) {
  const found = list(trail, { segments: ['audit'], query, filters, none: 'No change matches.' }, signal);
  return () => [found('Audit trail', 'Who changed what, when and why.')];
}
