import type { Row } from '../../src/case/query/row.ts';
import { getAllRows, groupFindings, type ScanOutput } from './scan.ts';

/** The baseline heuristics, as MFTECmd computes them. */
const FLAGS = {
  siBeforeFn: ({ si, fn }: Row) => Boolean(si && fn && si.created < fn.created),
  wholeSecond: ({ si }: Row) => [si?.created, si?.modified].some((time) => time?.endsWith('.0000000Z')),
};

const HEADINGS = {
  stomps: 'stomps',
  found: 'found',
  provisional: 'provisional',
  confirmed: 'confirmed',
  falseAnomaly: 'anomaly',
  falseProvisional: 'provisional',
  falseConfirmed: 'confirmed',
  rows: 'rows',
  groups: 'groups',
  siBeforeFnFound: 'found',
  siBeforeFnRows: 'rows',
  wholeSecondFound: 'found',
  wholeSecondRows: 'rows',
};

export type Score = Record<keyof typeof HEADINGS, number>;

export function createEmptyScore(): Score {
  return Object.fromEntries(Object.keys(HEADINGS).map((key) => [key, 0])) as Score;
}

/** Adds `result` to `score`. A finding on a record outside `stomped` is a false positive. */
export function addScan(score: Score, result: ScanOutput, stomped: ReadonlySet<number>): Score {
  score.stomps += stomped.size;
  score.rows += result.findings.length;
  score.groups += groupFindings(result.findings).length;
  for (const { record, verdict } of result.findings) {
    if (verdict === 'unreadable') continue;
    if (!stomped.has(record)) {
      score[
        verdict === 'confirmed' ? 'falseConfirmed' : verdict === 'provisional' ? 'falseProvisional' : 'falseAnomaly'
      ]++;
      continue;
    }
    score.found++;
    if (verdict === 'confirmed' || verdict === 'provisional') score[verdict]++;
  }
  for (const row of getAllRows(result)) {
    for (const flag of ['siBeforeFn', 'wholeSecond'] as const) {
      if (!FLAGS[flag](row)) continue;
      score[`${flag}Rows`]++;
      if (stomped.has(row.record)) score[`${flag}Found`]++;
    }
  }
  return score;
}

const NAME_WIDTH = 44;
const getColumnWidth = (heading: string) => Math.max(heading.length, 6) + 2;

export function printHeading(title: string): void {
  const groups = `${'Unstomp, on stomps'.padStart(40)}${'on other files'.padStart(33)}${'SI<FN'.padStart(32)}${'whole second'.padStart(16)}`;
  const columns = Object.values(HEADINGS).map((heading) => heading.padStart(getColumnWidth(heading)));
  console.log(`\n${title.padEnd(NAME_WIDTH)}${groups}\n${' '.repeat(NAME_WIDTH)}${columns.join('')}`);
}

export function printScore(name: string, score: Score): void {
  const cells = Object.entries(HEADINGS).map(([key, heading]) =>
    score[key as keyof Score].toLocaleString('en').padStart(getColumnWidth(heading)),
  );
  console.log(`${`  ${name}`.padEnd(NAME_WIDTH)}${cells.join('')}`);
}
