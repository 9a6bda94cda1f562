import { ARTIFACT_CASES } from './artifacts.ts';
import { ATTACK_CASES } from './attacks.ts';
import { COPYING_CASES } from './copying.ts';
import { CREATION_CASES } from './creation.ts';
import { EXISTING_FILE_CASES } from './existing-files.ts';
import { GATE_CASES } from './gates.ts';
import { METHOD_CASES } from './methods.ts';
import { ORIGINAL_TIME_CASES } from './original-times.ts';
import { RANK_CASES } from './rank.ts';
import { REPLACEMENT_CASES } from './replacement.ts';
import { TIMESTAMP_WRITE_CASES } from './timestamp-writes.ts';

/** Each case is a title, a history, and the expected tags of its judgement (see ../tags.ts). */
export const CASES_BY_TOPIC = {
  attacks: ATTACK_CASES,
  'timestamps set at creation': CREATION_CASES,
  'timestamps from another copy': COPYING_CASES,
  'tunneling and safe saves': REPLACEMENT_CASES,
  'calls on existing files': EXISTING_FILE_CASES,
  'timestamp writes': TIMESTAMP_WRITE_CASES,
  artifacts: ARTIFACT_CASES,
  gates: GATE_CASES,
  'original times and reported writes': ORIGINAL_TIME_CASES,
  'methods and tools': METHOD_CASES,
  rank: RANK_CASES,
};
