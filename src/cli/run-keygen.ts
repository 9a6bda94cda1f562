import { printDiagnostic, printLines } from '../core/output.ts';
import { addPassphrase, keygen, promptNewPassphrase } from '../ledger/key-files.ts';
import { formatVerifierKey } from '../ledger/verifier-key.ts';
import { ExitStatus } from './exit-status.ts';

interface KeygenArguments {
  readonly name: string;
  readonly passphrase?: boolean;
  readonly lock?: boolean;
}

export async function runKeygen({ name, passphrase, lock }: KeygenArguments): Promise<ExitStatus> {
  if (lock) {
    const path = `${name.replace(/\.key$/i, '')}.key`;
    await addPassphrase(path);
    printDiagnostic(`${path} now has a passphrase. Copies that you made earlier have none.`);
    return ExitStatus.Clear;
  }
  const key = await keygen(name, passphrase ? await promptNewPassphrase() : undefined);
  printDiagnostic(`Wrote ${name}.key, which you keep private, and ${name}.pub, which you give to whoever will verify:`);
  await printLines([formatVerifierKey(key)]);
  return ExitStatus.Clear;
}
