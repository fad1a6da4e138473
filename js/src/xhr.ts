import { absolute, type Client, type Run } from './client.js';
import { isNoKey } from './key.js';
import type { Outgoing } from './reuse.js';
import { givenUp, judge, noAnswer, type Verdict } from './rule.js';

type Body = Parameters<XMLHttpRequest['send']>[0];
type Opening = [method: string, url: string | URL, async?: boolean, user?: string | null, password?: string | null];

/** One request from its `send` to its last attempt. */
interface Flight {
  /**
   * waiting: no attempt is under way. sent: one is. failed: its last events are being held back.
   * The app hears nothing of an attempt that is followed by another.
   */
  phase: 'waiting' | 'sent' | 'failed';
  /** The app has seen the start of a response, so no other can follow. */
  heard?: boolean;
  run?: Run;
  resend?: () => void;
  delay?: number | undefined;
  timer?: ReturnType<typeof setTimeout>;
}

/** Returns a subclass that adds keys, and retries on the same object. */
export function keyedXHR(Base: typeof XMLHttpRequest, client: Client): typeof XMLHttpRequest {
  return class XMLHttpRequest extends Base {
    #opening: Opening | undefined;
    #headers = new Headers();
    #flight: Flight | undefined;

    constructor() {
      super();
      // These come before any listener of the app, so they can hold an event back.
      for (const type of ['readystatechange', 'loadstart', 'progress', 'load', 'error', 'timeout', 'abort', 'loadend']) {
        super.addEventListener(type, (event) => this.#screen(event));
      }
    }

    override open(...opening: Opening): void {
      this.#giveUp();
      this.#open(opening);
      opening[1] = absolute(opening[1]);
      this.#opening = opening;
      this.#headers = new Headers();
    }

    override setRequestHeader(name: string, value: string): void {
      // A header cannot be taken back, so a key that is none must not be set.
      if (client.active && `${name}`.toLowerCase() === client.settings.header.toLowerCase() && isNoKey(`${value}`)) return;
      super.setRequestHeader(name, value);
      this.#headers.append(name, value);
    }

    override send(body?: Body): void {
      if (this.#flight) throw new DOMException('The request has been sent.', 'InvalidStateError');
      const opening = this.#opening;
      this.#opening = undefined;
      const request = opening && { method: opening[0].toUpperCase(), url: String(opening[1]), headers: this.#headers, body };
      if (!opening || !request || !client.covers(request)) {
        super.send(body);
      } else if (client.sendsAsItIs(request) || (opening.length > 2 && !opening[2]) || isDocument(body)) {
        this.#offer(client.settings.header, client.keyFor(request));
        super.send(body);
      } else {
        void this.#launch(opening, request, body);
      }
    }

    override abort(): void {
      const waiting = this.#flight?.phase === 'waiting';
      this.#giveUp();
      super.abort();
      if (waiting) this.#announce('abort');
    }

    #open(opening: Opening): void {
      Reflect.apply(super.open, this, opening);
    }

    #offer(name: string, value: string | null): void {
      if (value !== null && !this.#headers.has(name)) this.setRequestHeader(name, value);
    }

    async #launch(opening: Opening, request: Outgoing, body: Body): Promise<void> {
      const flight: Flight = { phase: 'waiting' };
      this.#flight = flight;
      const [frozen, run] = await client.prepare(request, body).catch(() => []);
      if (this.#flight !== flight) {
        run?.next(givenUp);
      } else if (!frozen || !run) {
        this.#flight = undefined;
        this.#announce('error'); // a file could not be read
      } else {
        this.#offer('Content-Type', frozen.type);
        this.#offer(client.settings.header, run.key);
        const send = (): void => {
          flight.phase = 'sent';
          super.send(frozen.body);
        };
        flight.run = run;
        flight.resend = () => {
          this.#open(opening);
          for (const [name, value] of this.#headers) super.setRequestHeader(name, value);
          flight.phase = 'waiting';
          flight.timer = setTimeout(send, flight.delay);
        };
        send();
      }
    }

    #screen(event: Event): void {
      const flight = this.#flight;
      if (event.type === 'abort') this.#giveUp(); // the browser's own, as at window.stop()
      if (!flight?.run || event.type === 'abort') return;
      if (flight.phase === 'sent' && this.readyState === Base.DONE) {
        flight.delay = flight.run.next(flight.heard && this.status === 0 ? givenUp : this.#judge());
        if (flight.delay === undefined) {
          this.#flight = undefined;
          return;
        }
        flight.phase = 'failed';
      }
      const again = event.type === 'loadstart' && flight.delay !== undefined;
      if (flight.phase !== 'sent' || again || this.status >= 400) event.stopImmediatePropagation();
      else flight.heard ||= this.readyState >= Base.HEADERS_RECEIVED;
      if (flight.phase === 'failed' && event.type === 'loadend') flight.resend?.();
    }

    #judge(): Verdict {
      return this.status === 0 ? noAnswer : judge(this.status, (name) => this.#header(name), this.response);
    }

    /** Asking for a header that CORS hides would print an error in the console. */
    #header(name: string): string | null {
      const shown = `\n${this.getAllResponseHeaders()}`.toLowerCase().includes(`\n${name.toLowerCase()}:`);
      return shown ? this.getResponseHeader(name) : null;
    }

    #giveUp(): void {
      clearTimeout(this.#flight?.timer);
      this.#flight?.run?.next(givenUp);
      this.#flight = undefined;
    }

    #announce(type: string): void {
      this.dispatchEvent(new ProgressEvent(type));
      this.dispatchEvent(new ProgressEvent('loadend'));
    }
  };
}

function isDocument(body: Body): boolean {
  return typeof Document !== 'undefined' && body instanceof Document;
}
