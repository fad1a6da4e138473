import { absolute, Client, type Run, sleep } from './client.js';
import { type Options, settle } from './options.js';
import type { Outgoing } from './reuse.js';
import { givenUp, judge, judgeError, type Verdict } from './rule.js';

/** An instance of axios 1.2 or later, as far as this package needs to know it. */
export interface AxiosLike {
  interceptors: { request: { eject(id: number): void } };
  create(): unknown;
  getUri(): string;
}

interface Instance {
  defaults: { headers: object };
  interceptors: { request: { use(change: (config: Config) => Config, failed: null, options: object): number } };
  create(defaults?: object): Instance;
  getUri(config: Config): string;
  request(config: object): Promise<Answer>;
}

interface Config {
  adapter?: unknown;
  transformRequest?: unknown;
  /** Set on each attempt, so that a client knows its own. */
  oncewardClient?: Client;
  method?: string;
  data?: unknown;
  auth?: unknown;
  headers: { set(name: string, value: string, rewrite: true): unknown; toJSON(asStrings: true): Record<string, string> };
  signal?: AbortSignal;
  cancelToken?: { subscribe(listener: () => void): void; unsubscribe(listener: () => void): void };
}

interface Answer {
  status: number;
  data: unknown;
  headers: Record<string, unknown>;
  config: unknown;
}

interface Failure {
  code?: string;
  message?: string;
  request?: unknown;
  response?: Answer;
  config?: unknown;
}

/** The adapters that add keys, on any instance. */
const keying = new WeakSet<object>();

/**
 * Has an axios instance give each POST and PATCH a key, unless it has one, and retry with that key and the same
 * bytes. The key is in `error.config`, so the app's own retry of that keeps it. Returns a function that undoes this.
 */
export function interceptAxios(axios: AxiosLike, options: Options = {}): () => void {
  if (typeof axios?.create !== 'function') throw new TypeError('onceward: use interceptAxios(axiosInstance, options)');
  const instance = axios as unknown as Instance;
  if (!isRecent(instance)) throw new TypeError('onceward: interceptAxios needs axios 1.2 or later, as older ones lose the key');
  const client = new Client(settle(options));

  // Attempts go through an instance with no interceptors and no defaults, so the app's run once.
  const bare = instance.create();
  for (const name of Object.keys(bare.defaults)) Reflect.deleteProperty(bare.defaults, name);

  const ours = new WeakSet<object>();
  const wrapAdapter = (config: Config): void => {
    const { adapter } = config;
    if (ours.has(Object(adapter))) return; // the app's own retry
    const keyed = (final: Config): Promise<Answer> => dispatch(client, bare, adapter, final);
    ours.add(keyed);
    keying.add(keyed);
    config.adapter = keyed;
  };
  // Another interceptor can replace the adapter. Transforms run after them all, and before axios reads it.
  function restoreAdapter(this: Config, data: unknown): unknown {
    if (!keying.has(Object(this.adapter))) wrapAdapter(this);
    return data;
  }
  const intercept = (config: Config): Config => {
    wrapAdapter(config);
    config.transformRequest = [...new Set([config.transformRequest ?? [], restoreAdapter].flat())];
    return config;
  };
  const id = instance.interceptors.request.use(intercept, null, { synchronous: true });
  return () => {
    client.active = false;
    axios.interceptors.request.eject(id);
  };
}

/** An instance does not know its version, but only since 1.2 does it merge headers whatever their letter case. */
function isRecent(instance: Instance): boolean {
  const { headers } = instance.create({ headers: { onceward: '1' } }).create({ headers: { ONCEWARD: '2' } }).defaults;
  return !('onceward' in headers && 'ONCEWARD' in headers);
}

/** Stands in for the adapter, where a request is final: after every interceptor and transform. */
async function dispatch(client: Client, bare: Instance, adapter: unknown, config: Config): Promise<Answer> {
  const send = async (changes: object = {}): Promise<Answer> => {
    try {
      const attempt = { ...config, adapter, transformRequest: [], transformResponse: [], oncewardClient: client };
      const answer = await bare.request({ ...attempt, ...changes });
      return Object.assign(answer, { config });
    } catch (error) {
      const failure: Failure = Object(error);
      if (failure.config) failure.config = config;
      if (failure.response) failure.response.config = config;
      throw error;
    }
  };
  const request: Outgoing = {
    method: (config.method ?? 'GET').toUpperCase(),
    url: absolute(bare.getUri(config)),
    headers: describe(config, client.settings.header),
    body: config.data,
  };
  if (config.oncewardClient === client || !client.covers(request)) return send();
  if (client.sendsAsItIs(request)) {
    config.headers.set(client.settings.header, client.keyFor(request), true);
    return send();
  }
  const [frozen, run] = await client.prepare(request, config.data);
  config.headers.set(client.settings.header, run.key, true);
  const headers = frozen.type === null ? config.headers : { ...config.headers, 'Content-Type': frozen.type };
  return repeat(run, config, () => send({ data: frozen.body, headers, url: request.url, baseURL: undefined, params: undefined }));
}

/** Axios takes values that Headers would refuse, so all but the key are escaped. */
function describe(config: Config, keyHeader: string): Headers {
  const headers = new Headers();
  for (const [name, value] of Object.entries({ ...config.headers.toJSON(true), auth: JSON.stringify(config.auth ?? '') })) {
    headers.set(
      name,
      name.toLowerCase() === keyHeader.toLowerCase() ? value : JSON.stringify(value).replace(/[^ -~]/g, escapeUnit),
    );
  }
  return headers;
}

function escapeUnit(unit: string): string {
  return `\\u${unit.charCodeAt(0).toString(16)}`;
}

async function repeat(run: Run, config: Config, send: () => Promise<Answer>): Promise<Answer> {
  for (;;) {
    let answer: Answer | undefined;
    let delay: number | undefined;
    try {
      answer = await send();
      delay = run.next(judgeAnswer(answer));
      if (delay === undefined) return answer;
    } catch (error) {
      answer = (Object(error) as Failure).response;
      delay = run.next(judgeFailure(Object(error)));
      if (delay === undefined) throw error;
    }
    Object(answer?.data).destroy?.(); // a stream would hold its connection
    await pause(delay, config); // after a cancel, axios itself refuses the next attempt
  }
}

function judgeAnswer({ status, headers, data }: Answer): Verdict {
  return judge(status, (name) => headers[name.toLowerCase()]?.toString() ?? null, data);
}

function judgeFailure(failure: Failure): Verdict {
  const { code, message, request, response } = failure;
  if (code === 'ERR_CANCELED' || /^max\w+Length /.test(`${message}`)) return givenUp;
  // A good status with no data is a body that was cut off.
  if (response && (response.status >= 300 || response.data !== undefined)) return judgeAnswer(response);
  return request ? judgeError(failure) : givenUp;
}

async function pause(delay: number, { signal, cancelToken }: Config): Promise<void> {
  const cancelled = new AbortController();
  const cancel = (): void => cancelled.abort();
  signal?.addEventListener('abort', cancel);
  cancelToken?.subscribe(cancel);
  await sleep(signal?.aborted ? 0 : delay, cancelled.signal);
  signal?.removeEventListener('abort', cancel);
  cancelToken?.unsubscribe(cancel);
}
