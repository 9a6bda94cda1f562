import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { describe, expect, test } from 'vitest';
import { findFiles } from '../../src/case/query/find-files.ts';
import { Timeline } from '../../src/case/query/timeline/timeline.ts';
import { examineEvidence } from '../../src/case/scan/examine.ts';
import { TimelineTable } from '../../src/report/text/timeline.ts';
import { buildTrial, createPlan, writeCollection } from '../../synthetic-case/index.ts';
import { runUnstomp } from '../support/cli.ts';
import { createTempDirectory } from '../support/environment.ts';

async function examineTrial(plan) {
  const { directory } = writeCollection(
    buildTrial(createPlan({ seed: 1, style: 'typed', ...plan })),
    join(createTempDirectory(), 'host'),
  );
  return { directory, examination: await examineEvidence(directory, { privateKey: true }) };
}

describe('a stomped file whose record was reused', async () => {
  const { directory, examination } = await examineTrial({ family: 'A10', files: 1 });
  const [judged] = examination.volumes;
  const { record, sequence, path } = judged.overwrittenFiles[0].history.file;
  const name = path.split('\\').at(-1);

  test('has its own events and verdict in the timeline', () => {
    const events = [...new Timeline(examination, { path })];
    expect(new Set(events.map((event) => `${event.record} ${event.sequence} ${event.verdict} ${event.size}`))).toEqual(
      new Set([`${record} ${sequence} provisional null`]),
    );
    expect(events).toContainEqual(expect.objectContaining({ source: 'log', event: 'time-set' }));
    expect(findFiles(examination, { name }).files).toMatchObject([{ gone: true, verdict: 'provisional' }]);
  });

  test('inherits no field from the record’s current file in an export', () => {
    const runExport = (format) => runUnstomp(['scan', directory, '--all', '--format', format]).stdout;
    const rows = parse(runExport('mftecmd'), { bom: true, columns: true });
    const [earlierRow, currentRow] = rows.filter(({ EntryNumber }) => Number(EntryNumber) === record);
    expect(earlierRow).toMatchObject({
      FileName: name,
      InUse: 'False',
      FileSize: '',
      Size: '',
      LogfileSequenceNumber: '',
    });
    expect(currentRow).toMatchObject({ FileName: judged.paths.getPath(record).split('\\').at(-1), Verdict: 'clean' });
    const lines = runExport('bodyfile')
      .split('\n')
      .filter((line) => line.includes(name));
    expect(new Set(lines.map((line) => line.split('|')[6]))).toEqual(new Set(['0']));
  });
});

test('a large episode is one table line, except for the --around file', async () => {
  const { examination } = await examineTrial({ family: 'A3', files: 30, delay: 0n });
  const [judged] = examination.volumes;
  const timeline = new Timeline(examination, { around: judged.findings[0], within: '1h' });
  const formatTable = (options) => {
    const table = new TimelineTable(timeline.scope, { foldsEpisodes: true, ...options });
    return { lines: [...table.formatEvents(timeline)], folded: table.foldedCount };
  };
  const listPrintedFindings = ({ lines }) =>
    judged.findings.filter((record) => lines.some((line) => line.includes(judged.paths.getPath(record))));
  const [folded, all] = [formatTable({}), formatTable({ all: true })];
  expect(folded.lines.filter((line) => / ! +episode +30 files under /.test(line))).toHaveLength(1);
  expect([listPrintedFindings(folded), listPrintedFindings(all)]).toEqual([[judged.findings[0]], judged.findings]);
  expect([all.folded, all.lines.filter((line) => /^\d/.test(line)).length]).toEqual([0, timeline.length]);
  expect(folded.folded + folded.lines.filter((line) => /^\d.*Z . \$/.test(line)).length).toBe(timeline.length);
});
