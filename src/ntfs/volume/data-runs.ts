import { UnstompError } from '../../core/errors.ts';
import { createBlockSource } from '../../evidence/block-source.ts';
import { type ByteSource, type Extent, findExtentIndex, joinExtents } from '../../evidence/byte-source.ts';
import { AttributeHeader, NonResidentHeader } from '../mft/file-record.ts';
import { decompressLznt1 } from './lznt1.ts';

/** Decodes the mapping pairs of the nonresident attribute at `attribute`. Each LCN is relative to the previous run. */
export function parseDataRuns(view: DataView, attribute: number, volume: ByteSource, clusterSize: number): Extent[] {
  const end = attribute + view.getUint32(attribute + AttributeHeader.Length, true);
  const extents: Extent[] = [];
  let lcn = 0;
  let offset = attribute + view.getUint16(attribute + NonResidentHeader.MappingPairsOffset, true);
  while (offset < end && view.getUint8(offset) !== 0) {
    const lengthBytes = view.getUint8(offset) & 0xf;
    const deltaBytes = view.getUint8(offset) >> 4;
    const next = offset + 1 + lengthBytes + deltaBytes;
    if (lengthBytes === 0 || lengthBytes > 8 || deltaBytes > 8 || next > end) throw createDataRunError(offset);
    const length = readSignedInteger(view, offset + 1, lengthBytes) * clusterSize;
    if (deltaBytes > 0) lcn += readSignedInteger(view, offset + 1 + lengthBytes, deltaBytes);
    if (length <= 0 || lcn < 0) throw createDataRunError(offset);
    extents.push(deltaBytes === 0 ? { position: 0, length } : { source: volume, position: lcn * clusterSize, length });
    offset = next;
  }
  return extents;
}

function readSignedInteger(view: DataView, offset: number, bytes: number): number {
  let value = view.getInt8(offset + bytes - 1);
  for (let byte = bytes - 2; byte >= 0; byte--) value = value * 256 + view.getUint8(offset + byte);
  return value;
}

function createDataRunError(offset: number): UnstompError {
  return new UnstompError('bad-run-list', `the data run at record offset ${offset} has an invalid length or LCN`);
}

/**
 * Opens an NTFS-compressed stream with compression units of `unitBytes`. A fully allocated unit is stored uncompressed,
 * a fully sparse unit is zeros, and a unit that ends in a sparse run is LZNT1.
 */
export function openCompressedStream(runs: readonly Extent[], unitBytes: number): ByteSource {
  const source = joinExtents(runs);
  const starts = [0];
  for (const { length } of runs) starts.push(starts[starts.length - 1] + length);
  const unpack = (stored: Buffer) => decompressLznt1(stored, unitBytes);
  return createBlockSource(source.size, unitBytes, (unit) => {
    const position = unit * unitBytes;
    let run = findExtentIndex(starts, position);
    while (runs[run]?.source && starts[run] < position + unitBytes) run++;
    const length = starts[run] - position;
    if (length <= 0) return undefined;
    return length >= unitBytes || !runs[run] ? { source, position } : { source, position, encoded: { length, unpack } };
  });
}
