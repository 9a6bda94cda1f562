import { z } from 'zod';
import { verifyCaseLeaf } from '../../case/verify/verify-leaf.ts';
import {
  checkpointSchema,
  failuresSchema,
  findingSchema,
  nonNegativeInteger,
  rederiveWith,
  signerSchema,
  untrusted,
} from '../schemas.ts';
import { createFindingView } from '../views.ts';
import { defineTool } from './tool.ts';

const MAX_LISTED_COUNT = 10;

export const verifyDbTool = defineTool({
  title: 'Verify the whole ledger',
  description:
    'Checks this server’s case as it is on disk: the signer, every leaf’s signature, the Merkle root, and every ' +
    'verdict derived again from its facts. Call it once, before you report. If verified is false, say so, and ' +
    'present no finding as verified.',
  input: z.strictObject({}),
  output: z.strictObject({
    verified: z.boolean(),
    signer: signerSchema,
    checkpoint: checkpointSchema,
    rederived: nonNegativeInteger.describe('Verdicts on which the rules were run again'),
    other_rules: nonNegativeInteger.describe(
      'Verdicts of older rules: signed, but not derived again. Say so when you report',
    ),
    rederive_with: rederiveWith,
    unknown_kinds: z
      .array(z.strictObject({ kind: untrusted, leaves: nonNegativeInteger }))
      .describe('Leaves of a later release, of which only the signature was checked'),
    failures: failuresSchema,
    failures_total: nonNegativeInteger,
  }),
  async run(workspace, _, progress) {
    const { verified, signer, checkpoint, rederived, otherRules, failures, ...rest } =
      await workspace.verifyLedger(progress);
    return {
      verified,
      signer,
      checkpoint,
      rederived,
      other_rules: otherRules,
      rederive_with: [...rest.rederiveWith],
      unknown_kinds: rest.unknownKinds
        .slice(0, MAX_LISTED_COUNT)
        .map(({ kind, leaves }) => ({ kind: workspace.firewall.markPath(kind), leaves })),
      failures: failures
        .slice(0, MAX_LISTED_COUNT)
        .map(({ code, leaf, message }) => ({ code, leaf, message: workspace.markMessage(message) })),
      failures_total: failures.length,
    };
  },
});

export const verifyLeafTool = defineTool({
  title: 'Verify one ledger leaf',
  description:
    'Checks one leaf as it is on disk: its signature, its inclusion under the signed checkpoint, and, for a verdict, ' +
    'that the rules give the same again from the leaf’s own facts. Returns what the leaf says only if it verified. ' +
    'Use it before you quote a verdict or a time; use verify_db to check all leaves at once.',
  input: z.strictObject({ leaf: nonNegativeInteger.describe('A leaf number, from scan_image or detect_record') }),
  output: z.strictObject({
    verified: z.boolean(),
    signer: signerSchema,
    checkpoint: checkpointSchema,
    kind: z.string().nullable().describe('unknown for a leaf of a later release: only its signature was checked'),
    rederived: z.boolean(),
    rederive_with: rederiveWith,
    finding: findingSchema.nullable(),
    failures: failuresSchema,
  }),
  async run(workspace, { leaf: index }) {
    const { signingCase, firewall } = workspace;
    const { leaf, failures, ...verification } = await verifyCaseLeaf(signingCase.directory, index, [signingCase.key]);
    return {
      verified: verification.verified,
      signer: verification.signer,
      checkpoint: verification.checkpoint,
      kind: leaf?.body.kind ?? null,
      rederived: verification.rederived,
      rederive_with: [...verification.rederiveWith],
      finding: leaf?.body.kind === 'verdict' ? createFindingView(firewall, { index, body: leaf.body }) : null,
      failures: failures.map(({ code, leaf, message }) => ({ code, leaf, message: workspace.markMessage(message) })),
    };
  },
});
