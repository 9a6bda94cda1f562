/**
 * The rules are hundreds of small functions that allocate short-lived objects. By default V8 inlines and recompiles
 * them repeatedly, and pretenures their allocation sites after the first retained findings.
 */
const RULE_FLAGS = [
  '--max-inlined-bytecode-size-cumulative=200',
  '--no-turbo-inline-array-builtins',
  '--no-allocation-site-pretenuring',
];
/** The V8 major version of Node 26. A later V8 may not recognize these flags, and would warn on standard error. */
const MAX_V8_VERSION = 14;

let isTuningEnabled = false;

/** Only the CLI calls this. The library must not change the V8 flags of its host process. */
export function enableV8Tuning(): void {
  isTuningEnabled = true;
}

/**
 * Call immediately before evaluating many records: after a flag change, Node starts workers and loads modules more
 * slowly.
 */
export function tuneV8ForRules(): void {
  setFlags(RULE_FLAGS);
}

/** Raises the inlining budget for export rows, which run one short path of small functions millions of times. */
export function tuneV8ForRows(): void {
  setFlags(['--max-inlined-bytecode-size-cumulative=3000']);
}

/** Stops V8 from growing its young generation to 32 MiB. */
export function limitYoungGeneration(): void {
  setFlags(['--semi-space-growth-factor=1']);
}

function setFlags(flags: readonly string[]): void {
  if (!isTuningEnabled || Number.parseInt(process.versions.v8, 10) > MAX_V8_VERSION) return;
  process.getBuiltinModule('node:v8').setFlagsFromString(flags.join(' '));
}
