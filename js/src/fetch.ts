import { absolute, Client, type Run, sleep } from './client.js';
import { type Options, settle } from './options.js';
import type { Outgoing } from './reuse.js';
import { givenUp, isProblem, judge, judgeError, maxProblem, noAnswer, type Verdict } from './rule.js';

/**
 * Returns a fetch that gives each POST and PATCH a key, unless it has one, and retries with that key and the same
 * bytes. Retrying is safe only against a server that honours keys.
 */
export function wrapFetch(base: typeof fetch, options: Options = {}): typeof fetch {
  if (typeof base !== 'function') throw new TypeError('onceward: use wrapFetch(fetch, options)');
  return keyedFetch(base, new Client(settle(options)));
}

export function keyedFetch(base: typeof fetch, client: Client): typeof fetch {
  return async (input, init) => {
    const original = input instanceof Request ? input : undefined;
    const headers = new Headers(init?.headers ?? original?.headers);
    const method = (init?.method ?? original?.method ?? 'GET').toUpperCase();
    const request: Outgoing = { method, url: original?.url ?? absolute(String(input)), headers, body: init?.body };
    // With no-cors the browser drops the key, and a retry would be a second request.
    if ((init?.mode ?? original?.mode) === 'no-cors' || !client.covers(request)) return base(input, init);

    // Giving any options beside a Request would reset these two.
    const kept = original && { referrer: original.referrer, referrerPolicy: original.referrerPolicy };
    const sent: RequestInit = { ...kept, ...fields(init), headers };
    if (client.sendsAsItIs(request)) {
      headers.set(client.settings.header, client.keyFor(request));
      return base(input, sent);
    }

    const ownBody = init?.body == null && original !== undefined;
    if (ownBody && client.settings.reuseKeys) request.body = await readBody(original.clone());
    const [frozen, run] = await client.prepare(request, init?.body ?? null);
    if (frozen.type !== null && !headers.has('Content-Type')) headers.set('Content-Type', frozen.type);
    headers.set(client.settings.header, run.key);
    const signal = sent.signal === undefined ? original?.signal : sent.signal;
    return repeat(run, signal, (limited) =>
      base(ownBody ? original.clone() : (original ?? request.url), { ...sent, body: frozen.body, signal: limited }),
    );
  };
}

/** A Request can stand in for options, and has its fields on its prototype. */
function fields(init: RequestInit | undefined): RequestInit {
  const copy: Record<string, unknown> = {};
  for (const name in init) copy[name] = init[name as keyof RequestInit];
  return copy;
}

function readBody(request: Request): Promise<unknown> {
  const form = request.headers.get('Content-Type')?.startsWith('multipart/form-data');
  return form ? request.formData() : request.arrayBuffer();
}

async function repeat(
  run: Run,
  signal: AbortSignal | null | undefined,
  send: (signal: AbortSignal | null) => Promise<Response>,
): Promise<Response> {
  for (;;) {
    const deadline = limit(signal, run.client.settings.attemptTimeout);
    let delay: number | undefined;
    try {
      signal?.throwIfAborted();
      const response = await send(deadline.signal);
      delay = run.next(await judgeResponse(response, run.client.settings.reuseKeys));
      if (delay === undefined) return response;
      response.body?.cancel().catch(() => {}); // frees the connection
    } catch (error) {
      delay = run.next(signal?.aborted ? givenUp : deadline.signal?.aborted ? noAnswer : judgeError(error));
      if (delay === undefined) throw error;
    } finally {
      deadline.lift();
    }
    await sleep(delay, signal);
  }
}

function limit(signal: AbortSignal | null | undefined, timeout: number): { signal: AbortSignal | null; lift(): void } {
  if (timeout === 0) return { signal: signal ?? null, lift() {} };
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(new DOMException('The attempt timed out.', 'TimeoutError')), timeout);
  return { signal: signal ? AbortSignal.any([signal, late.signal]) : late.signal, lift: () => clearTimeout(timer) };
}

async function judgeResponse(response: Response, reuseKeys: boolean): Promise<Verdict> {
  const header = (name: string): string | null => response.headers.get(name);
  if (isProblem(response.status, header)) return judge(response.status, header, await peek(response).catch(() => undefined));
  // If the answer breaks off, the user sees a failure and tries again, so the key must not be forgotten yet.
  if (reuseKeys && /^application\/([^;]+\+)?json\s*(;|$)/i.test(header('Content-Type') ?? '')) await peek(response);
  return judge(response.status, header, undefined);
}

/** Reads the start of a body, and leaves all of it for the caller. */
async function peek(response: Response): Promise<string> {
  const reader = response.clone().body?.getReader();
  const decoder = new TextDecoder();
  let text = '';
  while (reader && text.length <= maxProblem) {
    const { done, value } = await reader.read();
    if (done) break;
    text += decoder.decode(value, { stream: true });
  }
  reader?.cancel().catch(() => {}); // it settles only once the caller is done too
  return text;
}
