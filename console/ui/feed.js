import { repaint } from './dom.js';

/** Has every feed read again at once, and drop the answers that are on their way. */
export const refresh = () => document.dispatchEvent(new Event('refresh'));

document.addEventListener('visibilitychange', () => document.hidden || refresh());

/**
 * A value that is read again and again until a signal, and knows how old it is.
 * @template T
 */
export class Feed {
  /** @type {T | undefined} */
  value;
  /** @type {Error | undefined} */
  error;
  #readAt = 0;
  #timer = 0;
  #round = new AbortController();
  #read;
  #signal;
  #seconds;

  /**
   * @param {AbortSignal} signal
   * @param {(signal: AbortSignal) => Promise<T>} read
   */
  constructor(signal, read, seconds = 2) {
    this.#read = read;
    this.#signal = signal;
    this.#seconds = seconds;
    document.addEventListener('refresh', () => this.#poll(), { signal });
    this.#poll();
  }

  /** The seconds since the value came. */
  get age() {
    return (Date.now() - this.#readAt) / 1000;
  }

  get fresh() {
    return !this.error && this.age < this.#seconds + 3;
  }

  async #poll() {
    clearTimeout(this.#timer);
    this.#round.abort();
    this.#round = new AbortController();
    const signal = AbortSignal.any([this.#signal, this.#round.signal]);
    if (signal.aborted) return;
    const began = Date.now();
    const [answer] = await Promise.allSettled([this.#read(signal)]);
    if (signal.aborted) return;
    if (answer.status === 'fulfilled') {
      this.value = answer.value;
      this.#readAt = Date.now();
    }
    this.error = answer.status === 'rejected' ? answer.reason : undefined;
    // A slow read rests for as long as it took, so that an open tab does not keep the store busy.
    const rest = Math.max(this.#seconds * 1000, this.error ? 0 : Date.now() - began);
    this.#timer = setTimeout(() => document.hidden || this.#poll(), rest);
    repaint();
  }
}
