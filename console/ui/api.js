/** @import { Page } from './schema.js' */

/** The API's own refusal, after which nothing has changed. Any other failure of a write leaves its outcome unknown. */
export class Problem extends Error {
  /** @param {{ code: string, detail: string, warnings?: string[] }} problem */
  constructor({ code, detail, warnings = [] }) {
    super(detail);
    this.code = code;
    this.warnings = warnings;
  }
}

// The token is no cookie, so no other site can have it sent. It goes with the tab, and with this console's path.
const tokenSlot = `onceward token ${location.pathname}`;

export const hasToken = () => sessionStorage.getItem(tokenSlot) !== null;

/** @param {string} token */
export const signIn = (token) => sessionStorage.setItem(tokenSlot, token.trim().replace(/[^!-~]/g, '?'));

export const signOut = () => sessionStorage.removeItem(tokenSlot);

/**
 * Reads from the API, or with an order, posts that.
 * @template T
 * @param {string} path
 * @param {{ order?: object, signal?: AbortSignal, seconds?: number }} options
 * @returns {Promise<T>}
 */
export async function api(path, { order, signal, seconds = 60 }) {
  const token = sessionStorage.getItem(tokenSlot);
  const timeout = AbortSignal.timeout(seconds * 1000);
  const response = await fetch(`api/v1/${path}`, {
    headers: {
      'Content-Type': 'application/json',
      'Onceward-Via': 'console',
      ...(token && { Authorization: `Bearer ${token}` }),
    },
    signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    cache: 'no-store',
    ...(order && { method: 'POST', body: JSON.stringify(order) }),
  }).catch(() => {
    const cause = timeout.aborted ? `did not answer within ${seconds} seconds` : 'cannot be reached';
    throw new Error(`The console's server ${cause}. Check your network, and that the server is running.`);
  });
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  if (body?.code && response.headers.get('Content-Type')?.startsWith('application/problem+json')) throw new Problem(body);
  throw new Error(`An answer with status ${response.status} could not be read. Reload the page: you may have to sign in again.`);
}

/**
 * Reads up to `most` items of a list. The API's pages can be short or empty before the end, so this follows them.
 * @template T
 * @param {string} path
 * @param {URLSearchParams | Record<string, string>} filters
 * @param {number} most
 * @param {AbortSignal} signal
 * @param {(item: T) => boolean} [wanted]
 * @returns {Promise<Page<T>>}
 */
export async function readList(path, filters, most, signal, wanted = () => true) {
  const query = new URLSearchParams(filters);
  /** @type {Map<unknown, T>} */
  const found = new Map(); // a scan can meet a record twice
  for (;;) {
    query.set('limit', String(Math.min(1000, most - found.size)));
    /** @type {Page<T & { ref?: string }>} */
    const page = await api(`${path}?${query}`, { signal });
    for (const item of page.items.filter(wanted)) found.set(item.ref ?? item, item);
    if (page.next === null || found.size >= most) return { items: [...found.values()], next: page.next };
    query.set('cursor', page.next);
  }
}
