// What real clients make of each answer that is ours and not the application's.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import axios from 'axios';
import Stripe from 'stripe';
import { interceptAxios, wrapFetch } from '../dist/esm/index.js';
import { buildGo, listen, lossyLink, record, root, scratch, startProxy, startServer } from './rig.js';

const repository = join(root, '..');
const nameOf = (problem) => problem.type.replace('urn:onceward:', '');

/** Finds the names that the Go source gives to `problem.New`, in any package. */
function namesInSource() {
  const names = ['cmd', 'contrib', 'internal', 'oncehttp']
    .flatMap((dir) => readdirSync(join(repository, dir), { recursive: true }).map((file) => join(repository, dir, file)))
    .filter((path) => path.endsWith('.go') && !path.endsWith('_test.go'))
    .flatMap((path) => {
      const source = readFileSync(path, 'utf8');
      const calls = /^package problem$/m.test(source) ? /(?<!\.|func )\bNew\(\s*([^,]+)/g : /\bproblem\.New\(\s*([^,]+)/g;
      return [...source.matchAll(calls)].map(([, name]) => name.replaceAll('"', ''));
    });
  return new Set(names);
}

function charge(url, options, amount = 500) {
  const { hostname, port } = new URL(url);
  const stripe = new Stripe('not-a-key', { host: hostname, port, protocol: 'http', maxNetworkRetries: 1, telemetry: false });
  return stripe.charges.create({ amount, currency: 'eur' }, options);
}

const failure = (promise) =>
  promise.then(
    (value) => assert.fail(`it was taken for a success: ${JSON.stringify(value)}`),
    (error) => error,
  );

const twice = { maxAttempts: 2, firstDelay: 1 };

/** Each posts, and returns the status, name and text of the failure that its user sees. */
const clients = {
  async 'stripe-node'(url, headers) {
    const error = await failure(charge(url, { headers }));
    assert.ok(error instanceof Stripe.errors.StripeError);
    assert.match(error.rawType, /^(api|idempotency|invalid_request)_error$/);
    return [error.statusCode, error.code, error.message];
  },
  async fetch(url, headers) {
    const response = await wrapFetch(fetch, twice)(url, { method: 'POST', headers });
    assert.equal(response.ok, false);
    const problem = await response.json();
    return [response.status, nameOf(problem), problem.detail];
  },
  async axios(url, headers) {
    const instance = axios.create({ proxy: false });
    interceptAxios(instance, twice);
    const { status, data } = (await failure(instance.post(url, {}, { headers }))).response;
    return [status, nameOf(data), data.detail];
  },
  async curl(url, headers) {
    const flags = ['--silent', '--fail-with-body', '--noproxy', '*', '--json', '{}', '--write-out', '%{stderr}%{http_code}'];
    const sent = ['--header', `Problem: ${headers.Problem}`, '--header', 'Idempotency-Key: k'];
    const { code, stdout, stderr } = await failure(promisify(execFile)('curl', [...flags, ...sent, url]));
    assert.equal(code, 22);
    const problem = JSON.parse(stdout);
    return [Number(stderr), nameOf(problem), problem.detail];
  },
};

test('every problem', { concurrency: true }, async (t) => {
  const server = await startServer(t, buildGo(t, './internal/problem/testdata/serve'), []);
  const problems = await (await fetch(server)).json();

  await t.test('is tried here', () => {
    assert.deepEqual(new Set(problems.map(nameOf)), namesInSource(), 'list each problem in internal/problem/testdata/serve');
  });

  await t.test('is in the docs', () => {
    const page = readFileSync(join(repository, 'docs', 'http.md'), 'utf8');
    const hasRow = (problem) => new RegExp(`^\\| \`${nameOf(problem)}\` \\|[^|]*${problem.status}`, 'm').test(page);
    assert.deepEqual(problems.filter((problem) => !hasRow(problem)).map(nameOf), []);
  });

  const cases = problems.flatMap((problem, index) =>
    Object.entries(clients).map(([client, post]) =>
      t.test(`${client} fails for ${nameOf(problem)} (${problem.status}, retryable: ${problem.retryable})`, async (t) => {
        const link = await lossyLink(t, server, 0);
        assert.deepEqual(await post(link.url, { Problem: `${index}` }), [problem.status, nameOf(problem), problem.detail]);
        const sendsByKey = [...link.sent.values()].map((sends) => sends.length);
        assert.deepEqual(sendsByKey, [problem.retryable && client !== 'curl' ? 2 : 1]);
      }),
    ),
  );
  await Promise.all(cases);
});

test("Stripe's client, behind the proxy", { concurrency: true }, async (t) => {
  const program = buildGo(t, './cmd/onceward');
  const charged = (response) => response.writeHead(200, { 'Content-Type': 'application/json' }).end('{"id":"ch_1"}');
  const key = { idempotencyKey: 'order-1' };
  const deferring = (t) => [`--journal=${join(scratch(t), 'journal')}`, '--defer=/v1'];

  await Promise.all([
    t.test('throws while the API is down', async (t) => {
      const api = await listen(t, () => {});
      const proxy = await startProxy(t, program, api.url);
      api.stop();
      await assert.rejects(charge(proxy), { code: 'upstream-unreachable' });
    }),

    t.test('throws for a reused key, and is warned off a new one', async (t) => {
      const proxy = await startProxy(t, program, (await record(t, charged)).url);
      await charge(proxy, key);
      await assert.rejects(charge(proxy, key, 600), {
        code: 'key-reused',
        message: /may have run.*a new key could run it twice/,
      });
    }),

    t.test('throws for a key in doubt', async (t) => {
      const api = await record(t, (response) => response.destroy());
      const proxy = await startProxy(t, program, api.url);
      for (const statusCode of [502, 500]) await assert.rejects(charge(proxy, key), { code: 'outcome-unknown', statusCode });
      assert.equal(api.seen.length, 1);
    }),

    t.test('asks again for a deferred charge, and throws until it is made', async (t) => {
      let release;
      const released = new Promise((resolve) => {
        release = resolve;
      });
      const api = await record(t, (response) => released.then(() => charged(response)));
      const link = await lossyLink(t, await startProxy(t, program, api.url, ...deferring(t)), 0);
      const later = { ...key, headers: { Prefer: 'respond-async' } };
      await assert.rejects(charge(link.url, later), { code: 'deferred', statusCode: 202 });
      assert.equal(link.sent.get('order-1').length, 2);
      release();
      assert.equal((await charge(link.url, { ...later, maxNetworkRetries: 8 })).id, 'ch_1');
      assert.equal(api.seen.length, 1);
    }),
  ]);
});
