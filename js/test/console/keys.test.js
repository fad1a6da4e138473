import assert from 'node:assert/strict';
import { test } from 'node:test';
import { markup, open } from './operator.js';
import { startSite, stores, times, tokens } from './site.js';

test('a search puts the exact key first, follows changes, and outlasts a reload, on Redis', async (t) => {
  const site = await startSite(t, stores.Redis());
  await times(1500, (n) => site.post(`order-${n}`, '201'));
  const { page, rows, see, search, tidy } = await open(t, site.url);
  for (const text of ['order-1', '"order-7"']) {
    await search(text);
    assert.equal(await rows.first().locator('code').textContent(), text.replaceAll('"', ''));
  }

  await search('later');
  await see('main', 'No record matches');
  await site.post('later', '201');
  await see('tbody', /later.*done/);
  await page.reload();
  await see('tbody', /later.*done/);
  assert.equal(await page.getByLabel('Find a key').inputValue(), 'later');

  await page.route(/q=slow/, () => {});
  await search('slow');
  await see('main', 'Loading');
  assert.equal(await rows.count(), 0);

  const long = 'x'.repeat(250);
  await site.post(long, 'hang up', `/${long}`);
  await search(long);
  await see('tbody', long);
  await tidy('long-search');
});

test("a key's page says what a retry will get, and when it ran and expires, on SQLite", async (t) => {
  const site = await startSite(t, stores.SQLite(t));
  await Promise.all([site.post('large', 'large'), site.post('small', '201'), site.post('released', 'hang up')]);
  const { page, button, see, search, follow, confirm } = await open(t, site.url);
  const fact = (name, text) => see(`dt:text-is("${name}") + dd`, text);
  const visit = async (key) => {
    await search(key);
    await follow(key);
    await fact('Key', key);
  };
  await visit('large');
  await fact('A retry', /too large|not kept/);
  await fact('Started', /\d\d:\d\d:\d\d/);
  await fact('Expires', /\d\d:\d\d:\d\d.*in 2\d\sh/);

  await visit('released');
  await button('It did not: released').click();
  await confirm('Let it run again');
  await Promise.all([fact('State', 'absent'), fact('A retry', /run/), see('tbody', 'did not happen')]);

  await visit('small');
  await button('Redact: small').click();
  await confirm('Erase for good');
  await fact('State', 'redacted');
  await site.post('small', '201');
  assert.equal(site.runs('small'), 1);
  await button('Forget: small').click();
  await confirm('Forget for good');
  await fact('State', 'absent');
  await site.post('small', '201');
  assert.equal(site.runs('small'), 2);

  await page.goto(`${site.url}#/keys?status=201&q=l`);
  await see('.pager', /^1 key/);
});

test('a verdict warns first, takes headers and can be corrected, by keyboard alone, on PostgreSQL', async (t) => {
  const site = await startSite(t, stores.PostgreSQL());
  await Promise.all([markup, 'b-1', 'b-2'].map((key) => site.post(key, 'hang up')));
  const { page, dialog, see, tabTo, tidy } = await open(t, site.url, { token: null });
  const { keyboard } = page;
  const press = async (name, key = 'Enter') => {
    await tabTo(name);
    await keyboard.press(key);
  };
  const write = async (name, text) => {
    await press(name, 'ControlOrMeta+A');
    await keyboard.type(text);
  };
  await see('#link', 'Signed out');
  await keyboard.type('wrong\n');
  await see('#login-error', 'not a token');
  await tidy('sign-in');
  await keyboard.type(`${tokens.first}\n`);
  await see('tbody', markup);
  await keyboard.type('/<img\n');
  await see('.pager', /^1 key/);
  await press(markup);
  await see('.facts', 'in doubt');

  await press(`It happened: ${markup}`);
  await keyboard.press('Enter');
  await keyboard.press('Escape');
  await dialog.waitFor({ state: 'detached' });
  await page.waitForResponse(/keys\//); // a refresh must not take the focus away
  await keyboard.press('Enter');
  await write('Status', '200\n');
  await see('dialog .warning', /empty/);
  await keyboard.press('Enter');
  await write('Body', '{"id":7,}');
  await press('Store this answer');
  await see('dialog .warning', /JSON/);
  await tidy('verdict');
  await press('Store it all the same', 'Space');
  await press('Store this answer');
  await see('#toast', `Recorded as done: ${markup}`);
  assert.equal((await site.post(markup, 'hang up')).body, '{"id":7,}');

  await see('.facts', 'by a verdict');
  await press(`Correct the answer: ${markup}`);
  await write('Status', '201');
  await write('Headers, one on each line', 'Location: /payments/7');
  await write('Body', '{"id":7}');
  await write('Reason, for the audit trail', `${markup}\n`);
  await see('tbody tr', /first.*correct: happened, status 201, written by hand.*<img/);
  await tidy('key');
  const { status, headers, body } = await site.post(markup, 'hang up');
  assert.deepEqual([status, headers.get('Location'), body, site.runs(markup)], [201, '/payments/7', '{"id":7}', 1]);

  await keyboard.type('/b-\n');
  await see('.pager', '2 keys');
  await press('Select this page', 'Space');
  await press('It did not');
  await write('Type 2 to confirm', '2\n');
  await see('dialog', '2 done.');
});

for (const name of Object.keys(stores)) {
  test(`of two operators, the later one changes nothing and is told, on ${name}`, async (t) => {
    const site = await startSite(t, stores[name](t));
    await site.post('pay-1', 'hang up');
    const [first, second] = await Promise.all([open(t, site.url), open(t, site.url, { token: tokens.second })]);
    await Promise.all([first.button('It happened: pay-1').click(), second.button('It did not: pay-1').click()]);
    await first.confirm('Store this answer', { Status: '201', Body: '{}', Reason: 'in the ledger' });
    await Promise.all([first.see('#toast', 'pay-1'), second.see('main', 'No key is in doubt')]);
    await second.confirm('Let it run again');
    await second.see('dialog', '1 changed.');
    assert.deepEqual([(await site.post('pay-1', 'hang up')).body, site.runs('pay-1')], ['{}', 1]);
    await first.follow('Audit');
    await first.filter('Who', 'first');
    await first.see('tbody tr', /first.*console.*pay-1.*resolve: happened.*in the ledger.*done/);
  });
}

test("an RPC's key is found by its method, and takes a reply or an error", async (t) => {
  const { page, dialog, button, see, filter, follow, confirm, tidy } = await open(t, process.env.CONSOLE_RPC, {
    hash: '#/keys',
    token: null,
  });
  await see('.pager', '3 keys');
  await page.getByLabel('Select this page').check();
  await button('It happened').click();
  await see('dialog', 'One result cannot suit each');
  await button('Close').click();

  await filter('Method', '/shop.v1.Orders/Create');
  await see('.pager', '2 keys');
  await see('tbody tr', /order-1\/shop\.v1\.Orders\/Createin doubt/);
  await tidy('rpc-keys');
  await follow('order-1');
  await button('It happened: order-1').click();
  await confirm('Store this answer', { 'Reply, as protobuf JSON': '{"id":"7"}' });
  await see('dialog .warning', /schema/);
  await tidy('rpc-verdict');
  await dialog.getByLabel('Store it all the same').check();
  await confirm('Store this answer');
  await Promise.all([see('.facts', 'OK; by a verdict'), see('.facts', 'written by hand')]);

  await button('Correct the answer: order-1').click();
  await dialog.getByLabel('Code').selectOption('NOT_FOUND');
  await confirm('Store this answer', { Message: 'no such product' });
  await Promise.all([see('.facts', 'with code NOT_FOUND'), see('tbody tr', 'correct: happened, NOT_FOUND')]);
});
