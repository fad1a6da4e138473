// The fields in which an operator writes what retries will get.

import { h } from './dom.js';

/** @typedef {'response' | 'reply' | 'result'} Answer */

const rpcCodes = [
  'OK',
  'ABORTED',
  'ALREADY_EXISTS',
  'CANCELLED',
  'DATA_LOSS',
  'DEADLINE_EXCEEDED',
  'FAILED_PRECONDITION',
  'INTERNAL',
  'INVALID_ARGUMENT',
  'NOT_FOUND',
  'OUT_OF_RANGE',
  'PERMISSION_DENIED',
  'RESOURCE_EXHAUSTED',
  'UNAUTHENTICATED',
  'UNAVAILABLE',
  'UNIMPLEMENTED',
  'UNKNOWN',
];

/** @type {(name: string, rows: number, placeholder?: string) => HTMLElement} */
const area = (name, rows, placeholder) => h('textarea', { name, rows, placeholder, spellcheck: 'false' });

/** An RPC has a reply if its code is OK, and otherwise a message. Only the field that applies is in the form. */
function replyFields() {
  const reply = h('label', {}, 'Reply, as protobuf JSON', area('reply', 4));
  const message = h('label', {}, 'Message', area('rpc_message', 2));
  /** @param {Event} event */
  const onchange = (event) => {
    if (/** @type {HTMLSelectElement} */ (event.target).value === 'OK') message.replaceWith(reply);
    else reply.replaceWith(message);
  };
  const options = rpcCodes.map((code) => h('option', {}, code));
  return [h('label', {}, 'Code', h('select', { name: 'rpc_code', 'aria-label': 'Code', onchange }, ...options)), reply];
}

/** @param {Answer} answer */
export function answerFields(answer) {
  if (answer === 'reply') return replyFields();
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
  if (form.has('reply')) return { reply: form.get('reply') };
  if (form.has('rpc_code')) return { rpc_code: form.get('rpc_code'), rpc_message: form.get('rpc_message') };
  if (!form.has('status')) return {};
  return { status: Number(form.get('status')), headers: parseHeaders(String(form.get('headers'))), body: form.get('body') };
}
