import { auditList } from './audit.js';
import { byId, h, patch } from './dom.js';
import { runList } from './flows.js';
import { drawFrame, showSearch } from './frame.js';
import { keyList } from './keylist.js';
import { keyPage } from './keypage.js';
import { overview } from './overview.js';
import { card, remark } from './parts.js';
import { queueList } from './queues.js';
import { currentRoute } from './route.js';
import { runPage } from './runpage.js';

/** @import { View } from './route.js' */

/**
 * @param {AbortSignal} signal Ends the view's reading.
 * @returns {View}
 */
function openView(signal) {
  const { segments, query } = currentRoute();
  const [section, id, ref] = segments;
  if (section === '') return overview(signal);
  if (section === 'keys') return id ? keyPage(id, signal) : keyList(query, signal);
  if (section === 'queues' && id) return queueList(id, query, signal);
  if (section === 'flows' && id) return ref ? runPage(id, ref, signal) : runList(id, query, signal);
  if (section === 'audit') return auditList(query, signal);
  return () => [card('No such page', '', remark(h('a', { href: '#/' }, 'Go to the overview')))];
}

const main = byId('main');
let visit = new AbortController();
let view = openView(visit.signal);

function draw() {
  const focused = document.activeElement;
  patch(main, drawFrame() ? view() : []);
  if (focused && !focused.isConnected) main.focus({ preventScroll: true }); // its row has gone
}

addEventListener('hashchange', () => {
  visit.abort();
  visit = new AbortController();
  view = openView(visit.signal);
  main.replaceChildren(); // nothing of the last view may pass for part of this one
  showSearch();
  draw();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
addEventListener('resize', draw);
document.addEventListener('repaint', draw);
setInterval(draw, 1000); // what is shown grows old even if no answer comes
showSearch();
draw();
