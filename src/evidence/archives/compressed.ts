import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { getErrorMessage, UnstompError } from '../../core/errors.ts';
import { type ByteSource, iterateChunks } from '../byte-source.ts';
import type { EvidenceFiles } from '../files.ts';
import { getMemberName, type Member, peekMember, readMemberOnce } from '../members.ts';
import { detectContentType } from '../signatures.ts';

export const COMPRESSED_EXTENSION = /(?<=.)\.(?:gz|xz)$/i;

/** Extracts a gzip or xz `source` to a temporary file. Returns any other `source` unchanged. */
export async function decompressSource(
  source: ByteSource,
  files: EvidenceFiles,
  signal?: AbortSignal,
): Promise<ByteSource> {
  const contentType = await detectContentType(source);
  return contentType === 'gzip' || contentType === 'xz'
    ? files.spillToDisk(decompressChunks(source, contentType), signal)
    : source;
}

/** Presents a `member` such as `$MFT.gz` as `$MFT`. It is decompressed on the first `open`. */
export function wrapCompressedMember(member: Member, files: EvidenceFiles, signal?: AbortSignal): Member {
  if (!COMPRESSED_EXTENSION.test(getMemberName(member))) return member;
  let source: Promise<ByteSource> | undefined;
  const decompress = async () => {
    const contentType = await peekMember(member, detectContentType);
    if (contentType === 'gzip' || contentType === 'xz')
      return readMemberOnce(member, (compressed) =>
        files.spillToDisk(decompressChunks(compressed, contentType), signal),
      );
    return member.openSeekable?.() ?? member.open();
  };
  return {
    path: [...member.path.slice(0, -1), getMemberName(member).replace(COMPRESSED_EXTENSION, '')],
    isLink: member.isLink,
    isLocked: () => member.isLocked?.() ?? false,
    open: () => (source ??= decompress()),
  };
}

async function* decompressChunks(source: ByteSource, contentType: 'gzip' | 'xz'): AsyncGenerator<Uint8Array> {
  const compressed = Readable.from(iterateChunks(source), { highWaterMark: 1 });
  try {
    if (contentType === 'gzip') yield* pipeline(compressed, createGunzip({ chunkSize: 1 << 20 }), () => {});
    else {
      const { default: xz } = await import('xz-decompress');
      yield* new xz.XzReadableStream(Readable.toWeb(compressed) as ReadableStream<Uint8Array>);
    }
  } catch (error) {
    if (error instanceof UnstompError) throw error;
    throw new UnstompError(
      'bad-archive',
      `the ${contentType} file is damaged or truncated (${getErrorMessage(error)}); get a whole copy`,
      { cause: error },
    );
  }
}
