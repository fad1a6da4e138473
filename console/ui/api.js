/**
 * @typedef {{ ref: { version: string }, key: string, name: string, caller: string, request: string,
 *   state: string, status: number, reason: string, age: number, event: EventRow | null }} KeyRow
 * @typedef {{ id: string, key: string, request: string, reason: string, inDoubt: boolean, age: number }} EventRow
 * @typedef {{ pending: number, oldest: number, bytes: number, failed: number, rows: EventRow[] }} Journal
 * @typedef {{ step: number, samples: number, history: number[][], totals: number[], inDoubt: number | null,
 *   doubts: KeyRow[], storeError: string, journal: Journal | null }} Status
 */

export class SignedOut extends Error {}

/**
 * The token is no cookie, so no other site can have it sent. It goes with the tab.
 * @param {string} token
 */
export function signIn(token) {
  sessionStorage.setItem('token', token.trim().replace(/[^!-~]/g, '?'));
}

/**
 * Reads from the API, or with an order, posts that.
 * @template T
 * @param {string} path
 * @param {object} [order]
 * @returns {Promise<T>}
 */
export async function api(path, order) {
  const token = sessionStorage.getItem('token');
  const response = await fetch(`api/${path}`, {
    headers: { 'Content-Type': 'application/json', ...(token && { Authorization: `Bearer ${token}` }) },
    signal: AbortSignal.timeout(path === 'status' ? 10_000 : 60_000),
    ...(order && { method: 'POST', body: JSON.stringify(order) }),
  });
  if (response.status === 401) throw new SignedOut(token ? 'That is not the token.' : '');
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
