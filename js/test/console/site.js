// The real proxy, on a real store. test/console starts the stores and runs these cases.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import net from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { listen, scratch } from '../rig.js';

const { CONSOLE_PROGRAM: program, CONSOLE_POSTGRES: postgres, CONSOLE_REDIS: redis } = process.env;
assert.ok(program, 'run these cases with "go test ./console" in the folder test');

export const tokens = { first: 'the-first-operators-token', second: 'the-second-operators-token' };

const unique = () => `t${randomBytes(6).toString('hex')}`;

/** Each returns the URL of an empty store. */
export const stores = {
  SQLite: (t) => `sqlite:${join(scratch(t), 'keys.db')}`,
  PostgreSQL: () => `${postgres}&table=${unique()}`,
  Redis: () => `${redis}?prefix=${unique()}:`,
};

/** Puts a link before a store. While that is paused it holds every byte, as a stopped server does. */
export async function pausable(t, store) {
  const url = new URL(store);
  const target = { host: url.hostname, port: url.port };
  let held = null;
  const pass = (from, to) => {
    const inTurn = (step) => (held ? held.push(step) : step());
    from.on('data', (bytes) => inTurn(() => to.write(bytes)));
    from.on('close', () => inTurn(() => to.end()));
    from.on('error', () => {}); // a close follows
  };
  const server = net.createServer({ noDelay: true }, (near) => {
    const far = net.connect({ ...target, noDelay: true });
    pass(near, far);
    pass(far, near);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url.port = server.address().port;
  const resume = () => {
    for (const step of held ?? []) step();
    held = null;
  };
  t.after(() => {
    resume();
    server.close();
  });
  return { url: String(url), pause: () => (held ??= []), resume };
}

/** Runs the program until the test ends, and returns the URLs that it prints. */
export async function run(t, ...args) {
  const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'] });
  const stop = () => child.kill('SIGKILL');
  t.after(stop);
  const log = text(child.stderr);
  const printed = await Promise.race([once(child.stdout, 'data'), log.then(assert.fail)]);
  return { urls: String(printed).match(/http:\S+/g), stop };
}

/**
 * Starts a proxy with its console. The upstream answers a key's first request as its body says ("hang up", "large" or a
 * status), and later ones with 201, unless the body is 429.
 */
export async function startSite(t, store, ...flags) {
  const arrivals = new Map();
  const runs = (key) => arrivals.get(key) ?? 0;
  const upstream = await listen(t, async (request, response) => {
    const key = request.headers['idempotency-key'];
    const body = await text(request).catch(() => '');
    const id = request.headers['x-account'] ? `${key} ${request.headers['x-account']}` : key;
    arrivals.set(id, runs(id) + 1);
    if (runs(id) > 1 && body !== '429') response.writeHead(201).end();
    else if (body === 'hang up') response.destroy();
    else if (body === 'large') response.writeHead(201).end(Buffer.alloc(9 << 20));
    else response.writeHead(Number(body) || 201).end();
  });
  const tokenFile = join(scratch(t), 'tokens');
  const lines = Object.entries(tokens).map(([name, secret]) => `${name} read-write ${secret}\n`);
  writeFileSync(tokenFile, lines.join(''), { mode: 0o600 });
  const addresses = ['--listen=127.0.0.1:0', '--admin=127.0.0.1:0', `--upstream=${upstream.url}`];
  const { urls, stop } = await run(t, 'proxy', ...addresses, `--store=${store}`, `--admin-token-file=${tokenFile}`, ...flags);

  const post = async (key, body, path = '/pay', headers = {}) => {
    const response = await fetch(`${urls[0]}${path}?card=secret`, {
      method: 'POST',
      body,
      headers: { 'Idempotency-Key': key, Authorization: 'secret', ...headers },
    });
    return { status: response.status, headers: response.headers, body: await response.text() };
  };
  const defer = (key, body, path, headers) => post(key, body, path, { Prefer: 'respond-async', ...headers });
  return { url: urls[1], post, defer, runs, stop, stopUpstream: upstream.stop };
}

/** Calls a function with each number from 1 to n, eight at a time. */
export async function times(n, call) {
  let next = 1;
  const work = async () => {
    while (next <= n) await call(next++);
  };
  await Promise.all(Array.from({ length: 8 }, work));
}
