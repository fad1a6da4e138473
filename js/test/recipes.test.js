// The recipes of docs/clients.md, as printed, through the real proxy and a link that loses responses.
import assert from 'node:assert/strict';
import { execFile, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { buildGo, lossyLink, record, root, scratch, startProxy } from './rig.js';

const page = readFileSync(join(root, '..', 'docs', 'clients.md'), 'utf8');

/** Returns the first block of code under a heading. */
const recipe = (heading) => page.split(`\n### ${heading}\n`)[1].match(/^```\w+\n(.*?)^```$/ms)[1];

async function run(program, args, { cwd = root, ...variables } = {}) {
  return (await promisify(execFile)(program, args, { cwd, env: { PATH: process.env.PATH, ...variables } })).stdout;
}

/** In this package's folder, Node resolves "onceward" to the package itself. */
const node = (source) => run(process.execPath, ['--input-type=module', '--eval', source]);

/** Debian installs its Python packages for this interpreter only. */
const python = '/usr/bin/python3';

const kyOrder = (url) => `${recipe('ky')} console.log(await api.post('${url}/orders', { json: { item: 'tea' } }).text());`;

/** Each places one order for tea, and returns the response's body. */
const recipes = {
  ky: (url) => node(kyOrder(url)),
  'ky above our fetch': (url) => node(`(await import('onceward')).patchGlobals({ origins: 'all' }); ${kyOrder(url)}`),
  'axios-retry': (url) =>
    node(`${recipe('axios-retry')} console.log(JSON.stringify((await api.post('${url}/orders', { item: 'tea' })).data));`),
  async curl(url, t) {
    const cwd = scratch(t);
    await run('sh', ['-c', recipe('curl')], { cwd, API: url, ORDER_ID: 'order-1' });
    return readFileSync(join(cwd, 'response.json'), 'utf8');
  },
  urllib3: (url) => run(python, ['-c', `${recipe('urllib3')}\nprint(post("${url}/orders", {"item": "tea"}).data.decode())`]),
};

const noUrllib3 = process.env.CI !== 'true' && spawnSync(python, ['-c', 'import urllib3']).status !== 0;

test('a recipe makes one order although responses are lost', { concurrency: true }, async (t) => {
  const program = buildGo(t, './cmd/onceward');
  const cases = Object.entries(recipes).map(([name, order]) =>
    t.test(name, { skip: name === 'urllib3' && noUrllib3 && 'install the package python3-urllib3' }, async (t) => {
      const shop = await record(t, (response, id) => response.writeHead(201).end(JSON.stringify({ id })));
      const link = await lossyLink(t, await startProxy(t, program, shop.url), 2);
      assert.deepEqual(JSON.parse(await order(link.url, t)), { id: 1 });
      const orders = shop.seen.map((request) => JSON.parse(request.body));
      const sendsByKey = [...link.sent.values()].map((sends) => sends.length);
      assert.deepEqual([orders, sendsByKey], [[{ item: 'tea' }], [3]]);
    }),
  );
  await Promise.all(cases);
});

test('the recipe for ky gives each order its own key', async (t) => {
  const shop = await record(t, (response) => response.end());
  await node(`${recipe('ky')} await api.post('${shop.url}'); await api.post('${shop.url}');`);
  assert.equal(shop.keys(), 2);
});

test('the recipe for curl sends nothing without a key', async (t) => {
  const shop = await record(t, (response) => response.end());
  await assert.rejects(run('sh', ['-c', recipe('curl')], { cwd: scratch(t), API: shop.url }), /ORDER_ID/);
  assert.deepEqual(shop.seen, []);
});
