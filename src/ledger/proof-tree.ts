import { MerkleTree } from 'merkletreejs';
import { type FullTree, hashChildren } from './merkle-tree.ts';
import { nodeCrypto } from './node-crypto.ts';

/**
 * A non-empty RFC 6962 tree with every node, for generating proofs. Callers load it lazily, because of merkletreejs.
 */
export class ProofTree implements FullTree {
  readonly size: number;
  readonly levels: FullTree['levels'];

  constructor(leafHashes: readonly Uint8Array[]) {
    // Given leaf hashes, a hash function that adds the node prefix, and no options, merkletreejs follows RFC 6962.
    const tree = new MerkleTree([...leafHashes], (children: Uint8Array) => hashChildren(nodeCrypto, children));
    this.size = leafHashes.length;
    this.levels = tree.getLayers();
  }

  getRootHash(): Uint8Array {
    return this.levels[this.levels.length - 1][0];
  }
}
