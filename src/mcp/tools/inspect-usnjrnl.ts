import { z } from 'zod';
import { inspectUsnJrnl } from '../../case/query/inspect-usnjrnl.ts';
import {
  imagePath,
  mftRecord,
  pageFields,
  pageToken,
  scanFields,
  stringArgument,
  time,
  untrusted,
  volume,
} from '../schemas.ts';
import { defineTool, Page } from './tool.ts';

const PAGE_SIZE = 50;

export const inspectUsnJrnlTool = defineTool({
  title: 'Read the change journal',
  description:
    'One page of $UsnJrnl:$J in order, for one $MFT record, a time range, or both, with each path as it was then. ' +
    'Use it to see when a file was really created, or what else happened at that moment. BASIC_INFO_CHANGE means ' +
    'that times or attributes were set, and has no values. Records are reused: tell files apart by sequence.',
  input: z.strictObject({
    image_path: imagePath,
    mft_record: mftRecord.optional(),
    from: stringArgument.optional().describe('Earliest time, such as 2024-05-01T13:00:00Z'),
    to: stringArgument.optional().describe('Latest time'),
    volume,
    page_token: pageToken,
  }),
  output: z.strictObject({
    ...scanFields,
    volume: untrusted,
    records: z.array(
      z.strictObject({
        usn: z.number(),
        time,
        record: z.number(),
        sequence: z.number(),
        path: untrusted,
        reasons: z.array(z.string()),
      }),
    ),
    ...pageFields,
  }),
  async run(workspace, { image_path, mft_record, from, to, volume, page_token }, progress) {
    const { firewall } = workspace;
    const { scan, scanIdentity } = await workspace.getScan(image_path, progress);
    const query = { volume, record: mft_record, from, to };
    const page = new Page(['journal', scanIdentity.scan, query], page_token, PAGE_SIZE);
    const matches = inspectUsnJrnl(scan.examination, { ...query, skip: page.start, limit: page.size });
    return {
      ...scanIdentity,
      volume: firewall.markPath(matches.volume),
      records: matches.records.map(({ usn, time, record, sequence, path, reasons }) => ({
        usn,
        time,
        record,
        sequence,
        path: firewall.markPath(path),
        reasons: [...reasons],
      })),
      ...page.getPageFields(matches.total),
    };
  },
});
