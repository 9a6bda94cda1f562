// Verifies one verdict leaf by re-running the rules on its facts.

import { UnstompError } from '../../core/errors.ts';
import { judgeHistory } from '../../engine/judge.ts';
import { mayConfirm } from '../../engine/rules/judgement.ts';
import { RULES_VERSION } from '../../engine/rules/version.ts';
import type { VerdictBody } from '../schema/bodies.ts';
import { factsCodec, fileCodec, judgementCodec } from '../schema/codecs.ts';
import { isJsonEqual } from '../schema/json.ts';

export const UNKNOWN_RULES = 'unknown-rules';

const LAST_RELEASE_BY_RULES_VERSION: Readonly<Record<number, string>> = { 1: '0.1.0', 2: '0.2.0' };

export function requireKnownRules(rules: number): void {
  if (rules >= 1 && rules <= RULES_VERSION) return;
  const versions = `the rules version is ${rules}, and this release supports 1 to ${RULES_VERSION}`;
  throw new UnstompError(UNKNOWN_RULES, `${versions}; the leaf needs a newer release of Unstomp`);
}

/** Names the release that can re-derive a verdict with rules version `rules`. */
export function describeRulesRelease(rules: number): string {
  const release = LAST_RELEASE_BY_RULES_VERSION[rules];
  return release ? `Unstomp ${release}` : `a release with rules version ${rules}`;
}

/**
 * Throws if the verdict in `body` is invalid. Returns whether it was re-derived, which requires the current rules.
 * @param canConfirm False if the demo key signed the leaf.
 */
export function verifyVerdict(body: VerdictBody, canConfirm: boolean): boolean {
  const { verdict, gates } = body.judgement;
  if (verdict === 'confirmed' && !mayConfirm(gates, canConfirm)) {
    throw canConfirm
      ? new UnstompError('confirmed-without-gates', 'the verdict is confirmed, but not all four gates passed')
      : new UnstompError('confirmed-by-demo-key', 'the verdict is confirmed, but the public demo key signed it');
  }
  requireKnownRules(body.rules);
  if (body.rules !== RULES_VERSION) {
    if (verdict !== 'confirmed' || body.facts !== null) return false;
    throw new UnstompError('facts-malformed', 'the verdict is confirmed, but the leaf has no facts');
  }
  const derived = deriveJudgement(body, canConfirm);
  if (isJsonEqual(derived, body.judgement)) return true;
  const difference =
    derived.verdict === verdict ? 'the same verdict, but other judgement fields' : `${derived.verdict}, not ${verdict}`;
  throw new UnstompError('verdict-mismatch', `re-running the rules on the leaf’s facts gives ${difference}`);
}

/** Runs this release's rules on the `file` and `facts` of `body`. */
function deriveJudgement(body: VerdictBody, canConfirm: boolean): VerdictBody['judgement'] {
  try {
    const file = fileCodec.decode(body.file);
    const facts = body.facts && file.si && { ...factsCodec.decode(body.facts), si: file.si, fn: file.fn };
    return judgementCodec.encode(judgeHistory({ file, facts }, canConfirm));
  } catch (cause) {
    throw new UnstompError('facts-malformed', 'the facts do not match the schema of the rules', { cause });
  }
}
