import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { describe, test } from 'node:test';
import axios from 'axios';
import axios11 from 'axios-1.1';
import axios12 from 'axios-1.2';
import { interceptAxios, newKey, patchGlobals, wrapFetch } from '../dist/esm/index.js';
import { listen, record } from './rig.js';

const quick = { firstDelay: 1 };
const status = (code) => (response) => response.writeHead(code).end();
const failsOnce = (response, n) => (n === 1 ? response.destroy() : response.end());
const cases = JSON.parse(readFileSync(new URL('../../oncehttp/testdata/retry-rule.json', import.meta.url)));

function form(item = 'tea') {
  const data = new FormData();
  data.append('item', item);
  data.append('photo', new Blob(['pixels']));
  return data;
}

function viaAxios(config) {
  return (options) => {
    const instance = axios.create({ ...config, proxy: false, transformResponse: [] });
    interceptAxios(instance, options);
    return async (url, { body, method = 'POST', ...rest } = {}) => {
      const answer = await instance({ url, method, data: body, ...rest }).catch((e) => e.response ?? Promise.reject(e));
      return { status: answer.status, body: answer.data };
    };
  };
}

const adapters = {
  fetch: (options) => {
    const send = wrapFetch(fetch, options);
    return async (url, init) => {
      const response = await send(url, { method: 'POST', duplex: 'half', ...init });
      return { status: response.status, body: await response.text() };
    };
  },
  axios: viaAxios({}),
  'axios on fetch, taking any status': viaAxios({ adapter: 'fetch', validateStatus: null }),
};

for (const [adapter, make] of Object.entries(adapters)) {
  describe(adapter, { concurrency: true }, () => {
    for (const c of cases) {
      test(`the rule: ${c.name} (${c.status})`, async (t) => {
        const server = await record(t, (response) => response.writeHead(c.status, c.headers).end(c.body));
        // A wait shows in that it is over a limit just below it. The shortest is also sat out.
        if (c.after) await make({ maxRetryAfter: c.after * 1000 - 1 })(server.url);
        if (c.after) assert.equal(server.seen.splice(0).length, 1);
        if (c.after > 1) return;
        const began = performance.now();
        const got = await make({ ...quick, maxAttempts: 2 })(server.url);
        assert.deepEqual([got, server.seen.length], [{ status: c.status, body: c.body ?? '' }, c.retry ? 2 : 1]);
        assert.ok(performance.now() - began >= (c.after ?? 0) * 990);
      });
    }

    for (const [kind, [body, spoil]] of Object.entries({
      text: [() => 'tea', () => {}],
      bytes: [() => new TextEncoder().encode('tea'), (bytes) => bytes.fill(0)],
      FormData: [form, (data) => data.set('item', 'gin')],
      URLSearchParams: [() => new URLSearchParams('item=tea'), (params) => params.set('item', 'gin')],
    })) {
      test(`a retry has the same key and the same ${kind}`, async (t) => {
        const sent = body();
        const server = await record(t, (response, n) => {
          spoil(sent);
          failsOnce(response, n);
        });
        assert.equal((await make(quick)(server.url, { body: sent })).status, 200);
        const [first, second] = server.seen;
        assert.match(first.key, /^\w{8}-\w{4}-4\w{3}-[89ab]\w{3}-\w{12}$/);
        assert.match(first.body, /tea/);
        assert.deepEqual([second.key, second.type, second.body], [first.key, first.type, first.body]);
        if (kind === 'FormData') assert.ok(first.body.includes(first.type.split('boundary=')[1]));
      });
    }

    test("the caller's key and other headers are kept", async (t) => {
      const server = await record(t, failsOnce);
      await make(quick)(server.url, { method: 'PUT', headers: { 'IDEMPOTENCY-key': 'own', 'X-Shop': '7' } });
      assert.deepEqual(
        server.seen.map((r) => `${r.key} ${r.headers['x-shop']}`),
        ['own 7', 'own 7'],
      );
    });

    test('attempts are bounded; a stream, a GET and an unlisted origin get one', async (t) => {
      const server = await record(t, status(503));
      const sends = async (options, init) => {
        await make({ ...quick, ...options })(server.url, init);
        return server.seen.splice(0).map((request) => request.key !== undefined);
      };
      assert.deepEqual(await sends({}), Array(6).fill(true));
      assert.deepEqual(await sends({}, { body: Readable.from([Buffer.from('tea')]) }), [true]);
      assert.deepEqual(await sends({}, { method: 'GET' }), [false]);
      assert.deepEqual(await sends({ origins: ['https://api.example.com'] }), [false]);
      assert.deepEqual(await sends({ methods: 'all', maxAttempts: 2, origins: [server.url] }, { method: 'GET' }), [true, true]);
    });

    test('a key that is none is replaced', async (t) => {
      const server = await record(t, status(201));
      for (const key of [undefined, null, false, '']) await make(quick)(server.url, { headers: { 'Idempotency-Key': key } });
      assert.deepEqual(
        server.seen.map((request) => request.key.length),
        [36, 36, 36, 36],
      );
    });

    test('a URL that is none is not tried again', async () => {
      await assert.rejects(make({ firstDelay: 1e9, maxDelay: 1e9 })('/orders'));
    });

    test('an abort ends the wait for a retry', async (t) => {
      const control = new AbortController();
      const server = await record(t, (response) => response.writeHead(503).end(() => setTimeout(() => control.abort(), 50)));
      const sending = make({ firstDelay: 1e9, maxDelay: 1e9 })(server.url, { signal: control.signal });
      await assert.rejects(sending, { name: /AbortError|CanceledError/ });
      assert.equal(server.seen.length, 1);
    });

    test('an identical request reuses its key until there is a definite answer', async (t) => {
      let answer = (response) => response.destroy();
      const server = await record(t, (response) => answer(response));
      const send = make({ maxAttempts: 1, reuseKeys: true });
      const click = (item, headers) =>
        send(server.url, { body: form(item), headers: { traceparent: newKey(), ...headers } }).catch(() => {});
      await click('tea');
      answer = (response) => response.writeHead(500, { 'Stripe-Should-Retry': 'false' }).end();
      await click('tea');
      answer = status(401);
      await click('tea');
      answer = (response) => response.writeHead(202, { 'Onceward-Deferred': 'true' }).end();
      await click('tea');
      answer = (response) => response.writeHead(504, { 'Idempotent-Replayed': 'true' }).end();
      await click('tea');
      answer = (response) =>
        response.writeHead(422, { 'Content-Type': 'application/problem+json' }).end('{"type":"urn:onceward:key-reused"}');
      await click('tea');
      answer = (response) => response.writeHead(201, { 'Content-Type': 'application/json' }).write('{', () => response.destroy());
      await click('tea');
      answer = status(201);
      await Promise.all([click('tea'), click('tea')]);
      assert.equal(server.keys(), 1);
      await click('tea');
      assert.equal(server.keys(), 2);
      await Promise.all([click('tea'), click('gin'), click('tea', { Authorization: 'Bearer other' })]);
      assert.equal(server.keys(), 5);
    });
  });
}

test('a thousand keys at once are all different', () => {
  assert.equal(new Set(Array.from({ length: 1000 }, newKey)).size, 1000);
});

test('a Request keeps its key, headers and body', async (t) => {
  const server = await record(t, failsOnce);
  const headers = new Headers({ 'idempotency-KEY': 'own', 'X-Shop': '7' });
  await wrapFetch(fetch, quick)(new Request(server.url, { method: 'POST', headers, body: 'tea' }));
  assert.deepEqual(
    server.seen.map((r) => `${r.key} ${r.headers['x-shop']} ${r.body}`),
    ['own 7 tea', 'own 7 tea'],
  );
});

test('two identical Requests share a key', async (t) => {
  const server = await record(t, status(201));
  const send = wrapFetch(fetch, { reuseKeys: true });
  await Promise.all(['tea', 'tea', 'gin'].map((item) => send(new Request(server.url, { method: 'POST', body: form(item) }))));
  assert.equal(server.keys(), 2);
});

test("the key survives an axios app's own retry, and its interceptors run once", async (t) => {
  const server = await record(t, (response, n) => response.writeHead([503, 401, 200][n - 1]).end('{"ok":true}'));
  const instance = axios.create({ baseURL: server.url, proxy: false });
  interceptAxios(instance, quick);
  let failures = 0;
  instance.interceptors.response.use(null, (error) => {
    failures++;
    return instance.request(error.config);
  });
  assert.deepEqual((await instance.post('/', { item: 'tea' })).data, { ok: true });
  assert.deepEqual([server.seen.length, server.keys(), failures, server.seen[2].body], [3, 1, 1, '{"item":"tea"}']);
});

test('layers add one key and one set of retries, and can be undone', async (t) => {
  const server = await record(t, status(503));
  const original = fetch;
  const instance = axios.create({ adapter: 'fetch', validateStatus: null });
  const undo = [
    patchGlobals({ ...quick, maxAttempts: 3, origins: 'all' }),
    interceptAxios(instance, { ...quick, maxAttempts: 2 }),
  ];
  const kept = fetch;
  const awaiting = async (...args) => (await kept)(...args);
  for (const send of [
    () => wrapFetch(awaiting, { ...quick, maxAttempts: 2 })(server.url, { method: 'POST' }),
    () => instance.post(server.url),
  ]) {
    await send();
    assert.deepEqual([server.keys(), server.seen.splice(0).length], [1, 2]);
  }
  for (const step of undo) step();
  await Promise.all([kept(server.url, { method: 'POST' }), instance.post(server.url)]);
  assert.deepEqual([fetch, server.seen.map((request) => request.key)], [original, [undefined, undefined]]);
});

test('a wrong option is named', () => {
  for (const [options, message] of [
    [{ retries: 3 }, /no option "retries"/],
    [{ maxAttempts: 0 }, /maxAttempts/],
    [{ origins: ['api.example.com'] }, /not an origin/],
    [{ reuseKeys: 'false' }, /true or false/],
    [{ methods: 'PUT' }, /methods must be a list/],
    [{ maxDelay: Number.NaN }, /maxDelay/],
  ]) {
    assert.throws(() => wrapFetch(fetch, options), message);
  }
});

test('a URL object counts as it was at the call', async (t) => {
  const urls = [];
  const url = new URL((await listen(t, (request, response) => response.end(`${urls.push(request.url)}`))).url);
  const send = wrapFetch(fetch);
  await Promise.all(['/a', '/b'].map((pathname) => send(Object.assign(url, { pathname }), { method: 'POST' })));
  assert.deepEqual(urls.sort(), ['/a', '/b']);
});

test('axios does not retry a whole answer that it rejects itself', async (t) => {
  const server = await record(t, (response) => response.end('long enough'));
  const instance = axios.create({ proxy: false });
  interceptAxios(instance, quick);
  for (const config of [{ validateStatus: () => false }, { maxContentLength: 1 }])
    await assert.rejects(instance.post(server.url, '', config));
  assert.equal(server.seen.length, 2);
});

test('an axios that would lose the key is refused', () => {
  for (const instance of [axios11, axios11.create()]) {
    assert.throws(() => interceptAxios(instance), { name: 'TypeError', message: /needs axios 1\.2 or later/ });
    assert.deepEqual(instance.interceptors.request.handlers, []);
  }
});

test('the oldest axios that is taken retries with one key', async (t) => {
  const server = await record(t, failsOnce);
  const instance = axios12.create({ proxy: false });
  interceptAxios(instance, quick);
  await instance.post(server.url, { item: 'tea' });
  const [first, second] = server.seen;
  assert.deepEqual([first.key.length, second.key, second.body], [36, first.key, '{"item":"tea"}']);
});

for (const [what, change] of Object.entries({
  'replaces the adapter': () => ({ adapter: 'http' }),
  'wraps the adapter': ({ adapter }) => ({ adapter: (config) => axios.getAdapter(adapter)(config) }),
  'replaces the transforms': () => ({ transformRequest: (data) => data }),
})) {
  test(`an interceptor that ${what} leaves one key and one set of retries, in either order`, async (t) => {
    for (const order of [
      ['theirs', 'ours'],
      ['ours', 'theirs'],
    ]) {
      const server = await record(t, status(503));
      const instance = axios.create({ proxy: false, validateStatus: null });
      const add = {
        ours: () => interceptAxios(instance, { ...quick, maxAttempts: 2 }),
        theirs: () => instance.interceptors.request.use((config) => ({ ...config, ...change(config) })),
      };
      for (const name of order) add[name]();
      await instance.post(server.url, 'tea');
      assert.deepEqual([server.seen.length, server.keys(), server.seen[0].key?.length], [2, 1, 36]);
    }
  });
}
