import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { record, root, scratch } from './rig.js';

test('the tarball works in an empty project, by import and by require, with its types', async (t) => {
  const cwd = scratch(t);
  const run = async (program, ...args) => (await promisify(execFile)(program, args, { cwd })).stdout;
  const write = (name, text) => writeFileSync(join(cwd, name), text);
  write('package.json', '{}');
  // Other tests are reading dist/, so it is not built again.
  const tarball = (await run('npm', 'pack', '--ignore-scripts', '--silent', root)).trim();
  await run('npm', 'install', '--offline', '--no-audit', `./${tarball}`);
  assert.deepEqual(Object.keys(JSON.parse(readFileSync(join(cwd, 'package-lock.json'))).packages), ['', 'node_modules/onceward']);

  const server = await record(t, (response) => response.end());
  const use = `wrapFetch(fetch)('${server.url}', { method: 'POST' });`;
  write('a.mjs', `import { wrapFetch } from 'onceward'; ${use}`);
  write('b.cjs', `const { wrapFetch } = require('onceward'); ${use}`);
  await Promise.all([run('node', 'a.mjs'), run('node', 'b.cjs')]);
  assert.equal(server.keys(), 2);

  const typed = `import { interceptAxios, type Options } from 'onceward';
    import type { AxiosInstance } from '${join(root, 'node_modules/axios/index.js')}' with { 'resolution-mode': 'import' };
    export const undo = (axios: AxiosInstance, options: Options) => interceptAxios(axios, options);
    // @ts-expect-error
    export const wrong: Options = { maxAttempts: 'many' };`;
  write('a.mts', typed);
  write('b.cts', typed);
  await run(join(root, 'node_modules/.bin/tsc'), '--strict', '--noEmit', '--module', 'node16', 'a.mts', 'b.cts');
});
