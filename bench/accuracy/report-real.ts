import { readdirSync } from 'node:fs';
import { UnstompError } from '../../src/index.ts';
import { getCorpusPath } from '../inputs.ts';
import { groupFindings, type ScanInput, type ScanOutput, scanInProcess } from './scan.ts';
import { addScan, createEmptyScore, printHeading, printScore } from './score.ts';
import type { Settings } from './trials.ts';

interface Dataset {
  readonly name: string;
  readonly input: ScanInput;
  /** Records known to be stomped. */
  readonly stomped: ReadonlySet<number>;
}

/** The labels come from the corpus: kape-stomp was labelled by its author, and xp-intrusion is model-labelled. */
function listDatasets(): Dataset[] {
  const createDataset = (name: string, input: ScanInput, stomped: number[] = []) => ({
    name,
    input,
    stomped: new Set(stomped),
  });
  const getKapePath = (name: string) => getCorpusPath(`kape-stomp/collection/D/${name}`);
  const [path, usn, logfile] = ['$MFT', '$Extend/$J', '$LogFile'].map(getKapePath);
  const win7 = { path: getCorpusPath('win7-benign/$MFT'), usn: getCorpusPath('win7-benign/$J') };
  const listDirectory = (directory: string, namePattern: RegExp) =>
    readdirSync(getCorpusPath(directory))
      .filter((name) => namePattern.test(name))
      .map((name) => createDataset(name, { path: getCorpusPath(`${directory}/${name}`) }));
  return [
    createDataset('kape-stomp', { path: getCorpusPath('kape-stomp/collection') }, [47, 51]),
    createDataset('kape-stomp, $MFT + $LogFile', { path, logfile }, [47, 51]),
    createDataset('kape-stomp, $MFT + $J', { path, usn }, [47, 51]),
    createDataset('kape-stomp, $MFT', { path }, [47, 51]),
    createDataset('xp-intrusion', { path: getCorpusPath('xp-intrusion/$MFT') }, [3022, 3260, 3277, 4736, 5237]),
    createDataset('win7-benign', win7),
    createDataset('win7-benign, $MFT', { path: win7.path }),
    ...listDirectory('images', /./),
    ...listDirectory('artifacts/mft', /\.mft$/),
  ];
}

/** Prints the scores of the unmodified real volumes. Returns false if any has a false `confirmed`. */
export async function reportReal({ list }: Settings): Promise<boolean> {
  const remarks: string[] = [];
  let hasPassed = true;
  printHeading('Real volumes, unmodified');
  for (const dataset of listDatasets()) {
    try {
      const result = await scanInProcess(dataset.input);
      const score = addScan(createEmptyScore(), result, dataset.stomped);
      printScore(dataset.name, score);
      hasPassed &&= score.falseConfirmed === 0;
      remarks.push(...formatRemarks(dataset, result, list));
    } catch (error) {
      if (!(error instanceof UnstompError)) throw error;
      remarks.push(`  ${dataset.name}: not read [${error.code}]`);
    }
  }
  console.log(`\n${remarks.join('\n')}`);
  return hasPassed;
}

function* formatRemarks({ name, stomped }: Dataset, { findings }: ScanOutput, list: boolean): Generator<string> {
  const ranks = findings.filter(({ record }) => stomped.has(record)).map(({ leaf }) => leaf);
  if (stomped.size > 0) yield `  ${name}: the stomps are rows ${ranks.join(', ')} of ${findings.length}`;
  for (const group of list ? groupFindings(findings) : []) {
    const { record, verdict, reason, path } = group[0];
    if (stomped.has(record)) continue;
    yield ['unlabelled', name, `${verdict} (${reason})`, `${group.length} files`, `record ${record} ${path}`].join(
      '\t',
    );
  }
}
