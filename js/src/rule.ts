// The retry rule. The Go transport has the same one, and both are tested against one table.

/** What one attempt means for its request. */
export interface Verdict {
  retry: boolean;
  /** Whether the request's fate is known, so that an identical one is a new request. */
  definite: boolean;
  /** The wait that the server asked for, in milliseconds. */
  after: number;
}

export type HeaderReader = (name: string) => string | null;

export const noAnswer: Verdict = { retry: true, definite: false, after: 0 };
export const givenUp: Verdict = { retry: false, definite: false, after: 0 };

/** Judges what was thrown in place of a response. Only Node tells of faults that will not pass. */
export function judgeError(error: unknown): Verdict {
  const { name, code, cause } = Object(error);
  const lasting = /^ERR_INVALID_|CERT|^UNABLE_TO_VERIFY/.test(`${Object(cause).code ?? code}`);
  return name === 'AbortError' || lasting ? givenUp : noAnswer;
}

/** The most of a body that is read to judge it. */
export const maxProblem = 64 * 1024;

/** Tells whether `judge` needs a response's body. */
export function isProblem(status: number, header: HeaderReader): boolean {
  return status >= 400 && /^application\/problem\+json\s*(;|$)/i.test(header('Content-Type') ?? '');
}

/** Judges a response. Its body may be text, bytes or parsed JSON. */
export function judge(status: number, header: HeaderReader, body: unknown): Verdict {
  if (status < 400 || header('Idempotent-Replayed')?.toLowerCase() === 'true') {
    const unknown = status === 502 || status === 504 || header('Onceward-Deferred') !== null; // a gateway, or the proxy's 202
    return { retry: false, definite: !unknown, after: 0 };
  }
  const problem = isProblem(status, header) ? parseProblem(body) : {};
  const told = header('Stripe-Should-Retry')?.toLowerCase();
  const inProgress = status === 409 && (problem.type === 'urn:onceward:in-progress' || header('Retry-After') !== null);
  const passing = inProgress || status >= 500 || [408, 425, 429].includes(status);
  const retry = problem.retryable !== false && told !== 'false' && (passing || problem.retryable === true || told === 'true');
  // These say nothing of an earlier attempt.
  const mayHaveRun = status === 401 || status === 403 || /^urn:onceward:(caller-changed|key-reused)$/.test(`${problem.type}`);
  return { retry, definite: !retry && !passing && !mayHaveRun, after: retryAfter(header) };
}

function parseProblem(body: unknown): { type?: unknown; retryable?: unknown } {
  try {
    const text = body instanceof ArrayBuffer || body instanceof Uint8Array ? new TextDecoder().decode(body) : body;
    return Object(typeof text === 'string' ? JSON.parse(text) : text);
  } catch {
    return {};
  }
}

/** A date counts from the response's own, since the clocks of devices are often wrong. */
function retryAfter(header: HeaderReader): number {
  const value = header('Retry-After') ?? '';
  if (/^\d+$/.test(value)) return Number(value) * 1000;
  if (!value.endsWith('GMT')) return 0; // Date.parse finds a date in almost anything
  return Math.max(Date.parse(value) - (Date.parse(header('Date') ?? '') || Date.now()), 0) || 0;
}
