import { z } from 'zod';
import { UnstompError } from '../../core/errors.ts';
import { getFindingIndex } from '../findings.ts';
import { isPartlyRead } from '../scan-cache.ts';
import {
  coverageSchema,
  findingSchema,
  groupSchema,
  imagePath,
  nonNegativeInteger,
  pageFields,
  pageToken,
  scanFields,
  stringArgument,
  untrusted,
  verdict,
} from '../schemas.ts';
import { createCoverageView, createFindingView, createGroupView } from '../views.ts';
import { defineTool, Page } from './tool.ts';

const PAGE_SIZE = 25;

export const scanImageTool = defineTool({
  title: 'Scan evidence for forged timestamps',
  description:
    'Start here. Judges every $MFT record of a disk image, triage collection or loose $MFT, and signs the result. ' +
    'Returns the counts, the period that each journal and artifact type (witnesses) covers, and one page each of groups (files changed ' +
    'in one job) and findings, most serious first. The first call reads the evidence; later ones are instant.',
  input: z.strictObject({
    image_path: imagePath,
    group: stringArgument.optional().describe('Only this group’s findings'),
    page_token: pageToken,
  }),
  output: z.strictObject({
    ...scanFields,
    counts: z.record(verdict, nonNegativeInteger),
    coverage: z.array(coverageSchema).describe('Outside the journals’ periods, clean is weak evidence'),
    not_read: z.array(z.strictObject({ volume: untrusted, code: z.string(), cause: untrusted })),
    partly_read: z.boolean().describe('If true, findings may be missing: see not_read and the notes'),
    groups: z.array(groupSchema),
    groups_total: nonNegativeInteger,
    findings: z.array(findingSchema),
    ...pageFields,
  }),
  async run(workspace, { image_path, group, page_token }, progress) {
    const { firewall } = workspace;
    const { scan, scanIdentity } = await workspace.getScan(image_path, progress);
    const groups = getFindingIndex(scan).groups.filter(({ id }) => group === undefined || id === group);
    if (group !== undefined && groups.length === 0)
      throw new UnstompError('no-such-group', `the scan has no group named ${group}`);
    const findings = group === undefined ? scan.findings : groups.flatMap(({ members }) => members);
    const page = new Page(['findings', scanIdentity.scan, group], page_token, PAGE_SIZE);
    return {
      ...scanIdentity,
      counts: scan.close.body.counts,
      coverage: scan.open.body.volumes.map((volume) => createCoverageView(firewall, volume)),
      not_read: scan.open.body.refused.map(({ name, code, cause }) => ({
        volume: firewall.markPath(name),
        code,
        cause: firewall.markMessage(cause),
      })),
      partly_read: isPartlyRead(scan),
      groups: page.slice(groups).map((group) => createGroupView(firewall, group)),
      groups_total: groups.length,
      findings: page.slice(findings).map((leaf) => createFindingView(firewall, leaf)),
      ...page.getPageFields(findings.length),
    };
  },
});
