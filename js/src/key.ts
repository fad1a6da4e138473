/** Returns a random UUID. Unlike `crypto.randomUUID`, it also works on a plain HTTP page. */
export function newKey(): string {
  const hex = Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte, i) => {
    const marked = i === 6 ? (byte & 0x0f) | 0x40 : i === 8 ? (byte & 0x3f) | 0x80 : byte; // version and variant
    return marked.toString(16).padStart(2, '0');
  });
  return hex.join('').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

/** Tells what a missing value becomes in a header. Taken for a key, it would make all such requests one. */
export function isNoKey(value: string): boolean {
  return ['', 'undefined', 'null', 'false'].includes(value);
}
