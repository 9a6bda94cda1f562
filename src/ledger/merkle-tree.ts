// The Merkle tree of RFC 6962: hashing (section 2.1), audit paths (2.1.1) and consistency proofs (2.1.2). Proofs are
// verified here because the verifier of merkletreejs ignores the leaf index and the tree size.

import type { CryptoProvider } from './crypto-provider.ts';
import { areBytesEqual } from './encoding.ts';

export const HASH_BYTES = 32;
const LEAF_PREFIX = Uint8Array.of(0);
const NODE_PREFIX = Uint8Array.of(1);

export function hashLeaf({ sha256 }: CryptoProvider, line: Uint8Array): Uint8Array {
  return sha256(LEAF_PREFIX, line);
}

export function hashChildren({ sha256 }: CryptoProvider, ...children: Uint8Array[]): Uint8Array {
  return sha256(NODE_PREFIX, ...children);
}

/** Stores one complete subtree's hash for each set bit of `size`, which suffices to append and to compute the root. */
export class CompactMerkleTree {
  size = 0;
  readonly #subtreeHashes: Uint8Array[] = [];
  readonly #cryptoProvider: CryptoProvider;

  constructor(cryptoProvider: CryptoProvider) {
    this.#cryptoProvider = cryptoProvider;
  }

  appendLeafHash(leafHash: Uint8Array): void {
    let subtreeHash = leafHash;
    for (let size = this.size++; size % 2 === 1; size = (size - 1) / 2) {
      subtreeHash = hashChildren(this.#cryptoProvider, this.#subtreeHashes.pop() as Uint8Array, subtreeHash);
    }
    this.#subtreeHashes.push(subtreeHash);
  }

  clone(): CompactMerkleTree {
    const copy = new CompactMerkleTree(this.#cryptoProvider);
    copy.size = this.size;
    copy.#subtreeHashes.push(...this.#subtreeHashes);
    return copy;
  }

  getRootHash(): Uint8Array {
    if (this.size === 0) return this.#cryptoProvider.sha256();
    return this.#subtreeHashes.reduceRight((right, left) => hashChildren(this.#cryptoProvider, left, right));
  }
}

export interface TreeHead {
  readonly size: number;
  readonly root: Uint8Array;
}

/** Every node of a non-empty tree. `levels` starts with the leaf hashes and ends with the root. */
export interface FullTree {
  readonly size: number;
  readonly levels: readonly (readonly Uint8Array[])[];
}

/** Returns the audit path of the leaf at `index`. */
export function proveInclusion(tree: FullTree, index: number): Uint8Array[] {
  return getSiblingHashes(tree, 0, index);
}

/** Returns whether the audit path `proof` leads from `leafHash`, at `index` in a tree of `size` leaves, to `root`. */
export function verifyInclusion(
  cryptoProvider: CryptoProvider,
  { size, root }: TreeHead,
  index: number,
  leafHash: Uint8Array,
  proof: readonly Uint8Array[],
): boolean {
  if (!(index >= 0 && index < size) || !haveHashLength([leafHash, ...proof])) return false;
  const path = listSiblings(0, index, size);
  if (path.length !== proof.length) return false;
  const hashWithSibling = (childHash: Uint8Array, { isLeft }: Sibling, pathIndex: number) =>
    isLeft
      ? hashChildren(cryptoProvider, proof[pathIndex], childHash)
      : hashChildren(cryptoProvider, childHash, proof[pathIndex]);
  return areBytesEqual(path.reduce(hashWithSibling, leafHash), root);
}

/** Returns the consistency proof from the first `earlierSize` leaves to `tree`. `earlierSize` must be positive. */
export function proveConsistency(tree: FullTree, earlierSize: number): Uint8Array[] {
  if (earlierSize === tree.size) return [];
  const { level, index } = findLastCompleteSubtree(earlierSize);
  return [...(index === 0 ? [] : [tree.levels[level][index]]), ...getSiblingHashes(tree, level, index)];
}

/** Returns whether the consistency `proof` shows that the leaves of `earlier` are a prefix of those of `later`. */
export function verifyConsistency(
  cryptoProvider: CryptoProvider,
  earlier: TreeHead,
  later: TreeHead,
  proof: readonly Uint8Array[],
): boolean {
  if (!(earlier.size > 0 && earlier.size <= later.size)) return false;
  if (earlier.size === later.size) return proof.length === 0 && areBytesEqual(earlier.root, later.root);
  const { level, index } = findLastCompleteSubtree(earlier.size);
  // The proof starts with the hash of the earlier tree's last complete subtree, unless that is the earlier root.
  const hashes = index === 0 ? [earlier.root, ...proof] : proof;
  const path = listSiblings(level, index, later.size);
  if (hashes.length !== path.length + 1 || !haveHashLength(hashes)) return false;
  let earlierRoot = hashes[0];
  let laterRoot = hashes[0];
  for (const [pathIndex, { isLeft }] of path.entries()) {
    const sibling = hashes[pathIndex + 1];
    if (isLeft) earlierRoot = hashChildren(cryptoProvider, sibling, earlierRoot);
    laterRoot = isLeft
      ? hashChildren(cryptoProvider, sibling, laterRoot)
      : hashChildren(cryptoProvider, laterRoot, sibling);
  }
  return areBytesEqual(earlierRoot, earlier.root) && areBytesEqual(laterRoot, later.root);
}

/** `level` is the height above the leaves, and `index` the position within that level. */
interface NodePosition {
  readonly level: number;
  readonly index: number;
}

interface Sibling extends NodePosition {
  readonly isLeft: boolean;
}

/** Lists the siblings on the path from a node to the root. The last node of a level may have none, and is promoted. */
function listSiblings(startLevel: number, startIndex: number, size: number): Sibling[] {
  const path: Sibling[] = [];
  for (let level = startLevel, index = startIndex; 2 ** level < size; level++, index = Math.floor(index / 2)) {
    if (index % 2 === 1) path.push({ level, index: index - 1, isLeft: true });
    else if ((index + 1) * 2 ** level < size) path.push({ level, index: index + 1, isLeft: false });
  }
  return path;
}

function getSiblingHashes({ size, levels }: FullTree, startLevel: number, startIndex: number): Uint8Array[] {
  return listSiblings(startLevel, startIndex, size).map(({ level, index }) => levels[level][index]);
}

/** Returns the largest complete subtree that ends with leaf `size - 1`. */
function findLastCompleteSubtree(size: number): NodePosition {
  let level = 0;
  while (size % 2 ** (level + 1) === 0) level++;
  return { level, index: size / 2 ** level - 1 };
}

function haveHashLength(hashes: readonly Uint8Array[]): boolean {
  return hashes.every(({ length }) => length === HASH_BYTES);
}
