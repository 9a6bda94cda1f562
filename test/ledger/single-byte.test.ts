import { isUtf8 } from 'node:buffer';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { proveLeaf } from '../../src/case/verify/prove-leaf.ts';
import { verifyCase } from '../../src/case/verify/verify-case.ts';
import { verifyProof } from '../../src/case/verify/verify-leaf.ts';
import { readLedger } from '../../src/ledger/files.ts';
import { nodeCrypto } from '../../src/ledger/node-crypto.ts';
import { copyCase, createAuditBody, createExaminer, getCheckpointPath, getLeavesPath, THOROUGH } from './cases.ts';

const ALL_BYTES = [...Array(256).keys()];
/** Bytes that a lenient parser would skip or treat as a terminator. */
const SEPARATOR_BYTES = [0x00, 0x0a, 0x0d, 0x20];

/** Without THOROUGH, only every STRIDE-th offset is tested, except near line ends and non-ASCII bytes. */
const STRIDE = 7;

function* generateMutations(bytes) {
  const splice = (offset, deleteCount, ...insertedBytes) =>
    Buffer.concat([bytes.subarray(0, offset), Buffer.from(insertedBytes), bytes.subarray(offset + deleteCount)]);
  for (let offset = 0; offset <= bytes.length; offset++) {
    const isEdge =
      offset === 0 ||
      offset >= bytes.length - 1 ||
      [bytes[offset - 1], bytes[offset]].some((byte) => byte === 0x0a || byte > 0x7f);
    if (!THOROUGH && !isEdge && offset % STRIDE !== 0) continue;
    const separator = SEPARATOR_BYTES[offset % SEPARATOR_BYTES.length];
    for (const byte of THOROUGH || isEdge ? SEPARATOR_BYTES : [separator]) yield splice(offset, 0, byte);
    if (offset === bytes.length) break;
    yield splice(offset, 1);
    const edgeBytes = isEdge ? [...SEPARATOR_BYTES, 0xf0] : [];
    for (const byte of THOROUGH ? ALL_BYTES : [bytes[offset] ^ 1, bytes[offset] ^ 0x80, ...edgeBytes]) {
      if (byte !== bytes[offset]) yield splice(offset, 1, byte);
    }
  }
}

async function listAcceptedMutations(bytes, isVerified) {
  expect(await isVerified(bytes)).toBe(true);
  const accepted = [];
  for (const mutation of generateMutations(bytes))
    if (await isVerified(mutation)) accepted.push(mutation.toString('latin1'));
  return accepted;
}

const examiner = await createExaminer();
// F0 BF BD, one byte away from this U+FFFD, is invalid UTF-8 that a lenient decoder turns back into U+FFFD.
const directory = await examiner.sign([createAuditBody('é \uFFFD'), createAuditBody('b')]);

test.each([
  ['leaves', getLeavesPath],
  ['checkpoint', getCheckpointPath],
])('no byte of the %s can be changed, added or removed', { timeout: 3_600_000 }, async (_, getPath) => {
  const copy = copyCase(directory);
  const isVerified = async (bytes) => {
    writeFileSync(getPath(copy), bytes);
    // A report embeds the ledger as text, which can differ from the file only in non-ASCII bytes.
    const text = (THOROUGH || !isUtf8(bytes)) && (await readLedger(join(copy, 'ledger')));
    const isVerifiedAsText = text && (await verifyCase(text, examiner.trusted, nodeCrypto)).verification.verified;
    return isVerifiedAsText || (await examiner.verify(copy)).verified;
  };
  expect(await listAcceptedMutations(readFileSync(getPath(directory)), isVerified)).toEqual([]);
});

test('no byte of a proof can be changed, added or removed, except white space', { timeout: 3_600_000 }, async () => {
  const proof = Buffer.from(await proveLeaf(directory, 0));
  const accepted = await listAcceptedMutations(
    proof,
    (bytes) => verifyProof(bytes.toString(), examiner.trusted).verified,
  );
  const stripWhitespace = (text) => text.replace(/^>|[\t-\r ]/gm, '');
  expect(accepted.filter((text) => stripWhitespace(text) !== stripWhitespace(proof.toString('latin1')))).toEqual([]);
});
