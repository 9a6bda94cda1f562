import { z } from 'zod';
import { findContextEvents } from '../../case/query/context-events.ts';
import { type FileQuery, type FoundFile, findFiles } from '../../case/query/find-files.ts';
import { inspectMft } from '../../case/query/inspect-mft.ts';
import { locateVolume, type Target } from '../../case/query/locate.ts';
import { type QueryScope, resolveScope } from '../../case/query/scope.ts';
import { TIMELINE_SOURCES, type TimelineEvent, type TimelineSource } from '../../case/query/timeline/event.ts';
import { findEventEstimates, findInferredCreationEstimate } from '../../case/query/timeline/mft-feed.ts';
import { Timeline } from '../../case/query/timeline/timeline.ts';
import type { Examination } from '../../case/scan/examine.ts';
import { UnstompError } from '../../core/errors.ts';
import { FIELDS, formatTime } from '../../core/filetime.ts';
import type { JudgedVolume } from '../../engine/judged-volume.ts';
import { SystemRecord } from '../../ntfs/mft/file-record.ts';
import { normalizeVolumePath } from '../../ntfs/mft/path-pattern.ts';
import type { Firewall } from '../firewall.ts';
import {
  estimateFields,
  eventSchema,
  fileFields,
  imagePath,
  mftRecord,
  nonNegativeInteger,
  pageFields,
  pageToken,
  scanFields,
  stringArgument,
  time,
  times,
  untrusted,
  verdict,
  volume,
} from '../schemas.ts';
import { createFileView, getEstimateFields } from '../views.ts';
import { defineTool, Page } from './tool.ts';

const PAGE_SIZE = 25;

/** The result of `inspect_mft` for one record. */
const recordSchema = z.strictObject({
  ...fileFields,
  directory: z.boolean(),
  size: z.number(),
  damage: z.string().nullable(),
  si: times.nullable(),
  names: z.array(z.strictObject({ path: untrusted, namespace: z.string(), parent: z.number(), times })),
  logged: z.array(
    z.strictObject({
      lsn: z.number(),
      at: time.nullable(),
      finished: z.boolean(),
      changes: z.array(z.strictObject({ field: z.enum(FIELDS), before: time, after: time })),
    }),
  ),
  logged_total: nonNegativeInteger.describe('The number of $LogFile updates; logged has only the latest'),
  snapshots: z.array(z.strictObject({ name: untrusted, taken: time, created: time, modified: time })),
});

export type RecordView = z.infer<typeof recordSchema>;

function createRecordView(firewall: Firewall, examination: Examination, target: Target): RecordView {
  const detail = inspectMft(examination, target);
  return {
    ...createFileView(firewall, detail.volume, detail),
    directory: detail.directory,
    size: detail.size,
    damage: detail.damage,
    si: detail.si,
    names: detail.names.map(({ path, namespace, parent, times }) => ({
      path: firewall.markPath(path),
      namespace,
      parent,
      times,
    })),
    logged: detail.logged.map(({ lsn, embedded, finished, before, after }) => ({
      lsn,
      at: embedded?.time ?? null,
      finished,
      changes: FIELDS.filter((field) => before[field] !== after[field]).map((field) => ({
        field,
        before: before[field],
        after: after[field],
      })),
    })),
    logged_total: detail.loggedTotal,
    snapshots: detail.snapshots.map(({ name, taken, created, modified }) => ({
      name: firewall.markPath(name),
      taken,
      created,
      modified,
    })),
  };
}

/** False and null fields are omitted to keep pages small. */
const foundFileSchema = z.strictObject({
  record: z.number(),
  sequence: z.number(),
  path: untrusted,
  directory: z.literal(true).optional(),
  deleted: z.literal(true).optional(),
  gone: z.literal(true).optional().describe('Its record was reused, and only a journal has the file'),
  size: z.number().optional(),
  verdict: verdict.optional(),
  arrived: time.optional().describe('The inferred creation time on this volume'),
  created: time.optional().describe('As stored, where that differs from arrived'),
  modified: time.optional().describe('As stored'),
  event: z.string().optional().describe('Its first event in the window'),
  time: time.optional(),
  ...estimateFields,
});

/** The result of `inspect_mft` for a search. */
const searchSchema = z.strictObject({
  volume: untrusted,
  centre: time.optional().describe('The time that around resolves to'),
  centre_estimated: estimateFields.estimated,
  centre_sources: estimateFields.sources,
  nearby: z
    .array(eventSchema)
    .optional()
    .describe('The most relevant events within five minutes of it, from every source'),
  files: z.array(foundFileSchema).optional(),
  events: z.array(eventSchema).optional(),
  ...pageFields,
});

type SearchQuery = Omit<FileQuery, 'skip' | 'limit'> & { readonly sources?: readonly TimelineSource[] };

function createSearchView(
  firewall: Firewall,
  examination: Examination,
  search: SearchQuery,
  page: Page,
): z.infer<typeof searchSchema> {
  const judged = locateVolume(examination, search.volume);
  const query = { ...search, volume: judged.volume.name };
  const scope = resolveScope(examination, query);
  const centreEstimate = scope.centre?.file && findInferredCreationEstimate(judged, scope.centre.file.record);
  const commonFields = {
    volume: firewall.markPath(query.volume),
    ...(scope.centre && { centre: formatTime(scope.centre.time) }),
    ...(centreEstimate && { centre_estimated: true as const, centre_sources: [...centreEstimate.sources] }),
    ...(scope.centre &&
      page.start === 0 && {
        nearby: findNearbyEvents(judged, scope).map((event) => createEventView(firewall, judged, event)),
      }),
  };
  if (query.sources) {
    const path =
      query.folder === undefined ? query.name : `${normalizeVolumePath(query.folder)}\\**\\${query.name ?? '*'}`;
    const timeline = new Timeline(examination, { ...query, path });
    const events = page.slice(timeline).map((row) => createEventView(firewall, judged, { ...row, source: row.origin }));
    return { ...commonFields, events, ...page.getPageFields(timeline.length) };
  }
  const findPage = (name: string | undefined) =>
    findFiles(examination, { ...query, name, skip: page.start, limit: page.size });
  const { name } = query;
  const isLiteralName = name !== undefined && !/[*?\\/]/.test(name);
  const substringMatches = findPage(isLiteralName ? `*${name}*` : name);
  // Each search scans all names, so search for the exact name only if substring matches (skype.exe for pe.exe) could
  // push it off the first page.
  const exactMatches =
    isLiteralName && name.includes('.') && substringMatches.total > page.size ? findPage(name) : undefined;
  const { files, total } = exactMatches?.total ? exactMatches : substringMatches;
  return {
    ...commonFields,
    files: files.map((file) => createFoundFileView(firewall, judged, file)),
    ...page.getPageFields(total),
  };
}

function findNearbyEvents(judged: JudgedVolume, { centre, window }: QueryScope) {
  // If `centre` has no file, use the root directory, which is never listed as an event.
  const [events] = findContextEvents(judged, [centre?.file?.record ?? SystemRecord.Root], () => centre?.time);
  const [from, to] = [formatTime(window.from), formatTime(window.to)];
  return events.filter(({ time }) => from <= time && time <= to);
}

type ViewableEvent = Pick<TimelineEvent, 'time' | 'event' | 'record' | 'path'> & {
  source: string;
  detail?: string;
  arrived?: string | null;
};

function createEventView(
  firewall: Firewall,
  judged: JudgedVolume,
  { time, source, event, record, path, detail, arrived = null }: ViewableEvent,
) {
  return {
    time,
    source,
    event,
    record,
    path: firewall.markPath(path),
    ...(detail ? { detail: firewall.markMessage(detail.replaceAll('|', ' ')) } : {}),
    ...getEstimateFields(findEventEstimates(judged, { event, record, arrived })),
  };
}

function createFoundFileView(
  firewall: Firewall,
  judged: JudgedVolume,
  { reason: _, path, ...file }: FoundFile,
): z.infer<typeof foundFileSchema> {
  const created = file.created === file.arrived ? null : file.created;
  const sources = (file.estimated && findInferredCreationEstimate(judged, file.record)?.sources) ?? null;
  const presentEntries = Object.entries({ path: firewall.markPath(path), ...file, created, sources }).filter(
    ([, value]) => value !== null && value !== false,
  );
  return Object.fromEntries(presentEntries) as z.infer<typeof foundFileSchema>;
}

export const inspectMftTool = defineTool({
  title: 'Read one $MFT record, or search the volume',
  description:
    'With mft_record: that record’s facts, without judgement: its $STANDARD_INFORMATION times (si), every $FILE_NAME, ' +
    'the time changes in $LogFile, and what shadow copies hold. si earlier than $FILE_NAME is normal for copied and ' +
    'installed files: use detect_record for a verdict. With any of name, folder, from, to and around instead: one page ' +
    'of matching files, deleted ones too, each at its inferred creation time (arrived). around also gives the most ' +
    'relevant events nearby, such as what ran. It needs no journal.',
  input: z.strictObject({
    image_path: imagePath,
    mft_record: mftRecord.optional(),
    name: stringArgument.optional().describe('A name, part of one, or a path; * and ? are wildcards; any letter case'),
    folder: stringArgument.optional().describe('Anywhere under this directory'),
    from: stringArgument.optional().describe('Earliest time, such as 2024-05-01T13:00:00Z'),
    to: stringArgument.optional().describe('Latest time'),
    around: z
      .union([nonNegativeInteger, stringArgument])
      .optional()
      .describe('A time, or a record or path for its inferred creation time'),
    within: stringArgument.optional().describe('How far to each side of around; 10m by default'),
    sources: z
      .array(z.enum(TIMELINE_SOURCES))
      .min(1)
      .max(TIMELINE_SOURCES.length)
      .optional()
      .describe('List these sources’ events instead of files'),
    volume,
    page_token: pageToken,
  }),
  output: z.strictObject({ ...scanFields, ...recordSchema.partial().shape, ...searchSchema.partial().shape }),
  async run(
    workspace,
    { image_path, mft_record: record, volume, page_token, around: rawAround, ...filters },
    progress,
  ) {
    const isSearch = rawAround !== undefined || Object.values(filters).some((value) => value !== undefined);
    if (isSearch === (record !== undefined))
      throw new UnstompError(
        'usage',
        isSearch ? 'mft_record cannot be combined with search arguments' : 'expected mft_record or a search argument',
      );
    const { scan, scanIdentity } = await workspace.getScan(image_path, progress);
    if (record !== undefined)
      return { ...scanIdentity, ...createRecordView(workspace.firewall, scan.examination, { record, volume }) };
    // Models often send a record number as a string.
    const search = { ...filters, volume, around: /^\d+$/.test(String(rawAround)) ? Number(rawAround) : rawAround };
    const page = new Page(['search', scanIdentity.scan, search], page_token, PAGE_SIZE);
    return { ...scanIdentity, ...createSearchView(workspace.firewall, scan.examination, search, page) };
  },
});
