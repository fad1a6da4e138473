// The pieces that the views share.

import { h } from './dom.js';
import { span } from './format.js';
import { href } from './route.js';
import { live } from './status.js';

/** @import { Child } from './dom.js' */
/** @import { Feed } from './feed.js' */
/** @import { Call } from './schema.js' */

/** @param {string} state */
export const pill = (state) => h('span', { class: 'pill', 'data-state': state }, state.replace('-', ' '));

/** @param {Child} text */
export const small = (text) => text && h('small', {}, text);

/**
 * @param {string} text
 * @param {string} [target]
 */
export const code = (text, target) => (target ? h('a', { href: target }, h('code', {}, text)) : h('code', {}, text));

/**
 * @param {string} title
 * @param {Child} note
 * @param {...Child} body
 */
export function card(title, note, ...body) {
  const head = h('div', { class: 'head' }, h('h2', { tabindex: -1 }, title), note && h('p', {}, note));
  return h('section', { class: 'card', 'aria-label': title, 'data-id': title }, head, ...body);
}

/** @param {...Child} text */
export const remark = (...text) => h('p', { class: 'remark' }, ...text);

/**
 * Says why a feed has no value, or how old its value is, unless it is fresh.
 * @param {Feed<unknown>} feed
 */
export function freshness({ value, error, fresh, age }) {
  if (fresh) return null;
  if (!value && !error) return remark('Loading…');
  const text = [error?.message, value && `This was last read ${span(age)} ago.`].filter(Boolean).join(' ');
  return h('p', { class: 'remark warning', 'data-id': 'freshness' }, text);
}

/**
 * Says that a list is empty, if that is known.
 * @param {Feed<unknown>} feed
 * @param {string} text
 */
export const emptiness = (feed, text) => remark(feed.fresh && live() ? text : 'Not known just now.');

/** @param {Record<string, Child>} rows Those with no value are left out. */
export function facts(rows) {
  const known = Object.entries(rows).filter(([, value]) => value);
  return h('dl', { class: 'facts' }, ...known.flatMap(([name, value]) => [h('dt', {}, name), h('dd', {}, value)]));
}

/** @param {Call} call */
export const request = ({ method, path, rpc_method }) => rpc_method ?? [method, path].filter(Boolean).join(' ');

/**
 * The name that a call is stored under, unless that goes without saying.
 * @param {Call} call
 */
export const unusualName = ({ name, rpc_method }) => name !== (rpc_method ? 'rpc' : 'http') && name;

/** @param {Call} call */
export const callerOf = ({ caller }) => caller && `caller ${caller.slice(0, 8)}`;

/**
 * Names a call in full, since two records can have one key.
 * @param {Call} call
 */
export const describeCall = (call) => [request(call), unusualName(call), callerOf(call)].filter(Boolean).join(' · ');

/**
 * The caller, as a link to the list of its other records.
 * @param {Call} call
 * @param {string[]} list
 */
export const callerLink = (call, list) =>
  call.caller && small(h('a', { href: href(list, { caller: call.caller }) }, callerOf(call)));

/**
 * Links to the queues or the flows, of which a view shows one.
 * @param {string} label
 * @param {{ text: string, target: string, current: boolean }[]} links
 */
export function tabs(label, links) {
  const anchors = links.map(({ text, target, current }) => h('a', { href: target, 'aria-current': current && 'page' }, text));
  return links.length > 1 && h('nav', { class: 'tabs', 'aria-label': label }, ...anchors);
}
