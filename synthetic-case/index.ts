export {
  ATTACK_FAMILIES,
  BENIGN_FAMILIES,
  createPlan,
  FAMILIES,
  type Family,
  getAllowedVerdicts,
  getStyles,
  isAttack,
  type Plan,
  type Sources,
  STYLES,
  VERDICT_ORDER,
  type VerdictLevel,
} from './activities/plan.ts';
export {
  buildCase,
  createMixtureRecipe,
  createStompRecipe,
  DEMO_RECIPE,
  type Recipe,
  type SyntheticCase,
  writeCollection,
  writeImage,
} from './build-case.ts';
export type { ExpectedChange, GroundTruth } from './ground-truth.ts';

export { BENIGN_SCENARIOS } from './scenarios/benign.ts';
export { STOMP_SCENARIOS } from './scenarios/stomps.ts';
export { buildTrial, type Trial, type TrialFile } from './trial.ts';
