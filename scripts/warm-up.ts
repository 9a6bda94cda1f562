// Runs the CLI and, on exit, writes every function that V8 compiled to the code cache.
import { writeFileSync } from 'node:fs';
import { getAssetPath } from '../src/core/assets.ts';
import { getCodeCacheName, launchProgram, selectProgram } from '../src/core/program.ts';

// V8 rejects a cache that was created with flags other than its startup flags.
process.getBuiltinModule('node:v8').setFlagsFromString = () => {};
const script = launchProgram(selectProgram());
process.on('exit', () => writeFileSync(getAssetPath(getCodeCacheName(selectProgram())), script.createCachedData()));
