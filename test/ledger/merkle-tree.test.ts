import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import {
  CompactMerkleTree,
  hashLeaf,
  proveConsistency,
  proveInclusion,
  verifyConsistency,
  verifyInclusion,
} from '../../src/ledger/merkle-tree.ts';
import { nodeCrypto } from '../../src/ledger/node-crypto.ts';
import { ProofTree } from '../../src/ledger/proof-tree.ts';
import { getCorpusPath, hasCorpus } from '../support/environment.ts';

const LEAF_HASHES = Array.from({ length: 64 }, (_, index) => hashLeaf(nodeCrypto, Buffer.from(`leaf ${index}`)));
const SIZES = LEAF_HASHES.map((_, index) => index + 1);

/** The Merkle tree hash, by the recursive definition in RFC 6962 section 2.1. */
function computeRootHash(hashes) {
  if (hashes.length === 1) return hashes[0];
  const split = 2 ** Math.ceil(Math.log2(hashes.length) - 1);
  const children = [computeRootHash(hashes.slice(0, split)), computeRootHash(hashes.slice(split))];
  return createHash('sha256')
    .update(Buffer.concat([Buffer.of(1), ...children]))
    .digest();
}

const TREE_HEADS = [undefined, ...SIZES.map((size) => ({ size, root: computeRootHash(LEAF_HASHES.slice(0, size)) }))];
const flipBit = (hash) => Buffer.from(hash).map((byte, index) => (index === 7 ? byte ^ 1 : byte));

function listCorruptedProofs(proof) {
  return [
    ...proof.map((hash, index) => proof.with(index, flipBit(hash))),
    ...proof.map((_, index) => proof.toSpliced(index, 1)),
    [...proof, LEAF_HASHES[0]],
    [LEAF_HASHES[0], ...proof],
  ];
}

describe('every tree up to 64 leaves', () => {
  test('has the RFC 6962 root hash, whether built at once or incrementally', () => {
    const compactTree = new CompactMerkleTree(nodeCrypto);
    expect(compactTree.getRootHash()).toEqual(createHash('sha256').digest());
    for (const size of SIZES) {
      compactTree.appendLeafHash(LEAF_HASHES[size - 1]);
      expect(compactTree.getRootHash()).toEqual(TREE_HEADS[size].root);
      expect(new ProofTree(LEAF_HASHES.slice(0, size)).getRootHash()).toEqual(TREE_HEADS[size].root);
    }
  });

  test('has audit paths that verify only for the right index and unmodified hashes', () => {
    for (const size of SIZES) {
      const tree = new ProofTree(LEAF_HASHES.slice(0, size));
      for (let index = 0; index < size; index++) {
        const proof = proveInclusion(tree, index);
        const isAccepted = (claimedIndex, hashes, hash = LEAF_HASHES[index]) =>
          verifyInclusion(nodeCrypto, TREE_HEADS[size], claimedIndex, hash, hashes);
        expect([-1, 0, ...SIZES.slice(0, size)].filter((claimedIndex) => isAccepted(claimedIndex, proof))).toEqual([
          index,
        ]);
        expect(listCorruptedProofs(proof).filter((hashes) => isAccepted(index, hashes))).toEqual([]);
        expect(isAccepted(index, proof, flipBit(LEAF_HASHES[index]))).toBe(false);
      }
    }
  });

  test('has a consistency proof from each smaller tree, which fails for a fork', () => {
    for (const size of SIZES) {
      const tree = new ProofTree(LEAF_HASHES.slice(0, size));
      for (const earlier of TREE_HEADS.slice(1, size + 1)) {
        const proof = proveConsistency(tree, earlier.size);
        const isAccepted = (from, hashes) => verifyConsistency(nodeCrypto, from, TREE_HEADS[size], hashes);
        expect(isAccepted(earlier, proof)).toBe(true);
        expect(listCorruptedProofs(proof).filter((hashes) => isAccepted(earlier, hashes))).toEqual([]);
        expect(isAccepted({ ...earlier, root: flipBit(earlier.root) }, proof)).toBe(false);
      }
    }
  });
});

test('an inner node with the rest of its audit path does not verify as a leaf', () => {
  const proof = proveInclusion(new ProofTree(LEAF_HASHES.slice(0, 8)), 0).slice(1);
  const innerHash = computeRootHash(LEAF_HASHES.slice(0, 2));
  expect(verifyInclusion(nodeCrypto, { ...TREE_HEADS[8], size: 4 }, 0, innerHash, proof)).toBe(true);
  for (let index = 0; index < 8; index++)
    expect(verifyInclusion(nodeCrypto, TREE_HEADS[8], index, innerHash, proof)).toBe(false);
});

describe.skipIf(!hasCorpus)('the transparency-dev vectors', () => {
  const decodeField = (text) => Buffer.from(text ?? '', 'base64');
  const verifiers = {
    inclusion: (vector, proof) =>
      verifyInclusion(
        nodeCrypto,
        { size: vector.treeSize, root: decodeField(vector.root) },
        vector.leafIdx,
        decodeField(vector.leafHash),
        proof,
      ),
    consistency: (vector, proof) =>
      verifyConsistency(
        nodeCrypto,
        { size: vector.size1, root: decodeField(vector.root1) },
        { size: vector.size2, root: decodeField(vector.root2) },
        proof,
      ),
  };

  test.each(Object.keys(verifiers))('all 98 %s vectors give the expected result', (kind) => {
    const names = readdirSync(getCorpusPath('merkle-vectors', kind), { recursive: true }).filter((name) =>
      name.endsWith('.json'),
    );
    expect(names).toHaveLength(98);
    for (const name of names) {
      const vector = JSON.parse(readFileSync(getCorpusPath('merkle-vectors', kind, name), 'utf8'));
      expect(verifiers[kind](vector, (vector.proof ?? []).map(decodeField)), name).toBe(!vector.wantErr);
    }
  });
});
