// What surrounds every view: the search, the sections, the state of the link, and signing in.

import { hasToken, Problem, signIn, signOut } from './api.js';
import { byId, h, patch } from './dom.js';
import { refresh } from './feed.js';
import { queueTitle } from './queues.js';
import { currentRoute, href } from './route.js';
import { status } from './status.js';

const searchBox = /** @type {HTMLInputElement} */ (byId('search-box'));
const tokenBox = /** @type {HTMLInputElement} */ (byId('token'));

/** @returns {{ text: string, state: string, alarm?: string }} */
function link() {
  const { value, error, fresh } = status;
  if (error instanceof Problem && error.code === 'token_required') return { text: 'Signed out', state: 'out' };
  if (error) return { text: error instanceof Problem ? 'Refused' : 'No connection', state: 'failed', alarm: error.message };
  if (!value || !fresh) return { text: 'Connecting', state: '' };
  if (value.store.state === 'ok') return { text: 'Live', state: 'done' };
  if (value.store.state === 'unknown') return { text: 'Checking the store', state: 'unknown' };
  if (value.store.state === 'unwritable') {
    const alarm =
      'The store takes no writes, so no call or change can be recorded. Check whether it is full, read-only or locked.';
    return { text: 'Store takes no writes', state: 'failed', alarm };
  }
  const alarm = 'The store does not answer, so what you see may be out of date. Check the store; this page keeps trying.';
  return { text: 'Store down', state: 'failed', alarm };
}

function sections() {
  const [here] = currentRoute().segments;
  const [queue, flow] = [status.value?.queues[0], status.value?.flows[0]];
  /** @type {(text: string, ...segments: string[]) => HTMLElement} */
  const section = (text, ...segments) =>
    h('a', { href: href(segments), 'data-id': text, 'aria-current': segments[0] === here && 'page' }, text);
  return [
    section('Overview', ''),
    section('Keys', 'keys'),
    queue && section('Queues', 'queues', queue.id),
    flow && section('Flows', 'flows', flow.id),
    section('Audit', 'audit'),
  ];
}

function user() {
  const { name, read_only } = status.value?.user ?? {};
  const onclick = () => {
    signOut();
    location.reload();
  };
  return [
    [name, read_only && 'read-only'].filter(Boolean).join(' · '),
    hasToken() && h('button', { type: 'button', onclick }, 'Sign out'),
  ];
}

/** Draws the frame, and reports whether the user is let in. */
export function drawFrame() {
  const { text, state, alarm } = link();
  const out = state === 'out';
  patch(byId('link'), [h('span', { class: 'pill', 'data-state': state }, text)]);
  patch(byId('sections'), out ? [] : sections());
  patch(byId('user'), out ? [] : user());

  const stalled = (status.fresh ? (status.value?.queues ?? []) : []).filter((queue) => queue.upstream_down).map(queueTitle);
  const upstream = stalled.length > 0 && `The upstream is down. These wait until it is back: ${stalled.join(', ')}.`;
  patch(byId('alarms'), [
    alarm && h('p', { class: 'banner error' }, alarm),
    upstream && h('p', { class: 'banner warning' }, upstream),
  ]);

  const wasIn = byId('login').hidden;
  byId('login').hidden = !out;
  byId('search').hidden = out;
  patch(byId('login-error'), [out && hasToken() && 'That is not a token of this console.']);
  if (out && wasIn) tokenBox.focus();
  return !out && status.value !== undefined;
}

export function showSearch() {
  const { segments, query } = currentRoute();
  searchBox.value = (segments[0] === 'keys' && query.get('q')) || '';
}

byId('search').onsubmit = (event) => {
  event.preventDefault();
  location.hash = href(['keys'], { q: searchBox.value.trim() });
};
byId('login').onsubmit = (event) => {
  event.preventDefault();
  signIn(tokenBox.value);
  tokenBox.value = '';
  refresh();
};
document.addEventListener('keydown', (event) => {
  if (event.key === '/' && !document.activeElement?.matches('input:not([type=checkbox]), textarea, dialog *')) {
    event.preventDefault();
    searchBox.focus();
    searchBox.select();
  }
});
