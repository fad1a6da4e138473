import assert from 'node:assert/strict';
import { test } from 'node:test';
import { scratch } from '../rig.js';
import { open } from './operator.js';
import { pausable, startSite, stores, times } from './site.js';

const doubts = { hash: '#/keys?state=in-doubt' };

test('300 keys in doubt are paged, filtered and resolved together, on PostgreSQL', async (t) => {
  const site = await startSite(t, stores.PostgreSQL());
  const path = (n) => ['/pay', '/refund', '/payout'][n % 3];
  await times(300, (n) => site.post(`k-${n}`, 'hang up', path(n)));
  const { page, rows, button, see, tile, follow, filter, confirm, tidy } = await open(t, site.url);
  await tile('In doubt', 300);
  await follow('See them all');
  const seen = new Set();
  for (let n = 1; n <= 6; n++) {
    if (n > 1) await follow('Next page');
    await see('.pager', '50 keys');
    for (const key of await rows.locator('code').allTextContents()) seen.add(key);
  }
  assert.equal(seen.size, 300);

  await filter('Older than', '2d');
  await see('main', 'No key matches');
  await filter('Older than', '');
  await filter('Name', 'http');
  await filter('Path', '/refund');
  await button('Select all that match').click();
  await tidy('keys');
  await button('It happened').click();
  await see('dialog', 'This is for 100 keys');
  await confirm('Store this answer', { Status: '201', Body: '{"ok":true}', 'to confirm': '10' });
  assert.equal(await page.locator('dialog input:invalid').count(), 1);
  await tidy('bulk-confirm');
  await confirm('Store this answer', { 'to confirm': '100' });
  await see('dialog', '100 done.');
  assert.equal(await page.locator('dialog li').count(), 100);
  await confirm('Close');
  await follow('Overview');
  await tile('In doubt', 200);
  const [resolved, other] = await Promise.all([1, 2].map((n) => site.post(`k-${n}`, 'hang up', path(n))));
  assert.deepEqual(
    [resolved.status, resolved.body, other.headers.get('Content-Type')],
    [201, '{"ok":true}', 'application/problem+json'],
  );
});

test('a bulk action can be stopped, and a lost answer is not passed for a success, on SQLite', async (t) => {
  const site = await startSite(t, stores.SQLite(t));
  await times(45, (n) => site.post(`k-${n}`, 'hang up'));
  const { page, button, see, confirm, tidy } = await open(t, site.url, doubts);
  const release = async (n) => {
    await see('.pager', `${n} keys`);
    await page.getByLabel('Select this page').check();
    await button('It did not').click();
    await confirm('Let it run again', { 'to confirm': String(n) });
  };
  let stopped;
  const stop = new Promise((resolve) => (stopped = resolve));
  await page.route('**/keys/resolve', (route) => stop.then(() => route.continue()));
  await release(45);
  await see('dialog', '0 of 45 answered');
  await confirm('Stop');
  stopped();
  await see('dialog', '25 not sent, 20 done.');
  await tidy('bulk-results');
  await confirm('Close');

  await page.route('**/keys/resolve', (route) => route.fetch().then(() => route.abort()));
  await release(25);
  await see('dialog', '20 unknown, 5 not sent.');
  await see('.pager', /^5 keys/);
});

for (const name of ['Redis', 'PostgreSQL']) {
  test(`a store that hangs gives no all-clear, and its return shows, on ${name}`, async (t) => {
    const link = await pausable(t, stores[name]());
    const site = await startSite(t, link.url, '--defer=/later', `--journal=${scratch(t)}`);
    const { page, see, tile, tidy } = await open(t, site.url);
    await Promise.all([tile('In doubt', 0), see('main', 'No key is in doubt')]);
    link.pause();
    await Promise.all([see('#link', 'Store down'), see('#alarms', 'The store does not answer')]);
    const shown = await page.locator('main').innerText();
    assert.match(shown, /In doubt\s+\?\s+0 when counted \d+\ss ago/);
    assert.doesNotMatch(shown, /No key is in doubt/);
    await tidy('store-down');
    link.resume();
    await see('#link', 'Live');
    await times(3, (n) => site.post(`k-${n}`, 'hang up'));
    await tile('In doubt', 3);

    site.stop();
    await Promise.all([see('#link', 'No connection'), see('#alarms', 'Check your network'), see('.tile', /3 when counted/)]);
    assert.doesNotMatch(await page.locator('body').innerText(), /Failed to fetch/);
  });
}

test('an answer that waits for the store belongs to its own key, on Redis', async (t) => {
  const link = await pausable(t, stores.Redis());
  const site = await startSite(t, link.url, '--store-timeout=30s');
  await times(2, (n) => site.post(`k-${n}`, 'hang up'));
  const { page, dialog, button, see, confirm } = await open(t, site.url, doubts);
  await button('It did not: k-1').click();
  link.pause();
  await confirm('Let it run again');
  await see('dialog', 'can no longer be cancelled');
  for (let presses = 0; presses < 3; presses++) await page.keyboard.press('Escape');
  await see('dialog[open]', 'k-1');
  assert.equal(await dialog.getByRole('button').count(), 0);
  link.resume();
  await Promise.all([see('#toast', 'It can run again: k-1'), see('.pager', /^1 key/), button('It did not: k-2').waitFor()]);
});
