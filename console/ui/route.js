// The whole view is in the URL's hash, as in #/keys?state=in-doubt, so it can be reloaded and shared.

/** @typedef {() => import('./dom.js').Child[]} View */

/** @param {...string} segments */
export const pathOf = (...segments) => segments.map(encodeURIComponent).join('/');

/**
 * @param {string[]} segments
 * @param {URLSearchParams | Record<string, string>} [query]
 */
export function href(segments, query = {}) {
  const filled = new URLSearchParams([...new URLSearchParams(query)].filter(([, value]) => value !== ''));
  return `#/${pathOf(...segments)}${filled.size > 0 ? `?${filled}` : ''}`;
}

export function currentRoute() {
  const [path = '', ...rest] = location.hash.replace(/^#\/?/, '').split('?');
  const query = new URLSearchParams(rest.join('?'));
  try {
    return { segments: path.split('/').map(decodeURIComponent), query };
  } catch {
    return { segments: [path], query }; // a link that was cut short
  }
}
