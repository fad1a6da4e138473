/** @param {number} n */
export const count = (n) => n.toLocaleString('en');

/**
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @param {number} seconds */
export function span(seconds) {
  if (seconds < 120) return `${Math.max(0, Math.floor(seconds))}\u00a0s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}\u00a0min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)}\u00a0h` : `${Math.floor(seconds / 86_400)}\u00a0days`;
}

const clock = new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium', timeStyle: 'long' });

/**
 * A time of day, in the browser's zone, which it names.
 * @param {string} time
 */
export const moment = (time) => clock.format(new Date(time));

/** @param {import('./schema.js').Tried} tried */
export function attempts({ attempts, running, next_try }) {
  const made = plural(attempts, 'attempt');
  if (running) return `${made}; being tried now`;
  if (!next_try) return made;
  const wait = (Date.parse(next_try) - Date.now()) / 1000;
  return `${made}; next try ${wait < 1 ? 'is due' : `in ${span(wait)}`}`;
}
