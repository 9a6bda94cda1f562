// The encoding and the signature of one line of leaves.jsonl. docs/ledger.md specifies the format.

import { concatBytes } from '@noble/hashes/utils.js';
import { UnstompError } from '../core/errors.ts';
import { type CanonicalWriter, canonicalizeJson } from './canonical-json.ts';
import type { SignedMessage, VerifySignature } from './crypto-provider.ts';
import { decodeBase64, decodeUtf8, encodeUtf8 } from './encoding.ts';
import { createConversionError } from './failure.ts';

const LEAF_VERSION = 1;
/** A verdict leaf has a few thousand bytes. */
export const MAX_LEAF_BYTES = 16 << 20;
/** Replaces a missing newline or invalid UTF-8. A valid leaf contains no NUL, so a marked line fails verification. */
export const CORRUPTION_MARKER = '\0';
const CLOSING_BRACE = 0x7d;
const BODY_PREFIX = '{"body":';
/** Has the length of a signature in base64. */
const SIGNATURE_PLACEHOLDER = '='.repeat(88);
const LINE_SUFFIX = `","version":${LEAF_VERSION}}`;
/** The distance in bytes from the start of the signature to the end of the line. */
export const SIGNATURE_OFFSET_FROM_END = SIGNATURE_PLACEHOLDER.length + LINE_SUFFIX.length;

/** One entry of the log. `body` is opaque to the ledger. */
export interface Leaf<Body = unknown> {
  readonly version: typeof LEAF_VERSION;
  readonly index: number;
  readonly body: Body;
  readonly signature: string;
}

/**
 * Returns the prefix and the body that the signature of `line` covers. The prefix contains NUL and a checkpoint's
 * origin never does, which separates the two signature domains.
 */
export function getSignedParts(line: Uint8Array, origin: string, index: number): Uint8Array[] {
  const body = line.subarray(BODY_PREFIX.length, line.length - formatLineEnd(index).length);
  return [encodeUtf8(`unstomp leaf v${LEAF_VERSION}\0${origin}\0${index}\0`), body];
}

/** Writes the canonical JSON of a leaf, with its keys in RFC 8785 order and a placeholder for the signature. */
export function writeUnsignedLine(writer: CanonicalWriter, index: number, body: unknown): void {
  writer.writeAscii(BODY_PREFIX);
  writer.writeValue(body);
  writer.writeAscii(formatLineEnd(index));
}

/** Returns the part of an unsigned line that follows the body. */
function formatLineEnd(index: number): string {
  return `,"index":${index},"signature":"${SIGNATURE_PLACEHOLDER}${LINE_SUFFIX}`;
}

export interface UnverifiedLeaf extends SignedMessage {
  readonly leaf: Leaf;
}

/** Throws unless `line` is the canonical JSON of a leaf, which also excludes duplicate keys. Verifies no signature. */
export function parseLeaf(line: Uint8Array, origin: string): UnverifiedLeaf {
  try {
    const text = decodeUtf8(line);
    const leaf: Leaf = JSON.parse(text);
    const { body = null, index } = leaf;
    const signature = decodeBase64(leaf.signature);
    const isWellFormedBody = Number.isSafeInteger(index) && signature?.length === 64 && line.length <= MAX_LEAF_BYTES;
    if (
      isWellFormedBody &&
      canonicalizeJson({ body, index, signature: leaf.signature, version: LEAF_VERSION }) === text
    ) {
      return { leaf, message: concatBytes(...getSignedParts(line, origin, index)), signature };
    }
  } catch {
    // Reported below as `leaf-malformed`.
  }
  rejectConvertedLine(line);
  const message =
    line.at(-1) === CORRUPTION_MARKER.charCodeAt(0)
      ? 'the line is truncated'
      : 'the line is not the canonical JSON of a version 1 leaf';
  throw new UnstompError('leaf-malformed', message);
}

/** Parses `line`, and throws unless it was signed for `index` in the log `origin`. */
export function verifyLeafLine(line: Uint8Array, index: number, origin: string, verify: VerifySignature): Leaf {
  const { leaf, message, signature } = parseLeaf(line, origin);
  if (!verify(message, signature)) throw createSignatureError();
  if (leaf.index !== index) throw createPositionError(leaf);
  return leaf;
}

export function createSignatureError(): UnstompError {
  return new UnstompError(
    'leaf-signature',
    'the signature does not match: the leaf was edited, or comes from another log',
  );
}

export function createPositionError({ index }: Leaf): UnstompError {
  return new UnstompError('leaf-position', `the line was signed as leaf ${index}: a leaf was added, removed or moved`);
}

/** Throws `text-converted` if `line` has a byte-order mark, a trailing CR or no newline. */
export function rejectConvertedLine(line: Uint8Array): void {
  if (line[0] === 0xef && line[1] === 0xbb && line[2] === 0xbf) {
    throw createConversionError('leaves.jsonl', 'has a byte-order mark', 'remove it');
  }
  if (line.at(-1) === CLOSING_BRACE) return;
  const trailingCharacter = /"version":1\}(.)$/s.exec(String.fromCharCode(...line.subarray(-16)))?.[1];
  if (trailingCharacter === '\r')
    throw createConversionError('leaves.jsonl', 'has CRLF line endings', 'convert them to LF');
  if (trailingCharacter === CORRUPTION_MARKER)
    throw createConversionError('leaves.jsonl', 'has lost its last newline', 'restore it');
}
