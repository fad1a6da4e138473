// Each action says what it will do and to which records, and waits for a confirmation.
// It has a dialog of its own, so its answer cannot land in another's.

import { answerFields, readAnswer } from './answer.js';
import { Problem } from './api.js';
import { sendBatches } from './batches.js';
import { h, patch, repaint } from './dom.js';
import { refresh } from './feed.js';
import { count, plural } from './format.js';
import { identify, report, toast } from './report.js';

/** @import { Child } from './dom.js' */
/** @import { Item, Page, Result } from './schema.js' */
/** @import { Kind } from './table.js' */

/**
 * @template T
 * @typedef {object} Action
 * @property {string} label
 * @property {string} title
 * @property {string} text What will follow.
 * @property {string} confirm
 * @property {string} done
 * @property {string} path Of the API's route.
 * @property {object} [order] What the route is told beside the items.
 * @property {(record: T) => boolean} applies
 * @property {(record: T) => import('./answer.js').Answer | undefined} [answer] What the operator must write.
 * @property {(record: T) => string | undefined} [answerFor] The work that gives that answer. Different work cannot share one.
 * @property {boolean} [danger]
 * @property {boolean} [rare] It is left out of a list's rows.
 */

/** The most records that one action takes. */
export const mostRecords = 10_000;
const mostNamed = 100;

/**
 * Asks whether to act on records, or on those that a function gathers, and acts. It reports whether anything was sent.
 * @template T
 * @param {Kind<T>} kind
 * @param {Action<T>} action
 * @param {T[] | ((signal: AbortSignal) => Promise<Page<T>>)} source
 */
export async function ask(kind, action, source) {
  const dialog = new ActionDialog(kind, action);
  if (Array.isArray(source)) dialog.confirm({ items: source, next: null });
  else dialog.gather(source);
  return dialog.closed;
}

/** @template T */
class ActionDialog {
  #element = h('dialog', { 'aria-labelledby': 'dialog-title' });
  #life = new AbortController();
  /** @type {T[]} */
  #records = [];
  /** @type {Result[]} */
  #results = [];
  #sending = false;
  #stopping = false;
  #kind;
  #action;
  #title;

  /**
   * @param {Kind<T>} kind
   * @param {Action<T>} action
   */
  constructor(kind, action) {
    this.#kind = kind;
    this.#action = action;
    this.#title = h('h2', { id: 'dialog-title', tabindex: -1 }, action.title);
    /** @type {Promise<boolean>} */
    this.closed = new Promise((resolve) => {
      this.#element.onclose = () => {
        if (this.#sending) return this.#element.showModal(); // a browser lets a second Escape through
        this.#life.abort();
        this.#element.remove();
        resolve(this.#results.length > 0);
        repaint();
      };
    });
    this.#element.oncancel = () => !this.#sending;
    addEventListener('beforeunload', (event) => this.#sending && event.preventDefault(), { signal: this.#life.signal });
    document.body.append(this.#element);
    this.#element.showModal();
  }

  /**
   * The focus goes to the title, where one Enter too many does nothing.
   * @param {...Child} content
   */
  #show(...content) {
    this.#element.replaceChildren(h('div', { class: 'stack' }, this.#title, ...content));
    this.#title.focus();
  }

  /**
   * @param {string} label
   * @param {Child} [other]
   */
  #closeButton(label, other) {
    return h('div', { class: 'buttons' }, h('button', { type: 'button', onclick: () => this.#element.close() }, label), other);
  }

  /** @param {string} text */
  #refuse(text) {
    this.#show(h('p', { class: 'error', role: 'alert' }, text), this.#closeButton('Close'));
  }

  /** @param {(signal: AbortSignal) => Promise<Page<T>>} source */
  gather(source) {
    this.#show(h('p', {}, 'Counting those that match…'), this.#closeButton('Cancel'));
    source(this.#life.signal).then(
      (page) => this.confirm(page),
      (error) => this.#refuse(`Nothing was changed. ${error.message}`),
    );
  }

  /** @param {Page<T>} page */
  confirm({ items, next }) {
    const { applies, answer, answerFor, text, confirm, danger } = this.#action;
    this.#records = items.filter(applies);
    const total = this.#records.length;
    const [needed, ...others] = new Set(this.#records.map((record) => answer?.(record)));
    if (total === 0) return this.#refuse('This applies to none of them any more.');
    if (others.length > 0)
      return this.#refuse('These need different kinds of answer. Select records of one kind, or filter the list.');
    const works = new Set(this.#records.map((record) => answerFor?.(record)));
    if (needed && works.size > 1)
      return this.#refuse(`One result cannot suit each of ${[...works].join(', ')}. Select the records of one of them.`);

    const scope = [
      items.length > 1 && `This is for ${plural(total, this.#kind.noun)}.`,
      items.length > total && `It does not apply to ${plural(items.length - total, 'other')}, which will be left alone.`,
      next && `One action takes no more, so repeat it for the rest.`,
      needed && total > 1 && 'They all get the same answer.',
    ].filter(Boolean);
    const named = this.#records.slice(0, mostNamed).map((record) => h('li', {}, identify(this.#kind, record)));
    if (total > mostNamed) named.push(h('li', {}, `and ${count(total - mostNamed)} more`));
    const trouble = h('div', { class: 'trouble', role: 'alert', tabindex: -1 });
    const form = h(
      'form',
      { class: 'stack' },
      scope.length > 0 && h('p', {}, h('b', {}, scope.join(' '))),
      h('ul', { class: 'records', tabindex: total > 1 && 0, 'aria-label': 'Records' }, ...named),
      h('p', {}, text),
      ...(needed ? answerFields(needed) : []),
      h('label', {}, 'Reason, for the audit trail', h('input', { name: 'reason', maxlength: 250, autocomplete: 'off' })),
      total > 1 &&
        h(
          'label',
          {},
          `Type ${total} to confirm`,
          h('input', { required: true, pattern: total, title: `The number ${total}`, inputmode: 'numeric' }),
        ),
      trouble,
      this.#closeButton('Cancel', h('button', { type: 'submit', class: danger ? 'primary danger' : 'primary' }, confirm)),
    );
    // Warnings are accepted only for the answer that they were about.
    for (const field of form.querySelectorAll('textarea, select, [name=status]'))
      field.addEventListener('input', () => trouble.replaceChildren());
    form.onsubmit = (event) => {
      event.preventDefault();
      this.#submit(form, trouble);
    };
    this.#show(form);
  }

  /**
   * @param {HTMLFormElement} form
   * @param {HTMLElement} trouble
   */
  async #submit(form, trouble) {
    const [failure] = await Promise.allSettled([this.#send(new FormData(form))]);
    this.#sending = false;
    refresh();
    const error = failure.status === 'rejected' ? /** @type {Error} */ (failure.reason) : undefined;
    if (!error || this.#results.length > 0) return this.#finish(error);
    const warnings = error instanceof Problem ? error.warnings : [];
    const accept = h('input', { type: 'checkbox', name: 'accept', required: true });
    trouble.replaceChildren(
      ...(warnings.length > 0
        ? [
            ...warnings.map((warning) => h('p', { class: 'warning' }, warning)),
            h('label', { class: 'check' }, accept, 'Store it all the same'),
          ]
        : [h('p', { class: 'error' }, error.message)]),
    );
    this.#show(form);
    trouble.focus();
  }

  /** @param {FormData} form */
  async #send(form) {
    const order = {
      ...this.#action.order,
      ...readAnswer(form),
      reason: form.get('reason'),
      ...(form.has('accept') && { accept_warnings: true }),
    };
    const progress = h('div', { class: 'stack' }, ...this.#progress());
    this.#sending = true;
    this.#show(progress);
    for await (const results of sendBatches(this.#action.path, order, /** @type {Item[]} */ (this.#records))) {
      this.#results.push(...results);
      if (this.#stopping) break;
      patch(progress, this.#progress());
    }
  }

  #progress() {
    const [first, second] = this.#records;
    if (first && !second)
      return [
        identify(this.#kind, first),
        h('p', { role: 'status' }, 'Sent, and waiting for the answer. It can no longer be cancelled.'),
      ];
    /** @param {Event} event */
    const onclick = (event) => {
      this.#stopping = true;
      /** @type {HTMLElement} */ (event.target).textContent = 'Stopping after those already sent…';
    };
    return [
      h('progress', { max: this.#records.length, value: this.#results.length, 'aria-label': 'Progress' }),
      h('p', { role: 'status' }, `${count(this.#results.length)} of ${count(this.#records.length)} answered`),
      h('div', { class: 'buttons' }, h('button', { type: 'button', onclick }, 'Stop')),
    ];
  }

  /** @param {Error} [error] */
  #finish(error) {
    const [first, second] = this.#records;
    if (first && !second && this.#results[0]?.outcome === 'done' && !this.#results[0].detail) {
      toast(`${this.#action.done}: ${this.#kind.label(first)}`);
      return this.#element.close();
    }
    const cause = error && h('p', { class: 'error', role: 'alert' }, error.message);
    this.#show(cause, ...report(this.#kind, this.#records, this.#results), this.#closeButton('Close'));
  }
}
