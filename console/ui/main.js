import { eventButtons, resolveButtons } from './actions.js';
import { api, SignedOut, signIn } from './api.js';
import { drawChart } from './chart.js';
import { byId, fillTable, make, say, span } from './dom.js';

/** @import { Journal, KeyRow, Status } from './api.js' */

const searchBox = /** @type {HTMLInputElement} */ (byId('search').querySelector('input'));
const tokenBox = /** @type {HTMLInputElement} */ (byId('login').querySelector('input'));

/** @param {number} n */
const count = (n) => n.toLocaleString('en');

/** @param {KeyRow} row */
function keyCells({ key, caller, request, name }) {
  const owner = caller ? [make('small', '', `caller ${caller.slice(0, 8)}`)] : [];
  return [
    [make('code', '', key), ...owner],
    [request || name, ...(request && name !== 'http' ? [make('small', '', name)] : [])],
  ];
}

/**
 * @param {number} shown
 * @param {number} total
 * @param {string} advice
 */
function listNote(shown, total, advice) {
  if (total === 0) return 'Nothing needs you.';
  return shown < total ? `The oldest ${shown} of ${count(total)}. ${advice}` : advice;
}

/** @param {Status} status */
function showGuard(status) {
  const { inDoubt, doubts } = status;
  say('store-error', status.storeError);
  say('in-doubt', inDoubt === null ? '–' : count(inDoubt));
  byId('in-doubt').classList.toggle('urgent', Boolean(inDoubt));
  for (const [i, total] of status.totals.entries()) say(`total-${i}`, count(total));
  drawChart(status);
  const advice = 'Look each up in the system that does the work, then say what you found.';
  say('doubts-note', inDoubt === null ? 'Not known just now.' : listNote(doubts.length, inDoubt, advice));
  fillTable('doubt-rows', doubts, (row) => [...keyCells(row), [row.reason], resolveButtons(row)]);
}

/** @param {Journal | null} journal */
function showJournal(journal) {
  const off = 'this proxy defers nothing';
  byId('journal').hidden = !journal;
  say('failed', journal ? count(journal.failed) : '–');
  byId('failed').classList.toggle('urgent', Boolean(journal?.failed));
  say('failed-note', journal ? 'accepted, and not delivered' : off);
  say('pending', journal ? count(journal.pending) : '–');
  say('pending-note', journal ? `requests waiting; ${count(Math.ceil(journal.bytes / 1024))}\u00a0KiB kept` : off);
  say('oldest', journal?.pending ? span(journal.oldest) : '–');
  say('oldest-note', journal ? (journal.pending ? 'since it was accepted' : 'nothing is waiting') : off);
  if (!journal) return;
  say('failures-note', listNote(journal.rows.length, journal.failed, 'Their senders were told that they were accepted.'));
  fillTable('failed-rows', journal.rows, (row) => [[make('code', '', row.key)], [row.request], [row.reason], eventButtons(row)]);
}

/**
 * @param {string} text
 * @param {string} tone
 */
function showLink(text, tone) {
  say('link', text);
  byId('link').className = `pill ${tone}`;
  byId('main').classList.toggle('stale', tone !== 'done');
}

let refreshes = 0;

async function refresh() {
  const mine = ++refreshes;
  /** @type {Status | Error} */
  const status = await api('status').catch((error) => error);
  if (mine !== refreshes) return; // a later one has begun
  if (status instanceof SignedOut) {
    showLink('Signed out', '');
    say('login-error', status.message);
    byId('main').hidden = true;
    byId('login').hidden = false;
    tokenBox.focus();
    return;
  }
  if (status instanceof Error) {
    showLink('No connection', 'damaged');
  } else {
    showLink('Live', 'done');
    byId('login').hidden = true;
    byId('main').hidden = false;
    showGuard(status);
    showJournal(status.journal);
  }
  setTimeout(() => mine === refreshes && refresh(), 2000);
}

let query = '';

async function search() {
  const key = query;
  byId('results').hidden = key === '';
  if (key === '') return;
  say('results-title', `Keys that start with “${key}”`);
  say('results-note', 'Searching…');
  /** @type {KeyRow[] | Error} */
  const found = await api(`keys?${new URLSearchParams({ key })}`).catch((error) => error);
  if (key !== query) return;
  const rows = found instanceof Error ? [] : found;
  const note =
    rows.length === 0
      ? 'None. A key is forgotten after its TTL.'
      : `${rows.length}${rows.length === 100 ? ' or more' : ''} found`;
  say('results-note', found instanceof Error ? found.message : note);
  fillTable('result-rows', rows, (row) => [
    ...keyCells(row),
    [
      make('span', `pill ${row.state}`, row.state.replace('-', ' ')),
      row.status ? ` answered ${row.status}` : ` ${row.event?.reason ?? (row.state === 'pending' ? row.reason : '')}`,
    ],
    row.state === 'in-doubt' ? resolveButtons(row) : row.event ? eventButtons(row.event) : [],
  ]);
}

byId('search').onsubmit = (event) => {
  event.preventDefault();
  query = searchBox.value.trim();
  search();
};
searchBox.oninput = () => {
  if (searchBox.value === '') /** @type {HTMLFormElement} */ (searchBox.form).requestSubmit();
};
byId('login').onsubmit = (event) => {
  event.preventDefault();
  signIn(tokenBox.value);
  tokenBox.value = '';
  refresh();
};
document.addEventListener('keydown', (event) => {
  if (event.key === '/' && !document.activeElement?.matches('input, textarea')) {
    event.preventDefault();
    searchBox.select();
  }
});
document.addEventListener('acted', () => Promise.all([refresh(), search()]));
refresh();
