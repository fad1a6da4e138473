import { newKey } from './key.js';

/** What makes two requests identical. */
export interface Outgoing {
  method: string;
  url: string;
  headers: Headers;
  body: unknown;
}

/** A key that identical requests share. */
export interface Loan {
  key: string;
  giveBack(definite: boolean): void;
}

interface Entry {
  key: string;
  made: number;
  inFlight: number;
  answered: boolean;
}

const maxEntries = 1000;
/** Well within the day for which servers commonly remember a key. */
const maxAge = 60 * 60 * 1000;

/** These differ each time, and say nothing of what is asked. */
const tracing =
  /^(trace(parent|state)|baggage|sentry-trace|newrelic|b3|x-(b3-.*|datadog-.*|amzn-trace-id|(request|correlation)-id))$/;

/** The keys of requests that are in flight, or got no definite answer. */
export class Memory {
  private readonly entries = new Map<string, Entry>();

  borrow(id: string): Loan {
    const known = this.entries.get(id);
    const entry =
      known && Date.now() - known.made < maxAge ? known : { key: newKey(), made: Date.now(), inFlight: 0, answered: false };
    entry.inFlight++;
    this.entries.delete(id); // so that it counts as the newest
    this.entries.set(id, entry);
    for (const oldest of this.entries.keys()) {
      if (this.entries.size <= maxEntries) break;
      this.entries.delete(oldest);
    }
    return {
      key: entry.key,
      giveBack: (definite) => {
        entry.answered ||= definite;
        if (--entry.inFlight === 0 && entry.answered && this.entries.get(id) === entry) this.entries.delete(id);
      },
    };
  }
}

/** Returns what identical requests have in common. */
export async function identify({ method, url, headers, body }: Outgoing): Promise<string> {
  const form = body instanceof FormData;
  const named = [...headers].filter(([name]) => !tracing.test(name) && !(form && name === 'content-type'));
  const parts = form ? [...body].flatMap(([name, value]) => [name, typeof value === 'string' ? '' : value.name, value]) : [body];
  return JSON.stringify([method, url, named, await Promise.all(parts.map(digest))]);
}

/** Two 32-bit lanes tell apart one user's own requests. `crypto.subtle` is missing on a plain HTTP page. */
async function digest(part: unknown): Promise<string> {
  const bytes = new Uint8Array(await new Response(part as BodyInit).arrayBuffer());
  let a = 0x811c9dc5;
  let b = 0x9e3779b9;
  for (const byte of bytes) {
    a = Math.imul(a ^ byte, 0x01000193);
    b = Math.imul(b ^ (b >>> 15) ^ byte, 0x2c1b3c6d);
  }
  return `${bytes.length} ${a} ${b}`;
}
