import { byId, h } from './dom.js';
import { count, span } from './format.js';

/** @import { Calls } from './schema.js' */

const series = ['ran', 'replayed', 'refused'];
const height = 180;
const margin = { left: 52, right: 18, top: 8, bottom: 30 };

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function shape(tag, attributes, text = '') {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.textContent = text;
  return element;
}

/**
 * Draws a stacked bar for each step, the newest on the right.
 * @param {Calls} calls
 */
function drawChart({ history, step_seconds: step, samples }) {
  const chart = shape('svg', { id: 'chart', role: 'img', height });
  const width = byId('main').clientWidth - margin.left - margin.right;
  const floor = height - margin.bottom;
  const rates = history.map((counts) => counts.map((n) => n / step));
  const peak = Math.max(2, ...rates.map((rate) => rate.reduce((a, b) => a + b)));
  const unit = 10 ** Math.floor(Math.log10(peak));
  const top = unit * ([1, 2, 3, 4, 6, 8].find((times) => times * unit >= peak) ?? 10);
  const scale = (floor - margin.top) / top;

  const shapes = [0, top / 2, top].flatMap((value) => {
    const y = floor - value * scale;
    return [
      shape('line', { x1: margin.left, x2: margin.left + width, y1: y, y2: y }),
      shape('text', { x: margin.left - 10, y: y + 4, 'text-anchor': 'end' }, value.toLocaleString('en', { notation: 'compact' })),
    ];
  });
  shapes.push(
    shape('text', { x: margin.left, y: floor + 18 }, `${span(step * samples)} ago`),
    shape('text', { x: margin.left + width, y: floor + 18, 'text-anchor': 'end' }, 'now'),
  );
  /** @param {number[]} rate */
  const describe = (rate) => rate.map((value, i) => `${value} ${series[i]}`).join(', ');
  const slot = Math.max(width, 0) / samples;
  for (const [i, rate] of rates.entries()) {
    const bar = shape('g', {});
    bar.append(shape('title', {}, describe(rate)));
    const x = margin.left + (samples - rates.length + i) * slot;
    let y = floor;
    for (const [j, value] of rate.entries()) {
      y -= value * scale;
      bar.append(shape('rect', { class: series[j] ?? '', x, y, width: slot * 0.76, height: value * scale }));
    }
    shapes.push(bar);
  }
  chart.replaceChildren(...shapes);
  chart.setAttribute('aria-label', `Calls a second, just now: ${describe(rates.at(-1) ?? [0, 0, 0])}`);
  return chart;
}

/** @param {Calls} calls */
export function callsCard(calls) {
  const totals = ['Run', 'Replayed', 'Refused'].map((name, i) =>
    h('li', { class: series[i] }, `${name} `, h('b', {}, count(calls.totals[i] ?? 0))),
  );
  const legend = h('ul', { class: 'legend', 'aria-label': 'Calls since this proxy started' }, ...totals);
  return h(
    'section',
    { class: 'card', 'data-id': 'calls' },
    h('div', { class: 'head' }, h('h2', {}, 'Calls a second'), legend),
    drawChart(calls),
  );
}
