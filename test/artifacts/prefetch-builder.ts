import { StructWriter } from '../../synthetic-case/disk/struct.ts';

const WINDOWS_10 = { runsOffset: 128, fileBytes: 32, pathOffset: 12, volumeBytes: 96 };
const LAYOUTS = {
  17: { runsOffset: 120, fileBytes: 20, pathOffset: 8, volumeBytes: 40 },
  23: { ...WINDOWS_10, volumeBytes: 104 },
  26: { ...WINDOWS_10, volumeBytes: 104 },
  30: WINDOWS_10,
  31: WINDOWS_10,
};
const FILES_OFFSET = 304;

/** Builds a Prefetch file. Each of `files` is a path from the volume root and an optional record number. */
export function buildPrefetch(name: string, runs: bigint[], files, serial = 0x1234, version = 30): Buffer {
  const { runsOffset, fileBytes, pathOffset, volumeBytes } = LAYOUTS[version];
  const device =
    version < 30 ? '\\DEVICE\\HARDDISKVOLUME2' : `\\VOLUME{01d0000000000000-${serial.toString(16).padStart(8, '0')}}`;
  const paths = files.map(([path]) => device + path);
  const pathsOffset = FILES_OFFSET + fileBytes * files.length;
  const volumesOffset = pathsOffset + 2 * paths.join('').length;
  const size = volumesOffset + volumeBytes + 2 * device.length;
  const writer = new StructWriter(size).u32(version).text('SCCA', 'latin1').u32(17).u32(size).text(name);
  writer.seek(84).u32(FILES_OFFSET).u32(files.length);
  writer
    .seek(100)
    .u32(pathsOffset)
    .u32(volumesOffset - pathsOffset);
  writer.u32(volumesOffset).u32(1);
  for (const [index, run] of runs.entries()) writer.seek(runsOffset + 8 * index).u64(run);
  for (const [index, [, record]] of files.entries()) {
    writer.seek(FILES_OFFSET + fileBytes * index + pathOffset);
    writer.u32(2 * paths.slice(0, index).join('').length);
    writer.u32(paths[index].length).u32(0);
    if (record && version > 17) writer.reference({ record, sequence: 1 });
  }
  writer.seek(pathsOffset).text(paths.join('')).u32(volumeBytes).u32(device.length).u64(0).u32(serial);
  return writer.seek(volumesOffset + volumeBytes).text(device).buffer;
}

/** Wraps `prefetch` in the MAM format with literals only: each byte is its own 8-bit Huffman code. */
export function compressPrefetch(prefetch: Buffer): Buffer {
  const header = new StructWriter(8 + 256)
    .text('MAM\x04', 'latin1')
    .u32(prefetch.length)
    .bytes(Buffer.alloc(128, 0x88));
  return Buffer.concat([header.buffer, Buffer.concat([prefetch], prefetch.length + 4).swap16()]);
}
