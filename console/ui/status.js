import { api } from './api.js';
import { Feed } from './feed.js';

/** @type {Feed<import('./schema.js').Status>} */
export const status = new Feed(new AbortController().signal, (signal) => api('status', { signal, seconds: 5 }), 1);

/** Reports whether both the server and its store have just answered. Nothing is an all-clear without that. */
export const live = () => status.fresh && status.value?.store.state === 'ok';

export const mayAct = () => status.value?.user.read_only === false;
