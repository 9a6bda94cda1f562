import { configure, ERR_INVALID_PASSWORD, type FileEntry, Reader, ZipReader } from '@zip.js/zip.js';
import { getErrorMessage } from '../../core/errors.ts';
import { type ByteSource, readBytes } from '../byte-source.ts';
import { DEFLATED, inflateChunks } from './zip-entry.ts';

// By default zip.js limits the number of open entries, and a further one waits for seconds.
configure({ useWebWorkers: false, maxWorkers: Number.MAX_SAFE_INTEGER });

class SourceReader extends Reader<ByteSource> {
  readonly #source: ByteSource;

  constructor(source: ByteSource) {
    super(source);
    this.#source = source;
    this.size = source.size;
  }

  override async readUint8Array(position: number, length: number): Promise<Uint8Array> {
    const bytes = await readBytes(this.#source, position, Math.min(length, this.size - position));
    return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
  }
}

/** Decodes the entries that Node's zlib cannot: encrypted and Deflate64. `index` is the central directory index. */
export class ZipDecoder {
  readonly #entries: readonly FileEntry[];

  private constructor(entries: readonly FileEntry[]) {
    this.#entries = entries;
  }

  static async open(source: ByteSource): Promise<ZipDecoder> {
    const reader = new ZipReader(new SourceReader(source));
    return new ZipDecoder((await reader.getEntries()) as FileEntry[]);
  }

  async checkPassword(index: number, password: string): Promise<boolean> {
    try {
      await this.#entries[index].getData(new WritableStream(), { password, checkPasswordOnly: true });
      return true;
    } catch (error) {
      if (getErrorMessage(error) === ERR_INVALID_PASSWORD) return false;
      throw error;
    }
  }

  /** Throws after the last chunk if the authentication code of an AES entry is wrong. */
  async *readChunks(index: number, password?: string): AsyncGenerator<Buffer> {
    let abortStream = (_: unknown) => {};
    const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>({
      start(controller) {
        abortStream = (error) => controller.error(error);
      },
    });
    const entry = this.#entries[index];
    // zip.js inflates in small chunks, which takes three times as long as zlib.
    const isDeflated = entry.compressionMethod === DEFLATED;
    const completion = entry.getData(writable, { password, passThrough: isDeflated && 'compressed' });
    completion.catch(abortStream);
    for await (const chunk of isDeflated ? inflateChunks(readable, entry.uncompressedSize) : readable)
      yield Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
    await completion;
  }
}
