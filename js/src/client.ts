import { type Frozen, freeze, isStream } from './body.js';
import { isNoKey, newKey } from './key.js';
import type { Settings } from './options.js';
import { identify, type Loan, Memory, type Outgoing } from './reuse.js';
import type { Verdict } from './rule.js';

interface Driver {
  client: Client;
  runs: number;
}

/**
 * The clients that may retry just now, by key. A layer that finds its key among those of another layer is inside it, and
 * leaves retrying to it. This is global, as a page can hold several copies of this package.
 */
function retrying(): Map<string, Driver> {
  const shared = globalThis as { [name: symbol]: Map<string, Driver> | undefined };
  const name = Symbol.for('onceward.retrying.1');
  shared[name] ??= new Map();
  return shared[name];
}

/** What one wrapper, interceptor or patch decides, whatever it sends requests with. */
export class Client {
  /** Once it is false, everything passes through. */
  active = true;
  private readonly memory = new Memory();

  constructor(readonly settings: Settings) {}

  /** Tells whether a request is this client's to give a key or to retry. It drops a key that is none. */
  covers({ method, url, headers }: Outgoing): boolean {
    const { methods, header } = this.settings;
    if (!this.active || !this.coversOrigin(url)) return false;
    if (isNoKey(headers.get(header) ?? '')) headers.delete(header);
    const key = headers.get(header);
    if (key === null) return methods === 'all' || methods.includes(method);
    return (retrying().get(key)?.client ?? this) === this;
  }

  private coversOrigin(url: string): boolean {
    const { origins } = this.settings;
    if (origins === 'all') return true;
    try {
      const { origin } = new URL(url);
      return origin !== 'null' && (origin === globalThis.location?.origin || origins.includes(origin));
    } catch {
      return false; // whatever sends it will say what is wrong
    }
  }

  /** Tells whether a request needs only `keyFor`, so that it can leave at once and as it is. */
  sendsAsItIs({ body }: Outgoing): boolean {
    return isStream(body) || (this.settings.maxAttempts === 1 && !this.settings.reuseKeys);
  }

  keyFor({ headers }: Outgoing): string {
    return headers.get(this.settings.header) ?? newKey();
  }

  /** Copies the body and finds the key. The run must be given verdicts until it ends. */
  async prepare<Body>(request: Outgoing, body: Body): Promise<[Frozen<Body>, Run]> {
    const reuses = this.settings.reuseKeys && !request.headers.has(this.settings.header);
    const [frozen, id] = await Promise.all([freeze(body), reuses ? identify(request) : undefined]);
    const loan = id === undefined ? { key: this.keyFor(request), giveBack() {} } : this.memory.borrow(id);
    return [frozen, new Run(this, loan)];
  }
}

/** The attempts of one request. */
export class Run {
  readonly key: string;
  private sent = 0;
  private readonly driver: Driver | undefined;

  constructor(
    readonly client: Client,
    private readonly loan: Loan,
  ) {
    this.key = loan.key;
    if (client.settings.maxAttempts > 1) {
      this.driver = retrying().get(this.key) ?? { client, runs: 0 };
      this.driver.runs++;
      retrying().set(this.key, this.driver);
    }
  }

  /** Takes an attempt's verdict, and returns the delay before the next. With none, it ends the run. */
  next(verdict: Verdict): number | undefined {
    const { maxAttempts, firstDelay, maxDelay, maxRetryAfter } = this.client.settings;
    if (++this.sent < maxAttempts && verdict.retry && verdict.after <= maxRetryAfter) {
      const step = Math.min(firstDelay * 2 ** Math.min(this.sent - 1, 31), maxDelay);
      return Math.max(verdict.after + (step * Math.random()) / 2, step * (0.5 + Math.random() / 2));
    }
    if (this.driver && --this.driver.runs === 0) retrying().delete(this.key);
    this.loan.giveBack(verdict.definite);
    return undefined;
  }
}

/** Fixes a URL, which could otherwise mean another after the page has navigated. */
export function absolute(url: string | URL): string {
  try {
    return new URL(url, globalThis.document?.baseURI ?? globalThis.location?.href).href;
  } catch {
    return String(url);
  }
}

/** Waits for the delay, or until the signal is aborted. */
export function sleep(delay: number, signal: AbortSignal | null | undefined): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, delay);
    signal?.addEventListener('abort', wake);
    if (signal?.aborted) wake();
  });
}
