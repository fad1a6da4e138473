/** A body that is the same for every attempt, and the Content-Type that goes with it. */
export interface Frozen<Body> {
  body: Body | ArrayBuffer;
  type: string | null;
}

/** Tells whether a body is used up by sending it. */
export function isStream(body: unknown): boolean {
  const object: object = Object(body);
  return 'getReader' in object || 'pipe' in object || Symbol.asyncIterator in object;
}

/**
 * Copies a body that its caller could change, or that would be encoded anew: FormData gets another boundary each
 * time. It takes its copy before it returns.
 */
export async function freeze<Body>(body: Body): Promise<Frozen<Body>> {
  const changes =
    body instanceof FormData || body instanceof URLSearchParams || body instanceof ArrayBuffer || ArrayBuffer.isView(body);
  if (!changes) return { body, type: null };
  const encoded = new Response(body instanceof FormData ? copyForm(body) : (body as BodyInit));
  return { body: await encoded.arrayBuffer(), type: encoded.headers.get('Content-Type') };
}

function copyForm(form: FormData): FormData {
  const copy = new FormData();
  for (const [name, value] of form) copy.append(name, value);
  return copy;
}
