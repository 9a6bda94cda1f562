import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Mutant } from './instrument.ts';

/**
 * Returns the `mutants` whose clause the compiler requires, such as a null check, and which therefore need no case.
 * Each clause is removed from a copy of the source, and the copy is type-checked.
 */
export function filterTypeGuards(mutants: readonly Mutant[], root: string): Mutant[] {
  const copyDirectory = mkdtempSync(join(tmpdir(), 'unstomp-mutants-'));
  const tsc = join(root, 'node_modules/typescript/bin/tsc');
  const passesTypeCheck = () => spawnSync(process.execPath, [tsc, '-p', copyDirectory]).status === 0;
  try {
    for (const name of ['src', 'package.json'])
      cpSync(join(root, name), join(copyDirectory, name), { recursive: true });
    symlinkSync(join(root, 'node_modules'), join(copyDirectory, 'node_modules'), 'junction');
    const config = { extends: join(root, 'tsconfig.json'), include: ['src/engine/rules'] };
    writeFileSync(join(copyDirectory, 'tsconfig.json'), JSON.stringify(config));
    if (!passesTypeCheck())
      throw new Error(`The unmodified copy of src/engine/rules in ${copyDirectory} fails to type-check.`);
    return mutants.filter(({ kind, file, start, end }) => {
      if (kind !== 'operand' && kind !== 'if') return false;
      const source = readFileSync(join(root, file), 'utf8');
      // `any` is valid in place of every clause, so only lost type narrowing causes an error.
      writeFileSync(join(copyDirectory, file), `${source.slice(0, start)}(JSON.parse('') as any)${source.slice(end)}`);
      const isNeeded = !passesTypeCheck();
      writeFileSync(join(copyDirectory, file), source);
      return isNeeded;
    });
  } finally {
    rmSync(copyDirectory, { recursive: true, force: true });
  }
}
