import { z } from 'zod';
import { GATES, JUDGED_FIELDS, VERDICTS } from '../engine/rules/judgement.ts';

const MAX_ARGUMENT_LENGTH = 4096;

export const stringArgument = z.string().min(1).max(MAX_ARGUMENT_LENGTH);
export const nonNegativeInteger = z.int().min(0);
export const imagePath = stringArgument.describe('An image, collection or $MFT, relative to the evidence root');
export const mftRecord = nonNegativeInteger.describe('An $MFT record number');
export const volume = stringArgument.optional().describe('Needed only where scan_image lists several volumes');
export const pageToken = stringArgument
  .optional()
  .describe('The last next_page_token, with the other arguments unchanged');

// Result schemas. Numbers read directly from disk can have any value, so they are not restricted to safe integers.

export const untrusted = z.strictObject({ untrusted: z.string() });
export const verdict = z.enum(VERDICTS);
export const field = z.enum(JUDGED_FIELDS);
export const time = z.string();
export const times = z.strictObject({ created: time, modified: time, changed: time, accessed: time });

export const pageFields = { total: nonNegativeInteger, next_page_token: z.string().nullable() };

export const scanFields = {
  scan: z.string().describe('Identifies the evidence as it was read'),
  evidence_changed: z.literal(true).optional().describe('It changed on disk, and was scanned again for this answer'),
};

export const fileFields = {
  volume: untrusted,
  record: nonNegativeInteger,
  sequence: nonNegativeInteger,
  path: untrusted,
  deleted: z.boolean(),
};

/** Present only if the result's time or detail gives a single-source original time. */
export const estimateFields = {
  estimated: z.literal(true).optional().describe('It gives an original time that has only one source'),
  sources: z.array(z.string()).optional().describe('Of that estimate'),
};

export const findingSchema = z.strictObject({
  ...fileFields,
  verdict,
  reason: z.string(),
  leaf: nonNegativeInteger,
  group: z.string().nullable(),
  changes: z.array(
    z.strictObject({
      field,
      stored: time,
      original: time.nullable(),
      at: time.nullable(),
      estimated: z.boolean().describe('Only one source gives original'),
      sources: z.array(z.string()),
    }),
  ),
});

export const groupSchema = z.strictObject({
  group: z.string(),
  volume: untrusted,
  verdict: verdict.describe('Of its most serious finding, as are reason and path'),
  reason: z.string(),
  path: untrusted,
  files: nonNegativeInteger,
  records: z.array(nonNegativeInteger).describe('The first few'),
  from: time.nullable().describe('When its first file’s timestamps were set, or else its inferred creation time'),
  to: time.nullable(),
  ...estimateFields,
});

export const timestampWriteSchema = z.strictObject({
  field: z.string(),
  before: time.nullable(),
  after: time.nullable(),
  at: time.nullable(),
  source: z.string(),
  cause: z.string().nullable().describe('The benign cause that explains this write'),
  process: untrusted.nullable(),
});

export const eventSchema = z.strictObject({
  time,
  source: z.string(),
  event: z.string(),
  record: z.number().nullable(),
  path: untrusted,
  detail: untrusted.optional(),
  ...estimateFields,
});

export const gatesSchema = z.record(
  z.enum(GATES),
  z.strictObject({ result: z.enum(['pass', 'fail', 'untestable']), facts: z.array(z.string()) }),
);

const periodSchema = z
  .strictObject({ records: nonNegativeInteger, from: time.nullable(), to: time.nullable() })
  .nullable();

export const coverageSchema = z.strictObject({
  volume: untrusted,
  records: nonNegativeInteger,
  journal: periodSchema,
  log: periodSchema,
  snapshots: z.array(z.strictObject({ name: untrusted, taken: time })),
  witnesses: z.array(
    z.strictObject({
      source: z.string(),
      files: nonNegativeInteger,
      facts: nonNegativeInteger,
      from: time.nullable(),
      to: time.nullable(),
    }),
  ),
  notes: z.array(z.strictObject({ kind: z.string(), text: untrusted })),
});

export const failuresSchema = z.array(
  z.strictObject({ code: z.string(), leaf: nonNegativeInteger.nullable(), message: untrusted }),
);

export const rederiveWith = z.array(z.string()).describe('The releases that can re-derive verdicts of older rules');

export const signerSchema = z.strictObject({ key: z.string(), demo: z.boolean() }).nullable();
export const checkpointSchema = z
  .strictObject({ origin: z.string(), size: nonNegativeInteger, root: z.string() })
  .nullable();

export type Finding = z.infer<typeof findingSchema>;

/** Omits `$schema`: the dialect is MCP's default, and older clients' validators reject an explicit one. */
export function toJsonSchema(schema: z.ZodObject): { type: 'object'; [keyword: string]: unknown } {
  const { $schema: _, ...keywords } = z.toJSONSchema(schema);
  return { ...keywords, type: 'object' };
}
