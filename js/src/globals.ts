import { Client } from './client.js';
import { keyedFetch } from './fetch.js';
import { type Options, settle } from './options.js';
import { keyedXHR } from './xhr.js';

/**
 * Patches the global fetch and XMLHttpRequest, so that existing code sends keys: to the page's own origin and the
 * listed `origins`. It retries only if `maxAttempts` is above 1. Returns a function that undoes the patch.
 */
export function patchGlobals(options: Options = {}): () => void {
  const client = new Client(settle(options, { origins: [], maxAttempts: 1 }));
  const undo = [
    replace('fetch', (original) => keyedFetch(original, client)),
    replace('XMLHttpRequest', (original) => keyedXHR(original, client)),
  ];
  return () => {
    client.active = false; // for code that has kept the patched ones, or patched over them
    for (const restore of undo) restore();
  };
}

function replace<Name extends 'fetch' | 'XMLHttpRequest'>(
  name: Name,
  patch: (original: (typeof globalThis)[Name]) => (typeof globalThis)[Name],
): () => void {
  const original = globalThis[name];
  if (original === undefined) return () => {};
  const patched = patch(original);
  globalThis[name] = patched;
  return () => {
    if (globalThis[name] === patched) globalThis[name] = original;
  };
}
