/**
 * Increment on any change to what a scan signs, including sentences and notes: a verifier re-runs only rules of its own
 * version.
 */
export const RULES_VERSION = 3;
