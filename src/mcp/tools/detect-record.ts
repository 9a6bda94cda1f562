import { z } from 'zod';
import { getOrSignVerdict } from '../../case/query/detect-record.ts';
import { locateRecord, locateVolume } from '../../case/query/locate.ts';
import type { VerdictBody } from '../../case/schema/bodies.ts';
import { UnstompError } from '../../core/errors.ts';
import { GATES } from '../../engine/rules/judgement.ts';
import { getFindingIndex } from '../findings.ts';
import {
  findingSchema,
  gatesSchema,
  imagePath,
  mftRecord,
  nonNegativeInteger,
  scanFields,
  timestampWriteSchema,
  untrusted,
  volume,
} from '../schemas.ts';
import { createFindingView } from '../views.ts';
import { defineTool } from './tool.ts';

export const detectRecordTool = defineTool({
  title: 'Get one record’s verdict',
  description:
    'The signed verdict on one $MFT record, finding or not, and why: each of the four gates with the facts that it ' +
    'read, each timestamp write (acts), the forging method, and any file whose timestamps were copied. This one call decides ' +
    'whether a file was timestomped. Code computes the verdict; no argument changes it.',
  input: z.strictObject({
    image_path: imagePath,
    mft_record: mftRecord,
    sequence: nonNegativeInteger.optional().describe('Needed only for a finding on an earlier file in a reused record'),
    volume,
  }),
  output: z.strictObject({
    ...scanFields,
    ...findingSchema.shape,
    summary: z.string(),
    gates: gatesSchema,
    acts: z.array(timestampWriteSchema),
    methods: z.array(z.string()),
    donors: z
      .array(z.strictObject({ record: nonNegativeInteger, path: untrusted }))
      .describe('The nearest; a gate gives the count'),
    other_findings: z.array(findingSchema).optional().describe('On other files that have used this record'),
  }),
  async run(workspace, { image_path, mft_record: record, sequence, volume }, progress) {
    const { firewall } = workspace;
    const { scan, scanIdentity } = await workspace.getScan(image_path, progress);
    const recordFindings = getFindingIndex(scan).getByRecord(
      locateVolume(scan.examination, volume).volume.name,
      record,
    );
    let leaf = recordFindings.find(({ body }) => body.file.sequence === sequence);
    if (!leaf) {
      const { mft } = locateRecord(scan.examination, { record, volume }).judged.volume;
      if (sequence !== undefined && sequence !== mft.sequence[record] && !mft.matchesFileReference(record, sequence))
        throw new UnstompError(
          'no-such-file',
          `record ${record} has no finding for sequence ${sequence}; its current sequence is ${mft.sequence[record]}`,
        );
      leaf = await getOrSignVerdict(workspace.signingCase, scan, { record, volume });
    }
    const { judgement } = leaf.body;
    const names = listEvidenceNames(judgement);
    const gateEntries = GATES.map((name) => {
      const { result, facts } = judgement.gates[name];
      return [name, { result, facts: facts.map((fact) => firewall.markEmbeddedNames(fact, names)) }];
    });
    const otherFindings = recordFindings.filter(({ index }) => index !== leaf.index);
    return {
      ...scanIdentity,
      ...createFindingView(firewall, leaf),
      summary: firewall.markEmbeddedNames(judgement.summary, names),
      gates: Object.fromEntries(gateEntries),
      acts: (judgement.acts ?? []).map(({ field, before, after, at, source, cause, process }) => ({
        field,
        before,
        after,
        at,
        source,
        cause,
        process: process === null ? null : firewall.markPath(process),
      })),
      methods: judgement.methods.map(({ name }) => name),
      donors: judgement.donors.map(({ record, path }) => ({ record, path: firewall.markPath(path) })),
      ...(otherFindings.length > 0
        ? { other_findings: otherFindings.map((other) => createFindingView(firewall, other)) }
        : {}),
    };
  },
});

/** Returns the names from the evidence that the sentences of `steps` may contain: processes and artifact files. */
function listEvidenceNames({ steps = [] }: VerdictBody['judgement']): string[] {
  const names = steps.flatMap(({ values }) => [values.process, values.file]).filter((name) => typeof name === 'string');
  return names.filter((name) => !/^\$(?:MFT|J|LogFile)$/.test(name));
}
