export interface Options {
  /** The header that holds the key. The default is `Idempotency-Key`. */
  header?: string;
  /** The methods that get a key, or `'all'`. The default is POST and PATCH. */
  methods?: readonly string[] | 'all';
  /**
   * The origins that get keys besides the page's own, such as `https://api.example.com`, or `'all'`.
   * The default is none for `patchGlobals`, and otherwise all.
   */
  origins?: readonly string[] | 'all';
  /** How often a request is sent at most. The default is 1 for `patchGlobals`, and otherwise 6. */
  maxAttempts?: number;
  /** The longest delay before the first retry, in milliseconds. It doubles each time. The default is 500. */
  firstDelay?: number;
  /** Where that doubling stops, in milliseconds. The default is 10,000. */
  maxDelay?: number;
  /** The longest `Retry-After` to wait for, in milliseconds. Past it, the response is returned. The default is 60,000. */
  maxRetryAfter?: number;
  /**
   * The time for each attempt of fetch to get its response's headers, in milliseconds. The default is no limit.
   * XMLHttpRequest and axios have a `timeout` of their own, which counts for each attempt.
   */
  attemptTimeout?: number;
  /**
   * For double clicks and "try again" buttons: an identical request gets the key of an earlier one that is in
   * flight, or got no definite answer. Off by default, since two identical orders can be meant.
   */
  reuseKeys?: boolean;
}

export type Settings = Required<Options>;

const defaults: Settings = {
  header: 'Idempotency-Key',
  methods: ['POST', 'PATCH'],
  origins: 'all',
  maxAttempts: 6,
  firstDelay: 500,
  maxDelay: 10_000,
  maxRetryAfter: 60_000,
  attemptTimeout: 0,
  reuseKeys: false,
};

/** Timers fire at once past this. */
const longestTimer = 2 ** 31 - 1;

/** Fills in and checks options, which may come from plain JavaScript. */
export function settle(options: Options, own: Options = {}): Settings {
  demand(typeof options === 'object' && options !== null, 'the options must be an object');
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  const s: Settings = { ...defaults, ...own, ...Object.fromEntries(given) };
  for (const [name] of given) {
    demand(name in defaults, `there is no option "${name}"; there are ${Object.keys(defaults).join(', ')}`);
  }
  demand(/^[\w!#$%&'*+.^`|~-]+$/.test(s.header), `"${s.header}" is not a header name`);
  demand(typeof s.reuseKeys === 'boolean', 'reuseKeys must be true or false');
  demand(Number.isInteger(s.maxAttempts) && s.maxAttempts >= 1, 'maxAttempts must be a whole number, 1 or more');
  for (const name of ['firstDelay', 'maxDelay', 'maxRetryAfter', 'attemptTimeout'] as const) {
    demand(typeof s[name] === 'number' && s[name] >= 0 && s[name] <= longestTimer, `${name} must be 0 to ${longestTimer} ms`);
  }
  for (const name of ['methods', 'origins'] as const) {
    demand(s[name] === 'all' || Array.isArray(s[name]), `${name} must be a list, or 'all'`);
  }
  return {
    ...s,
    methods: s.methods === 'all' ? 'all' : s.methods.map((method) => method.toUpperCase()),
    origins: s.origins === 'all' ? 'all' : s.origins.map(parseOrigin),
  };
}

function parseOrigin(text: string): string {
  demand(/^https?:\/\/[^/?#*\s]+\/?$/i.test(text), `"${text}" is not an origin, such as https://api.example.com`);
  return new URL(text).origin;
}

function demand(ok: boolean, otherwise: string): void {
  if (!ok) throw new TypeError(`onceward: ${otherwise}`);
}
