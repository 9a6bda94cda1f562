import type { ErrorCode } from './error-codes.ts';

/** An error that the user can act on. `message` is one line that names the cause. No stack trace is printed. */
export class UnstompError extends Error {
  override readonly name = 'UnstompError';

  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Matches the out-of-memory messages of V8, Node and the operating system. */
const OUT_OF_MEMORY_MESSAGE =
  /^(Array buffer allocation failed|Failed to allocate memory|ENOMEM\b|Worker terminated due to reaching memory limit|WebAssembly\.\S+ (Out of memory|could not allocate))/i;

export function getErrorMessage(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  if (!OUT_OF_MEMORY_MESSAGE.test(error.message)) return error.message;
  return 'there is not enough memory; close other programs, use a machine with more, or sweep with --workers 1';
}

/** Wraps the `error` of a failed write. `description` names the destination, such as a path. */
export function createWriteError(error: unknown, description: string): UnstompError {
  if ((error as { code?: string }).code === 'ENOSPC') {
    return new UnstompError('disk-full', `cannot write ${description}: the disk is full`, { cause: error });
  }
  // Node formats a system error as `CODE: reason, syscall 'path'`.
  const reason = getErrorMessage(error).replace(/^\w+: ([^,]+),.*/s, '$1');
  return new UnstompError('cannot-write', `cannot write ${description}: ${reason}`, { cause: error });
}

/** Returns a rejection handler that rethrows, adding `path` to the message of an `UnstompError` that lacks it. */
export function prefixErrorWithPath(path: string): (error: unknown) => never {
  return (error) => {
    throw error instanceof UnstompError && !error.message.includes(path)
      ? new UnstompError(error.code, `${path}: ${error.message}`, { cause: error })
      : error;
  };
}
