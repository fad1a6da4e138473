import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import http from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));

export function scratch(t) {
  const dir = mkdtempSync(join(tmpdir(), 'onceward-js-'));
  t.after(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** Serves a handler on loopback for as long as the test lasts. */
export async function listen(t, handler) {
  const server = http.createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const stop = () => server.close().closeAllConnections();
  t.after(stop);
  return { url: `http://127.0.0.1:${server.address().port}`, stop };
}

/** Notes each request, and answers with `answer(response, n)`, where n counts from 1. */
export async function record(t, answer) {
  const seen = [];
  const { url } = await listen(t, async (request, response) => {
    const { headers } = request;
    const body = (await buffer(request).catch(() => '')).toString();
    answer(response, seen.push({ key: headers['idempotency-key'], type: headers['content-type'], body, headers }));
  });
  return { url, seen, keys: () => new Set(seen.map((request) => request.key)).size };
}

export function buildGo(t, pkg) {
  const program = join(scratch(t), 'program.exe');
  execFileSync('go', ['build', '-o', program, pkg], { cwd: join(root, '..'), stdio: 'inherit' });
  return program;
}

export function startProxy(t, program, upstream, ...flags) {
  const args = ['proxy', '--listen=127.0.0.1:0', '--store=memory:', '--log-level=error', `--upstream=${upstream}`, ...flags];
  return startServer(t, program, args);
}

/** Runs a program for as long as the test lasts, and returns the URL that it prints. */
export async function startServer(t, program, args) {
  const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  t.after(() => child.kill('SIGKILL'));
  const [printed] = await Promise.race([once(child.stdout, 'data'), once(child, 'exit')]);
  return String(printed).match(/http:\S+/)[0];
}

/**
 * Starts a link that delivers every request, and loses the first responses to each key. Browsers and Go resend on a
 * reused connection by themselves, so it keeps none.
 */
export async function lossyLink(t, target, losses) {
  const sent = new Map();
  const pass = async (request, response) => {
    const { method, headers } = request;
    const body = await buffer(request);
    const key = headers['idempotency-key'];
    if (key) sent.set(key, [...(sent.get(key) ?? []), `${headers['content-type']} ${body}`]);
    const [answer] = await once(http.request(target + request.url, { method, headers }).end(body), 'response');
    const content = await buffer(answer);
    if (key && sent.get(key).length <= losses) response.destroy();
    else response.writeHead(answer.statusCode, { ...answer.headers, connection: 'close' }).end(content);
  };
  // A client can give up, and the proxy can be gone when its test is over.
  const { url } = await listen(t, (request, response) => pass(request, response).catch(() => response.destroy()));
  return { url, sent };
}
