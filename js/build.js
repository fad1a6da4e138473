// Builds dist/: modules for import and for require, each with its types, and a file for a script tag.
import { execSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { buildSync } from 'esbuild';

const shared = { entryPoints: ['src/index.ts'], bundle: true, target: 'es2022' };

rmSync('dist', { recursive: true, force: true });
for (const format of ['esm', 'cjs']) {
  // For Node, esbuild also marks the names that a CommonJS file exports.
  buildSync({ ...shared, format, platform: format === 'cjs' ? 'node' : 'neutral', outfile: `dist/${format}/index.js` });
  execSync(`tsc --noEmit false --declaration --emitDeclarationOnly --outDir dist/${format}`, { stdio: 'inherit' });
}
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
buildSync({ ...shared, format: 'iife', globalName: 'onceward', minify: true, outfile: 'dist/onceward.min.js' });
