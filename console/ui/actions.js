// Each action says what it will do, and waits for a confirmation.

import { api } from './api.js';
import { byId, make, say } from './dom.js';

/**
 * @typedef {object} Action
 * @property {string} label
 * @property {string} title
 * @property {string} text
 * @property {string} confirm
 * @property {string} done
 * @property {'response' | 'result'} [needs]
 * @property {boolean} [danger]
 * @property {(answer: { status: number, body: string }) => Promise<unknown>} send
 */

/** @param {import('./api.js').KeyRow} row */
export function resolveButtons({ ref, key, request }) {
  return [
    button(key, {
      label: 'It happened',
      title: 'Record that it happened',
      text: request
        ? 'It will not run again. Retries get this response.'
        : 'It will not run again. Later calls get this result, as JSON.',
      confirm: 'It happened',
      done: 'Recorded as done.',
      needs: request ? 'response' : 'result',
      send: (answer) => api('resolve', { ref, happened: true, ...answer }),
    }),
    button(key, {
      label: 'It did not',
      title: 'Record that it did not happen',
      text: 'It will run again: now if it was deferred, however old, or else at the next retry. Be sure that the first attempt can no longer finish, or it will happen twice.',
      confirm: 'Let it run again',
      done: 'It can run again.',
      danger: true,
      send: () => api('resolve', { ref, happened: false }),
    }),
  ];
}

/** @param {import('./api.js').EventRow} row */
export function eventButtons({ id, key, inDoubt }) {
  const retry = button(key, {
    label: 'Retry',
    title: 'Send it again',
    text: 'It goes as it was accepted, with the same credentials. Check first that it has not taken effect, if it is in doubt, it met a server error, its key was used, or it is older than the TTL.',
    confirm: 'Send again',
    done: 'Queued for delivery.',
    send: () => api('retry', { ids: [id] }),
  });
  const discard = button(key, {
    label: 'Discard',
    title: 'Discard this request',
    text: 'Its client was told that it was accepted. It will never be delivered, and this cannot be undone.',
    confirm: 'Discard for good',
    done: 'Discarded.',
    danger: true,
    send: () => api('discard', { ids: [id] }),
  });
  return [inDoubt ? 'Resolve it first' : retry, discard];
}

/**
 * @param {string} key
 * @param {Action} action
 */
function button(key, action) {
  const element = make('button', '', action.label);
  element.ariaLabel = `${action.label}: ${key}`;
  element.onclick = () => ask(key, action);
  return element;
}

let toastTimer = 0;

/**
 * @param {string} key
 * @param {Action} action
 */
function ask(key, action) {
  /** @type {HTMLDialogElement} */
  const dialog = byId('ask');
  /** @type {HTMLFormElement} */
  const form = byId('ask-form');
  /** @type {HTMLButtonElement} */
  const confirm = byId('ask-confirm');
  form.reset();
  say('ask-title', action.title);
  say('ask-key', key);
  say('ask-text', action.text);
  say('ask-error', '');
  say(confirm, action.confirm);
  confirm.classList.toggle('danger', action.danger === true);
  byId('ask-status').hidden = action.needs !== 'response';
  byId('ask-body').hidden = !action.needs;
  byId('ask-cancel').onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    const answer = new FormData(form);
    confirm.disabled = true;
    try {
      await action.send({ status: Number(answer.get('status')), body: String(answer.get('body')) });
      dialog.close();
      say('toast', action.done);
      clearTimeout(toastTimer);
      toastTimer = setTimeout(() => say('toast', ''), 4000);
    } catch (error) {
      say('ask-error', /** @type {Error} */ (error).message);
    }
    confirm.disabled = false;
    document.dispatchEvent(new Event('acted'));
  };
  dialog.showModal();
}
