import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { buildCase, DEMO_RECIPE, writeCollection } from '../../synthetic-case/index.ts';
import { runUnstomp } from '../support/cli.ts';
import { createTempDirectory, hasPrograms } from '../support/environment.ts';
import { useBrowser } from './browser.ts';
import { createReport } from './cases.ts';
import { openAllDetails } from './page-measurements.ts';

describe.skipIf(!hasPrograms('chromium'))('the report of a standalone $MFT', () => {
  const openReport = useBrowser();

  test('marks estimated original times in the cards, the context events and the audit trail', async () => {
    const { mft } = writeCollection(buildCase(DEMO_RECIPE), createTempDirectory());
    const caseDirectory = join(createTempDirectory(), 'case');
    runUnstomp(['investigate', mft, '--case', caseDirectory]);
    const { runInPage, getTexts } = await openReport(await createReport(caseDirectory));
    await runInPage(openAllDetails);
    expect(await getTexts('.finding .dates')).toContainEqual(expect.stringContaining('estimated'));
    expect(await getTexts('.finding .dates')).not.toContainEqual(expect.stringContaining('was '));
    expect(await getTexts('.around td')).toContainEqual(expect.stringContaining('created estimate'));
    expect(await getTexts('.context')).toContainEqual(
      expect.stringContaining('actual creation time is an estimate from $FILE_NAME alone'),
    );
  });
});
