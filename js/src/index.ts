export { type AxiosLike, interceptAxios } from './axios.js';
export { wrapFetch } from './fetch.js';
export { patchGlobals } from './globals.js';
export { newKey } from './key.js';
export type { Options } from './options.js';
