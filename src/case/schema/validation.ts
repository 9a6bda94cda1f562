import * as z from 'zod/mini';
import { UnstompError } from '../../core/errors.ts';
import { VERDICTS } from '../../engine/rules/judgement.ts';
import { type Body, DECISIONS, type UnknownBody } from './bodies.ts';

// Each schema lists the fields that are common to all rules versions, which are the only ones a reader may rely on.
// Unknown fields are allowed, and codes that the rules define are validated only as strings. zod/mini generates no code
// at run time, so it works under the report's Content Security Policy.

const stringSchema = z.string();
const stringArraySchema = z.array(stringSchema);
const countSchema = z.int().check(z.nonnegative());
const timeSchema = stringSchema.check(z.regex(/^(?:\d{4}|\+\d{6})-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z$/));
const sha256Schema = stringSchema.check(z.regex(/^[0-9a-f]{64}$/));

const episodeSchema = z.object({
  volume: stringSchema,
  group: stringSchema,
  from: timeSchema,
  to: timeSchema,
  files: countSchema,
  where: stringSchema,
  verdict: z.enum(VERDICTS),
  reason: stringSchema,
});

const contextEventSchema = z.object({
  time: timeSchema,
  source: stringSchema,
  event: stringSchema,
  record: z.nullable(countSchema),
  path: stringSchema,
});

const scanCloseSchema = z.object({
  kind: z.literal('scan-close'),
  scan: stringSchema,
  counts: z.object({
    confirmed: countSchema,
    provisional: countSchema,
    anomaly: countSchema,
    unreadable: countSchema,
    clean: countSchema,
  }),
  explained: z.record(stringSchema, countSchema),
  episodes: z.optional(z.array(episodeSchema)),
  around: z.optional(
    z.array(z.object({ volume: stringSchema, group: stringSchema, events: z.array(contextEventSchema) })),
  ),
});

const periodSchema = z.nullable(
  z.object({ records: countSchema, from: z.nullable(timeSchema), to: z.nullable(timeSchema) }),
);

const artifactFileSchema = z.object({
  source: stringSchema,
  path: stringSchema,
  size: countSchema,
  sha256: sha256Schema,
  facts: countSchema,
  from: z.nullable(timeSchema),
  to: z.nullable(timeSchema),
});

const coverageSchema = z.object({
  volume: stringSchema,
  records: countSchema,
  artifacts: z.array(z.object({ name: stringSchema, size: countSchema, from: countSchema, sha256: sha256Schema })),
  journal: periodSchema,
  log: periodSchema,
  snapshots: z.array(z.object({ name: stringSchema, taken: timeSchema })),
  witnesses: z.optional(z.array(artifactFileSchema)),
  notes: z.array(z.object({ kind: stringSchema, source: stringSchema, text: stringSchema })),
});

const scanOpenSchema = z.object({
  kind: z.literal('scan-open'),
  scan: stringSchema,
  rules: countSchema,
  evidence: stringSchema,
  volumes: z.array(coverageSchema),
  refused: z.array(
    z.object({ name: stringSchema, code: stringSchema, cause: stringSchema, fingerprint: z.optional(sha256Schema) }),
  ),
  release: z.optional(stringSchema),
  place: z.optional(stringSchema),
  retries: z.optional(stringArraySchema),
});

const timesSchema = z.nullable(
  z.object({ created: timeSchema, modified: timeSchema, changed: timeSchema, accessed: timeSchema }),
);
const gateSchema = z.object({ result: z.enum(['pass', 'fail', 'untestable']), facts: stringArraySchema });

const fileSchema = z.object({
  record: countSchema,
  sequence: countSchema,
  path: stringSchema,
  deleted: z.boolean(),
  directory: z.boolean(),
  offset: countSchema,
  si: timesSchema,
  fn: timesSchema,
  size: z.optional(z.nullable(z.number())),
  damage: z.nullable(stringSchema),
});

const timestampWriteSchema = z.object({
  field: stringSchema,
  before: z.nullable(timeSchema),
  after: z.nullable(timeSchema),
  at: z.nullable(timeSchema),
  source: stringSchema,
  cause: z.nullable(stringSchema),
  process: z.nullable(stringSchema),
});

const judgementSchema = z.object({
  verdict: z.enum(VERDICTS),
  reason: stringSchema,
  summary: stringSchema,
  gates: z.object({
    recorded: gateSchema,
    corroborated: gateSchema,
    unexplained: gateSchema,
    fingerprinted: gateSchema,
  }),
  changes: z.array(
    z.object({
      field: stringSchema,
      original: z.nullable(timeSchema),
      sources: stringArraySchema,
      stored: timeSchema,
      at: z.nullable(timeSchema),
    }),
  ),
  acts: z.optional(z.array(timestampWriteSchema)),
  methods: z.array(z.object({ name: stringSchema, detail: stringSchema, tools: stringArraySchema })),
  donors: z.array(z.object({ record: countSchema, path: stringSchema })),
  score: z.number(),
  group: z.nullable(stringSchema),
});

const verdictSchema = z.object({
  kind: z.literal('verdict'),
  scan: stringSchema,
  rules: countSchema,
  evidence: stringSchema,
  volume: stringSchema,
  asked: z.boolean(),
  file: fileSchema,
  facts: z.nullable(z.object({})),
  judgement: judgementSchema,
});

const auditSchema = z.object({
  kind: z.literal('audit'),
  run: stringSchema,
  event: stringSchema,
  actor: stringSchema,
  time: stringSchema,
  record: z.nullable(z.number()),
  text: stringSchema,
  details: z.object({}),
});

const noteSchema = z.object({
  kind: z.literal('note'),
  about: z.array(countSchema).check(z.minLength(1)),
  decision: z.enum(DECISIONS),
  text: stringSchema,
  examiner: z.nullable(stringSchema),
  release: z.optional(stringSchema),
});

const exhibitSchema = z.object({
  kind: z.literal('exhibit'),
  examiner: z.nullable(stringSchema),
  caseNumber: z.nullable(stringSchema),
});

const stampSchema = z.object({
  kind: z.literal('stamp'),
  checkpoint: stringSchema,
  token: stringSchema,
  release: z.optional(stringSchema),
});

const SCHEMAS_BY_KIND = new Map<unknown, z.ZodMiniType>([
  ['scan-open', scanOpenSchema],
  ['verdict', verdictSchema],
  ['scan-close', scanCloseSchema],
  ['audit', auditSchema],
  ['note', noteSchema],
  ['exhibit', exhibitSchema],
  ['stamp', stampSchema],
]);
const unknownBodySchema = z.object({ kind: stringSchema });

/**
 * Validates `value` as a leaf body, and returns it with any unknown fields intact. Throws `body-malformed` if it is
 * invalid.
 */
export function parseBody(value: unknown): Body {
  const schema = SCHEMAS_BY_KIND.get((value as Body | null)?.kind);
  const [issue] = (schema ?? unknownBodySchema).safeParse(value).error?.issues ?? [];
  if (!issue) return schema ? (value as Body) : { kind: 'unknown', signed: value as UnknownBody['signed'] };
  throw new UnstompError(
    'body-malformed',
    `${['body', ...issue.path].join('.')} is missing or has an invalid type or format`,
  );
}

export function isWellFormedBody(body: { readonly kind: string }): boolean {
  return (SCHEMAS_BY_KIND.get(body.kind) ?? unknownBodySchema).safeParse(body).success;
}
