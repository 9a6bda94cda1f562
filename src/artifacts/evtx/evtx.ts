import { UnstompError } from '../../core/errors.ts';
import { isZero, readHead } from '../../evidence/byte-source.ts';
import type { TreeFile } from '../../evidence/file-tree.ts';
import type { ArtifactReader, ParseResult } from '../parser.ts';
import { EVENT_LOG_DIRECTORY, LOCAL_EVENT_LOG_PATHS } from '../windows-paths.ts';
import { EventExtractor, MAX_EVENT_COUNT } from './event-extractor.ts';
import { CHUNK_BYTES, EvtxStreamParser, FILE_HEADER_BYTES, isEventLog } from './stream-parser.ts';

/** Microsoft advises at most 4 GiB for a log. */
const MAX_EVTX_BYTES = 32 * 2 ** 30;
const RELEVANT_CHANNELS = new Set(['System', 'Security', 'Microsoft-Windows-Sysmon/Operational']);
const EMPTY_RESULT: ParseResult = { observations: [] };

export async function parseEventLog(file: TreeFile, reader: ArtifactReader): Promise<ParseResult> {
  const logLocation = classifyLogLocation(file.path.toUpperCase());
  if (logLocation !== 'primary' && !(await mayHaveRelevantEvents(file, logLocation))) return EMPTY_RESULT;
  const extractor = new EventExtractor(file.path);
  const parser = new EvtxStreamParser((event, offset, isFirstInChunk) => extractor.add(event, offset, isFirstInChunk));
  await reader.readStream(file, MAX_EVTX_BYTES, (bytes, position) => parser.push(bytes, position));
  parser.finish();
  const { recordCount, damagedChunkCount, damagedRecordCount, zeroedChunkCount, truncation, period } = parser;
  if (recordCount === 0 && !parser.hasHeader)
    throw new UnstompError('not-event-log', 'not an EVTX file: no ElfFile signature and no records');
  const { observations, clockSteps, droppedCount } = extractor.finish();
  const damage = [
    truncation &&
      `EVTX file is truncated: the header declares ${truncation.declared} chunks, found ${truncation.found}`,
    damagedChunkCount > 0 && `${damagedChunkCount} of the 64 KiB chunks are damaged`,
    zeroedChunkCount > 0 && `${zeroedChunkCount} of the 64 KiB chunks that the header declares are zeros`,
    damagedRecordCount > 0 && `${damagedRecordCount} events could not be read`,
    droppedCount > 0 && `${droppedCount} older events were dropped: the limit is ${MAX_EVENT_COUNT} per event type`,
  ]
    .filter(Boolean)
    .join('; ');
  if (damage && recordCount === damagedRecordCount) throw new UnstompError('bad-witness', damage);
  // A forwarded log is never complete, because a subscription forwards only selected events.
  if (!damage && logLocation !== 'forwarded') {
    for (const observation of observations)
      if (observation.event === 'created') Object.assign(observation, { isLogComplete: true });
  }
  return {
    observations,
    clockSteps,
    period,
    machines: [...extractor.machines],
    logLocation,
    damage: damage || undefined,
  };
}

function classifyLogLocation(path: string): ParseResult['logLocation'] {
  if (/FORWARDEDEVENTS[^\\]*$/.test(path)) return 'forwarded';
  if (LOCAL_EVENT_LOG_PATHS.some((primaryPath) => primaryPath.toUpperCase() === path)) return 'primary';
  return path.startsWith(`${EVENT_LOG_DIRECTORY.toUpperCase()}\\`) ? 'log-directory' : 'other';
}

/** Identifies the channel from the first chunk, whatever the file name, to skip hundreds of irrelevant logs. */
async function mayHaveRelevantEvents(file: TreeFile, logLocation: ParseResult['logLocation']): Promise<boolean> {
  const head = await file.read((source) => readHead(source, FILE_HEADER_BYTES + CHUNK_BYTES));
  const channels = new Set<string | undefined>();
  const parser = new EvtxStreamParser((event, _, isFirst) => isFirst && channels.add(event.getText('Channel')));
  parser.push(head, 0);
  parser.finish();
  if (channels.size > 0) {
    return (
      logLocation === 'forwarded' ||
      [...channels].some((channel) => channel === undefined || RELEVANT_CHANNELS.has(channel))
    );
  }
  if (isEventLog(head))
    return (
      parser.damagedChunkCount + parser.damagedRecordCount + parser.zeroedChunkCount > 0 ||
      head.length < FILE_HEADER_BYTES + CHUNK_BYTES
    );
  // Windows names each log after its channel, so an all-zero file in the log directory is classified by name.
  const isOtherChannel =
    logLocation === 'log-directory' && !/(?:System|Security|Sysmon%4Operational)(?:-[\d-]+)?\.evtx$/i.test(file.path);
  return /\.evtx$/i.test(file.path) && !(isOtherChannel && isZero(head));
}
