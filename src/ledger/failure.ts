// Verification failures, and the detection of text conversions, which are reverted or reported but are not tampering.

import type { ErrorCode } from '../core/error-codes.ts';
import { UnstompError } from '../core/errors.ts';

/** A scan read a source that the verifier was not given, so the scan is neither reproduced nor contradicted. */
export const SOURCE_NOT_GIVEN = 'source-not-given';

/** An editor, e-mail or Git changed the encoding or the line endings of a file. */
export const TEXT_CONVERTED = 'text-converted';

export interface Failure {
  /** Stable across releases. docs/ledger.md lists every code. */
  readonly code: ErrorCode;
  /** The leaf index, or null if the failure is not specific to one leaf. */
  readonly leaf: number | null;
  readonly message: string;
}

/** Converts an `UnstompError` to a `Failure` at index `leaf`. Rethrows any other `error`. */
export function createFailure(error: unknown, leaf: number | null): Failure {
  if (!(error instanceof UnstompError)) throw error;
  return { code: error.code, leaf, message: error.message };
}

export function formatFailure({ leaf, message }: Pick<Failure, 'leaf' | 'message'>): string {
  return leaf === null ? message : `leaf ${leaf}: ${message}`;
}

export function createConversionError(description: string, problem: string, remedy: string): UnstompError {
  return new UnstompError(
    TEXT_CONVERTED,
    `${description} ${problem}, as happens in an editor, in e-mail or in Git; ${remedy}`,
  );
}

/** Throws if `text` starts with a UTF-16 byte-order mark that was decoded as UTF-8. */
export function rejectUtf16(text: string, description: string): void {
  if (/^\uFFFD\uFFFD.?\0/s.test(text))
    throw createConversionError(description, 'was saved as UTF-16', 'save it as UTF-8');
}

/** Throws if the em dash that starts a signature line in `text` was converted to another code page. */
export function rejectReencodedDash(text: string, description: string): void {
  if (/\n(?:\uFFFD|[?-]|â€”|ΓÇö) /.test(text))
    throw createConversionError(description, 'was re-encoded and lost its em dash', 'get a copy in UTF-8');
}

/**
 * Removes a byte-order mark from `text`, and converts CRLF to LF if every line has CRLF. A single-byte edit can produce
 * neither, so it is still detected.
 */
export function undoTextConversion(text: string, description: string): string {
  rejectUtf16(text, description);
  const textWithoutBom = text.replace(/^\uFEFF/, '');
  return /(?<!\r)\n/.test(textWithoutBom) ? textWithoutBom : textWithoutBom.replaceAll('\r\n', '\n');
}
