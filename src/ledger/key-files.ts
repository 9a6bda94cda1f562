// Creates and loads the `.key` and `.pub` files of a key pair.

import { existsSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { UnstompError } from '../core/errors.ts';
import { createDirectory, createDraftPath, renameWithRetry } from '../core/files.ts';
import { resolveRealPath } from '../core/paths.ts';
import { readSecret } from '../core/terminal.ts';
import { createFileAtomically, OWNER_ONLY_MODE, writeFileDurably } from './durable-files.ts';
import { readSmallFile, wrapWriteError } from './files.ts';
import {
  decryptKey,
  encryptKey,
  generatePrivateKey,
  isEncryptedKey,
  parsePrivateKey,
  type Signer,
} from './private-key.ts';
import { formatVerifierKey, PRIVATE_KEY_PREFIX, parseVerifierKey, type VerifierKey } from './verifier-key.ts';

const PASSPHRASE_VARIABLE = 'UNSTOMP_PASSPHRASE';

/** Returns the path of the user's default key pair, without the `.key` or `.pub` extension. */
export function getDefaultKeyStem(): string {
  const { XDG_CONFIG_HOME, APPDATA } = process.env;
  return join(XDG_CONFIG_HOME || APPDATA || join(homedir(), '.config'), 'unstomp', 'examiner');
}

/** Writes `stem`.key and `stem`.pub, and throws if either exists. `passphrase` encrypts the private key. */
export async function keygen(stem: string, passphrase = process.env[PASSPHRASE_VARIABLE]): Promise<VerifierKey> {
  const key = createKeyPair(stem, passphrase);
  if (key) return key;
  const existingPath = existsSync(`${stem}.key`) ? `${stem}.key` : `${stem}.pub`;
  throw new UnstompError('key-exists', `${existingPath} already exists; choose another name`);
}

/** Prompts twice, because a typing error would make the key unusable. */
export async function promptNewPassphrase(): Promise<string> {
  const passphrase = await readSecret(PASSPHRASE_VARIABLE, 'New passphrase');
  if (!passphrase)
    throw new UnstompError('no-passphrase', `no passphrase was given; type one, or set ${PASSPHRASE_VARIABLE}`);
  if (passphrase === (await readSecret(PASSPHRASE_VARIABLE, 'Repeat the passphrase'))) return passphrase;
  throw new UnstompError('no-passphrase', 'the two passphrases differ');
}

/** Encrypts the private key at `path` in place. The key is unchanged, so it can still append to its cases. */
export async function addPassphrase(path: string): Promise<void> {
  const line = await readKeyFile(path, (text) => {
    if (isEncryptedKey(text)) throw new UnstompError('key-exists', 'the key already has a passphrase');
    parsePrivateKey(text);
    return text.trim();
  });
  const encryptedKey = encryptKey(line, await promptNewPassphrase());
  const targetPath = resolveRealPath(path);
  const temporaryPath = createDraftPath(targetPath);
  try {
    writeFileDurably(temporaryPath, `${encryptedKey}\n`, OWNER_ONLY_MODE);
    await renameWithRetry(temporaryPath, targetPath);
  } catch (error) {
    rmSync(temporaryPath, { force: true });
    throw wrapWriteError(error, `the key ${path}`);
  }
}

/** Loads the key at `path`, or else the default key, which is created on first use. */
export async function loadSigner(path?: string, onCreated?: (stem: string) => void): Promise<Signer> {
  if (path !== undefined) return readSigner(path);
  const stem = getDefaultKeyStem();
  if (createKeyPair(stem, process.env[PASSPHRASE_VARIABLE])) onCreated?.(stem);
  if (!existsSync(`${stem}.key`)) {
    const remedy = `restore it, give another with --key, or move ${stem}.pub away to generate a new pair`;
    throw new UnstompError('key-lost', `your private key, ${stem}.key, is missing; ${remedy}`);
  }
  const signer = await readSigner(`${stem}.key`);
  // The process that created the private key may have been killed before it wrote the public key.
  if (!existsSync(`${stem}.pub`)) createKeyFile(`${stem}.pub`, formatVerifierKey(signer.key), 0o666);
  return signer;
}

/** Loads the public keys at `paths`, or the default key if `paths` is empty. Never loads a key from a ledger. */
export async function loadTrustedKeys(paths: readonly string[] = []): Promise<VerifierKey[]> {
  if (paths.length > 0) return Promise.all(paths.map((path) => readKeyFile(path, parseVerifierKey)));
  const stem = getDefaultKeyStem();
  if (existsSync(`${stem}.pub`)) return [await readKeyFile(`${stem}.pub`, parseVerifierKey)];
  if (existsSync(`${stem}.key`)) return [(await readSigner(`${stem}.key`)).key];
  throw new UnstompError('no-trusted-key', 'there is no default key; give the signer’s public key with --key');
}

/** Returns undefined if either file exists. Among concurrent processes, exactly one creates the pair. */
function createKeyPair(stem: string, passphrase: string | undefined): VerifierKey | undefined {
  if (existsSync(`${stem}.key`) || existsSync(`${stem}.pub`)) return undefined;
  const line = generatePrivateKey(basename(stem).replace(/[\s+\p{C}]/gu, '-') || 'examiner');
  if (!createKeyFile(`${stem}.key`, passphrase ? encryptKey(line, passphrase) : line, OWNER_ONLY_MODE))
    return undefined;
  const { key } = parsePrivateKey(line);
  createKeyFile(`${stem}.pub`, formatVerifierKey(key), 0o666);
  return key;
}

function createKeyFile(path: string, line: string, mode: number): boolean {
  try {
    createDirectory(dirname(path), 0o700);
    return createFileAtomically(path, `${line}\n`, mode);
  } catch (error) {
    throw wrapWriteError(error, `the key ${path}`);
  }
}

function readSigner(path: string): Promise<Signer> {
  return readKeyFile(path, async (text) => {
    if (!isEncryptedKey(text)) return parsePrivateKey(text);
    const passphrase = await readSecret(PASSPHRASE_VARIABLE, `Passphrase of ${path}`);
    if (passphrase) return parsePrivateKey(decryptKey(text, passphrase));
    throw new UnstompError(
      'no-passphrase',
      `the key has a passphrase; type it at a terminal, or set ${PASSPHRASE_VARIABLE}`,
    );
  });
}

async function readKeyFile<Key>(path: string, parse: (text: string) => Key | Promise<Key>): Promise<Key> {
  // Error messages include `path`, so a private key passed as the path must be rejected first.
  if (path.includes(PRIVATE_KEY_PREFIX))
    throw new UnstompError('bad-key', 'give the path of the key file, not the key itself');
  const text = await readSmallFile(path, 'a key');
  try {
    return await parse(text);
  } catch (error) {
    throw error instanceof UnstompError
      ? new UnstompError(error.code, `${path}: ${error.message}`, { cause: error })
      : error;
  }
}
