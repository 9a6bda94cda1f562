import { toDataView } from '../../evidence/byte-source.ts';
import { readUint64 } from '../columns.ts';
import { applyFixups } from '../fixup.ts';

const RestartPage = {
  SystemPageSize: 0x10,
  LogPageSize: 0x14,
  RestartOffset: 0x18,
  MinorVersion: 0x1a,
  MajorVersion: 0x1c,
} as const;

const RestartArea = {
  CurrentLsn: 0x00,
  SeqNumberBits: 0x10,
  FileSize: 0x18,
  RecordHeaderLength: 0x24,
  LogPageDataOffset: 0x26,
  End: 0x28,
} as const;

const RecordPage = {
  Signature: 0x44524352,
  LastLsn: 0x08,
  /** A version 1.1 tail page stores the file offset of its target page here, instead of the last LSN. */
  FileOffsetV1: 0x8,
  LastEndLsn: 0x20,
  FileOffsetV2: 0x3c,
} as const;

/** Other page sizes are not supported. Windows on x86 and Arm does not write them. */
export const LOG_PAGE_BYTES = 4096;
export const LOG_RECORD_HEADER_BYTES = 0x30;

export interface LogGeometry {
  readonly version: '1.1' | '2.0';
  readonly currentLsn: number;
  /** An LSN is `wrapCount * lsnsPerWrap + fileOffset / 8`. */
  readonly lsnsPerWrap: number;
  readonly pageCount: number;
  /** Pages between the restart pages and this one are tail pages: copies of the most recently written pages. */
  readonly firstCircularPage: number;
  readonly dataOffset: number;
}

/** Parses the newer of the two restart pages of `log`. Returns undefined if neither is valid. */
export function readLogGeometry(log: Buffer): LogGeometry | undefined {
  const pages = [0, LOG_PAGE_BYTES].flatMap(
    (offset) => parseRestartPage(log.subarray(offset, offset + LOG_PAGE_BYTES)) ?? [],
  );
  return pages.sort((a, b) => b.currentLsn - a.currentLsn)[0];
}

function parseRestartPage(page: Buffer): LogGeometry | undefined {
  const view = toDataView(page);
  if (page.length < LOG_PAGE_BYTES || !['RSTR', 'CHKD'].includes(page.toString('latin1', 0, 4))) return undefined;
  const area = view.getUint16(RestartPage.RestartOffset, true);
  if (!applyFixups(view, 0, LOG_PAGE_BYTES) || area + RestartArea.End > LOG_PAGE_BYTES) return undefined;
  const version = `${view.getUint16(RestartPage.MajorVersion, true)}.${view.getUint16(RestartPage.MinorVersion, true)}`;
  const lsnsPerWrap = 2 ** (64 - view.getUint32(area + RestartArea.SeqNumberBits, true));
  const fileSize = readUint64(view, area + RestartArea.FileSize);
  const dataOffset = view.getUint16(area + RestartArea.LogPageDataOffset, true);
  const isValid =
    view.getUint32(RestartPage.SystemPageSize, true) === LOG_PAGE_BYTES &&
    view.getUint32(RestartPage.LogPageSize, true) === LOG_PAGE_BYTES &&
    view.getUint16(area + RestartArea.RecordHeaderLength, true) === LOG_RECORD_HEADER_BYTES &&
    lsnsPerWrap <= 2 ** 32 &&
    fileSize <= 8 * lsnsPerWrap &&
    dataOffset % 8 === 0 &&
    dataOffset < LOG_PAGE_BYTES / 2;
  if (!isValid || (version !== '1.1' && version !== '2.0')) return undefined;
  return {
    version,
    currentLsn: readUint64(view, area + RestartArea.CurrentLsn),
    lsnsPerWrap,
    pageCount: Math.floor(fileSize / LOG_PAGE_BYTES),
    firstCircularPage: version === '1.1' ? 4 : 34,
    dataOffset,
  };
}

export interface LogPage {
  /** Byte offset of this copy in the file. For a tail page, it differs from the offset of the target page. */
  readonly position: number;
  /** LSN of the last record that starts on this page or, if none does, of the record that spans it. */
  readonly lastLsn: number;
}

export interface LogPages {
  /** By target page number. */
  readonly pages: ReadonlyMap<number, LogPage>;
  readonly damagedPageCount: number;
}

/** Applies fixups to every page in place. A tail page replaces its target page if it is newer. */
export function readLogPages(log: Buffer, geometry: LogGeometry): LogPages {
  const view = toDataView(log);
  const pages = new Map<number, LogPage>();
  let damagedPageCount = 0;
  for (let page = Math.min(geometry.pageCount, Math.floor(log.length / LOG_PAGE_BYTES)) - 1; page >= 2; page--) {
    const position = page * LOG_PAGE_BYTES;
    const signature = view.getUint32(position, true);
    if (signature === 0xffffffff || signature === 0) continue;
    if (signature !== RecordPage.Signature || !applyFixups(view, position, LOG_PAGE_BYTES)) {
      damagedPageCount++;
      continue;
    }
    const { targetPage, lastLsn } = getPageTarget(view, page, geometry);
    const isInCircularArea =
      Number.isInteger(targetPage) && targetPage >= geometry.firstCircularPage && targetPage < geometry.pageCount;
    if (isInCircularArea && lastLsn > (pages.get(targetPage)?.lastLsn ?? 0))
      pages.set(targetPage, { position, lastLsn });
  }
  return { pages, damagedPageCount };
}

function getPageTarget(view: DataView, page: number, geometry: LogGeometry): { targetPage: number; lastLsn: number } {
  const offset = page * LOG_PAGE_BYTES;
  const lastLsn = readUint64(view, offset + RecordPage.LastLsn);
  if (page >= geometry.firstCircularPage) return { targetPage: page, lastLsn };
  if (geometry.version === '2.0')
    return { targetPage: view.getUint32(offset + RecordPage.FileOffsetV2, true) / LOG_PAGE_BYTES, lastLsn };
  return {
    targetPage: readUint64(view, offset + RecordPage.FileOffsetV1) / LOG_PAGE_BYTES,
    lastLsn: readUint64(view, offset + RecordPage.LastEndLsn),
  };
}
