export type VerifySignature = (message: Uint8Array, signature: Uint8Array) => boolean;

export interface SignedMessage {
  readonly message: Uint8Array;
  readonly signature: Uint8Array;
}

export interface BatchVerifier {
  /** Returns whether each signature in `batch` is valid. */
  verify(batch: readonly SignedMessage[]): Promise<boolean[]>;
  stop?(): void;
}

/** The primitives that verification needs. Implemented by `nodeCrypto` and `browserCrypto`. */
export interface CryptoProvider {
  sha256(...parts: Uint8Array[]): Uint8Array;
  /** Returns a strict RFC 8032 verifier for `publicKey`. */
  createVerifier(publicKey: Uint8Array): VerifySignature;
  /** Like `createVerifier`, but may use other threads if `signatureCount`, an estimate, is large. */
  createBatchVerifier(publicKey: Uint8Array, signatureCount: number): Promise<BatchVerifier>;
}

export function createSequentialVerifier(verify: VerifySignature): BatchVerifier {
  return { verify: async (batch) => batch.map(({ message, signature }) => verify(message, signature)) };
}
