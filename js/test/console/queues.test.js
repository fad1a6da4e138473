import assert from 'node:assert/strict';
import { test } from 'node:test';
import { scratch } from '../rig.js';
import { markup, open } from './operator.js';
import { run, startSite, stores, times } from './site.js';

test('153 failed deliveries are filtered, retried and discarded together, on SQLite', async (t) => {
  const site = await startSite(t, stores.SQLite(t), '--defer=/');
  await times(153, (n) => site.defer(`k-${n}`, n <= 3 ? '403' : '401'));
  const { page, button, see, tile, follow, filter, confirm, tidy } = await open(t, site.url);
  await tile('Failed deliveries', 153);
  await tidy('overview');
  await follow('See them all');
  await filter('Status', '403');
  await see('.pager', /^3 events/);
  await page.getByLabel('Select this page').check();
  await button('Discard').click();
  await confirm('Discard for good', { 'to confirm': '3' });
  await see('dialog', '3 done.');
  await confirm('Close');
  await filter('Status', '');
  await button('Select all that match').click();
  await button('Retry').click();
  await confirm('Send again', { 'to confirm': '150' });
  await see('dialog', '150 done.');
  await confirm('Close');
  await follow('Overview');
  await tile('Failed deliveries', 0);
  await page.goto(`${site.url}#/keys?q=k-153&state=done`);
  await see('tbody', 'status 201');
  assert.deepEqual(['k-1', 'k-153'].map(site.runs), [1, 2]);
});

for (const name of ['Redis', 'PostgreSQL']) {
  test(`a delivery shows whose it is and how it fares, and a verdict finishes it, on ${name}`, async (t) => {
    const journal = name === 'Redis' ? [`--journal=${scratch(t)}`] : [];
    const site = await startSite(t, stores[name](), '--defer=/', '--scope=header:X-Account', ...journal);
    const from = (account) => ({ 'X-Account': account });
    await site.defer(markup, '401', '/pay', from('a'));
    await site.defer(markup, '401', '/refund', from('b'));
    await site.defer('lost', 'hang up', '/pay', from('a'));
    await site.defer('slowed', '429', '/payout', from('a'));
    const { page, dialog, rows, button, see, follow, search, confirm, tidy } = await open(t, site.url);
    const bodies = [];
    page.on('response', (response) => response.url().includes('/api/') && bodies.push(response.text().catch(() => '')));
    await follow('Queues');
    await see('tbody tr', /slowed.*POST \/payout.*pending.*429.*\d+ attempts?; next try.*\d+\ss$/);
    await see('tbody tr', /lost.*Its key is in doubt/);
    await tidy('queue');

    const refund = rows.filter({ hasText: '/refund' });
    const caller = await refund.getByRole('link', { name: /^caller/ }).textContent();
    await refund.getByRole('button', { name: 'Discard' }).click();
    assert.equal(await dialog.locator('li').textContent(), `${markup}POST /refund · ${caller}`);
    await confirm('Cancel');
    await follow(caller);
    await see('.pager', /^1 event/);

    await follow('Queues');
    await follow('lost');
    await button('It happened: lost').click();
    await confirm('Store this answer', { Status: '502', Body: '{}' });
    await see('dialog .warning', 'Every retry will get it');
    await dialog.getByLabel('Store it all the same').check();
    await confirm('Store this answer');
    await see('.facts', 'status 502');
    await page.getByRole('region', { name: 'In the queue' }).waitFor({ state: 'detached' });
    assert.equal(site.runs('lost a'), 1);

    site.stopUpstream();
    await site.defer('waiting', '201', '/pay', from('a'));
    await search('waiting');
    await Promise.all([see('#alarms', 'The upstream is down'), see('tbody', /waiting.*pending/)]);
    assert.doesNotMatch((await Promise.all(bodies)).join(), /secret/);
  });
}

test("a service's own console shows its flows and outboxes, and lets a viewer only look, on PostgreSQL", async (t) => {
  const url = process.env.CONSOLE_SERVICE;
  const viewer = await open(t, url, { user: 'viewer' });
  await Promise.all([
    viewer.tile('Parked flows', 3),
    viewer.see('tbody', `no mailbox ${markup}`),
    viewer.see('tbody', 'order-2'),
  ]);
  assert.equal(await viewer.page.locator('main button').count(), 0);
  await viewer.follow('Flows');
  await viewer.see('.pager', '3 runs');
  assert.equal(await viewer.page.locator('main :is(.buttons, [type=checkbox])').count(), 0);
  await viewer.page.close();

  const { page, button, see, follow, search, confirm, tidy } = await open(t, url, { user: 'operator' });
  await follow('Flows');
  await page.getByLabel('Select order-2').check();
  await tidy('flows');
  await button('Discard').click();
  await confirm('Discard for good');
  await see('.pager', '2 runs');
  const key = `order/3?${markup}`;
  await follow(key);
  await see('.steps', /^reservedone.*chargein doubt.*The run stopped here\.$/);
  await see('.steps li', / 2\d{3}, \d\d:\d\d/);
  await tidy('run');
  await button(`It happened: ${key}`).click();
  await confirm('Record it', { Result: '"ch_1"' });
  await see('.steps', /reservedone.*chargedone.*shipdone/);
  await follow('Audit');
  await see('tbody', /operator.*order\/3.*resolve.*operator.*order-2.*discard/);
  await tidy('audit');

  const { urls } = await run(t, 'console', '--listen=127.0.0.1:0', `--store=${process.env.CONSOLE_POSTGRES}`);
  const standalone = await open(t, urls[0], { token: null });
  await standalone.tile('Parked flows', 1);
  await standalone.page.close();

  await follow('Flows');
  await follow('order-1');
  await see('.facts', /step "charge" is in doubt: the (provider timed out|work could not tell)/);
  await button('Retry: order-1').click();
  await confirm('Try again');
  await see('dialog', '"charge" is still in doubt');
  await confirm('Close');
  await button('Abort: order-1').click();
  await confirm('Abort and undo');
  await see('dialog', '"charge" is still in doubt');
  await confirm('Close');
  await see('.facts', 'Aborted with');
  await button('It did not: order-1').click();
  await confirm('Let it run again');
  await see('.facts .pill', 'undone');

  await search('call-1');
  await page.getByLabel('Select this page').check();
  await button('It happened').click();
  await see('dialog', /One result cannot suit each of (invoice, refund|refund, invoice)/);
});

test("the inbox's webhooks are listed with their attempts, on SQLite", async (t) => {
  const site = await startSite(t, stores.SQLite(t), '--webhook=/hooks=header:Idempotency-Key', '--inbox');
  assert.equal((await site.post(markup, '429', '/hooks')).status, 200);
  const { see, follow, tidy } = await open(t, site.url);
  await follow('Queues');
  await see('main', 'Webhooks');
  await see('tbody tr', /<img.*POST \/hooks.*pending.*429.*\d+ attempts?/);
  await tidy('inbox');
});
