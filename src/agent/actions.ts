import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { isEstimated } from '../case/query/estimate.ts';
import type { VerdictBody } from '../case/schema/bodies.ts';
import { VERDICTS } from '../engine/rules/judgement.ts';
import { field, mftRecord, nonNegativeInteger, time, verdict, volume } from '../mcp/schemas.ts';

// The actions that an agent can take besides the six tools. Each is audited, and none can change a verdict.

const sentenceSchema = z.string().min(1).max(2000);

export const hypothesisSchema = z
  .strictObject({
    mft_record: mftRecord,
    volume,
    suspicion: sentenceSchema,
    refuted_if: sentenceSchema.describe('The tool result that would show you wrong'),
    expected_verdict: verdict.optional(),
  })
  .describe('State what you suspect of one record, before the cheapest call that decides it.');

export const retractionSchema = z
  .strictObject({ mft_record: mftRecord, volume, reason: sentenceSchema })
  .describe('Withdraw your hypothesis on a record, because your last call on it refuted it.');

export const claimSchema = z
  .strictObject({
    mft_record: mftRecord,
    volume,
    leaf: nonNegativeInteger,
    verdict,
    times: z
      .array(
        z.strictObject({
          field,
          stored: time.max(40).optional(),
          original: time.max(40).nullable().optional(),
          at: time.max(40).nullable().optional(),
          estimated: z.boolean().optional().describe('Required with an original that is an estimate'),
          sources: z.array(z.string()).optional(),
        }),
      )
      .max(3)
      .describe('From the leaf’s changes, copied exactly'),
  })
  .describe('Close one record. Code checks the claim against the signed leaf, and says why if it rejects it.');

export const reviewSchema = z
  .strictObject({
    mft_record: mftRecord,
    volume,
    leaf: nonNegativeInteger.optional().describe('Needed only where a record has several findings'),
    agrees: z.boolean(),
    reason: sentenceSchema,
  })
  .describe('Say whether the journal and the record support a finding. A disagreement goes to a person.');

export type Hypothesis = z.infer<typeof hypothesisSchema>;
export type Retraction = z.infer<typeof retractionSchema>;
export type Claim = z.infer<typeof claimSchema>;
export type Review = z.infer<typeof reviewSchema>;

/** Thrown when the guard rejects an action. `message` is returned to the model. */
export class RejectionError extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

/** Throws a RejectionError unless every value in `claim` equals its value in the `signed` verdict on `volume`. */
export function checkClaim(claim: Claim, volume: string, signed: VerdictBody | undefined): void {
  const leafLabel = `leaf ${claim.leaf}`;
  if (!signed) throw new RejectionError('no-such-leaf', `${leafLabel} is not a signed verdict of this scan`);
  if (signed.file.record !== claim.mft_record || signed.volume !== volume) {
    const volumeNote = signed.volume === volume ? '' : ' of another volume';
    throw new RejectionError(
      'wrong-record',
      `${leafLabel} is about record ${signed.file.record}${volumeNote}, not record ${claim.mft_record}`,
    );
  }
  const { verdict, changes } = signed.judgement;
  if (claim.verdict !== verdict) {
    const direction = VERDICTS.indexOf(claim.verdict) < VERDICTS.indexOf(verdict) ? 'above' : 'below';
    throw new RejectionError(
      `ranks-${direction}`,
      `${claim.verdict} ranks ${direction} ${leafLabel}, which says ${verdict}`,
    );
  }
  for (const claimed of claim.times) {
    const change = changes.find(({ field }) => field === claimed.field);
    if (!change)
      throw new RejectionError('value-not-in-leaf', `${leafLabel} has no change to the ${claimed.field} time`);
    const mismatchedKey = (['stored', 'original', 'at'] as const).find(
      (key) => claimed[key] !== undefined && claimed[key] !== change[key],
    );
    if (mismatchedKey)
      throw new RejectionError(
        'value-not-in-leaf',
        `${leafLabel} gives ${change[mismatchedKey]} as ${claimed.field}.${mismatchedKey}`,
      );
    const estimated = isEstimated(change);
    if (estimated && claimed.original !== undefined && claimed.estimated === undefined) {
      throw new RejectionError(
        'unmarked-estimate',
        `${leafLabel} has one source for ${claimed.field}.original; set estimated to true`,
      );
    }
    if (claimed.estimated !== undefined && claimed.estimated !== estimated) {
      throw new RejectionError('value-not-in-leaf', `${leafLabel} gives ${estimated} as ${claimed.field}.estimated`);
    }
    if (claimed.sources && !isDeepStrictEqual([...claimed.sources].sort(), [...change.sources].sort())) {
      throw new RejectionError(
        'value-not-in-leaf',
        `${leafLabel} gives ${JSON.stringify(change.sources)} as ${claimed.field}.sources`,
      );
    }
  }
}
