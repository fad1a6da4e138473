// The fields in which an operator writes what retries will get.

import { h } from './dom.js';

/** @typedef {'response' | 'result'} Answer */

/** @param {Answer} answer */
export function answerFields(answer) {
  /** @type {(name: string, rows: number, placeholder?: string) => HTMLElement} */
  const area = (name, rows, placeholder) => h('textarea', { name, rows, placeholder, spellcheck: 'false' });
  if (answer === 'result') return [h('label', {}, 'Result, as JSON', area('result', 4))];
  return [
    h('label', {}, 'Status', h('input', { name: 'status', type: 'number', min: 200, max: 599, required: true })),
    h('label', {}, 'Headers, one on each line', area('headers', 2, 'Location: /payments/7')),
    h('label', {}, 'Body', area('body', 3)),
  ];
}

/** @param {string} text */
function parseHeaders(text) {
  /** @type {Map<string, string[]>} */
  const headers = new Map();
  for (const line of text.split(/\r?\n/).filter((line) => line.trim())) {
    const [, name, value = ''] = line.trim().match(/^([^\s:]+):\s*(.*)$/) ?? [];
    if (!name) throw new Error(`“${line}” is not a header. Write each as Name: value.`);
    headers.set(name, [...(headers.get(name) ?? []), value]);
  }
  return Object.fromEntries(headers);
}

/**
 * Returns the members of an order that those fields give.
 * @param {FormData} form
 */
export function readAnswer(form) {
  if (form.has('result')) return { result: form.get('result') };
  if (!form.has('status')) return {};
  return { status: Number(form.get('status')), headers: parseHeaders(String(form.get('headers'))), body: form.get('body') };
}
