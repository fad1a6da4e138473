import { api, Problem } from './api.js';

/** @import { Item, Result } from './schema.js' */

// Small enough that progress shows, and that a stop is soon obeyed.
const batchSize = 20;

/**
 * Sends an order for items, a batch at a time, and yields the results of each. It throws a Problem if the API refuses a batch.
 * It ends after an unknown outcome, since the next ones would most likely be unknown too.
 * @param {string} path
 * @param {object} order
 * @param {Item[]} items
 * @returns {AsyncGenerator<Result[]>}
 */
export async function* sendBatches(path, order, items) {
  for (let i = 0; i < items.length; i += batchSize) {
    const batch = items.slice(i, i + batchSize).map(({ ref, version }) => ({ ref, version }));
    /** @type {{ results: Result[] }} */
    const { results } = await api(path, { order: { ...order, items: batch } }).catch((error) => {
      if (error instanceof Problem) throw error;
      return { results: batch.map(() => ({ outcome: 'unknown', detail: error.message })) };
    });
    yield results;
    if (results.some(({ outcome }) => outcome === 'unknown')) return;
  }
}
