// Records what a build prints and signs for the corpus, so that `diff -r` can compare two builds.
// Usage: node scripts/record-outputs.ts CORPUS OUTPUT_DIRECTORY [PATH_OF_unstomp.js]
// `exact/` holds every byte. `codes/` holds the JSON outputs without their sentences and the hashes that cover those.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempDisposableSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

const SENTENCE_FIELDS = new Set([
  'summary',
  'detail',
  'text',
  'cause',
  'message',
  'damage',
  'description',
  'title',
  'next',
  'evidence',
  'unchecked',
  'instructions',
]);
const DERIVED_FIELDS = new Set(['scan', 'signature', 'root', 'origin', 'place', 'page_token', 'next_page_token']);
/** A larger output is recorded as its hash. */
const MAX_RECORDED_BYTES = 8 << 20;

const [corpus, outputDirectory, program] = [process.argv[2], process.argv[3], process.argv[4] ?? 'dist/unstomp.js'].map(
  (path) => resolve(path),
);
using workDirectory = mkdtempDisposableSync(join(tmpdir(), 'unstomp-outputs-'));
const keyArguments = ['--key', join(corpus, 'released-v2/examiner.key')];

function removeSentences(jsonLines: string): string {
  const replacer = (key: string, value: unknown) => {
    if (key === 'facts' && Array.isArray(value)) return value.length;
    const isCode = typeof value === 'string' && key === 'cause' && !value.includes(' ');
    return (SENTENCE_FIELDS.has(key) && !isCode) || (DERIVED_FIELDS.has(key) && typeof value === 'string')
      ? undefined
      : value;
  };
  return jsonLines.replace(/^\{.*$/gm, (line) => JSON.stringify(JSON.parse(line), replacer));
}

function saveOutput(name: string, status: number | null, text: string): void {
  const fileName = name.replace(/[^\w.-]+/g, '_');
  // An agent's run has a random ID.
  const contentByDirectory = {
    exact: text.replace(/^RUN \w+/m, 'RUN'),
    codes: text.startsWith('{') ? removeSentences(text) : '',
  };
  for (const [directory, content] of Object.entries(contentByDirectory)) {
    const recorded = content.length > MAX_RECORDED_BYTES ? createHash('sha256').update(content).digest('hex') : content;
    mkdirSync(join(outputDirectory, directory), { recursive: true });
    writeFileSync(join(outputDirectory, directory, fileName), `status ${status}\n${recorded}`);
  }
}

function recordCommand(name: string, args: readonly string[], input?: string): void {
  const env = { ...process.env, XDG_CONFIG_HOME: workDirectory.path, NODE_EXTRA_CA_CERTS: '' };
  const { status, stdout } = spawnSync(process.execPath, [program, ...args], {
    cwd: corpus,
    env,
    input,
    encoding: 'utf8',
    maxBuffer: 1 << 30,
  });
  // MCP responses can arrive in any order.
  saveOutput(name, status, input ? stdout.split('\n').sort().join('\n').trim() : stdout);
}

function recordScan(evidence: string, formats: readonly string[]): string {
  const caseDirectory = join(workDirectory.path, evidence.replaceAll('/', '_'));
  for (const format of formats) {
    recordCommand(`scan ${evidence} ${format}`, [
      'scan',
      evidence,
      '--case',
      caseDirectory,
      ...keyArguments,
      '--format',
      ...format.split(' '),
    ]);
  }
  const leavesPath = join(caseDirectory, 'ledger/leaves.jsonl');
  if (existsSync(leavesPath)) saveOutput(`ledger ${evidence}`, 0, readFileSync(leavesPath, 'utf8'));
  return caseDirectory;
}

function listEntries(directory: string): string[] {
  return readdirSync(join(corpus, directory)).map((name) => `${directory}/${name}`);
}

const EXPORT_FORMATS = ['jsonl', 'csv', 'mftecmd', 'bodyfile', 'timesketch'];
for (const [evidence, record] of [
  ['kape-stomp/collection', '51'],
  ['xp-intrusion', '3022'],
  ['released-v2/demo.raw', '93'],
  ['released-v2/sysmon-host', '60'],
]) {
  const caseDirectory = recordScan(evidence, ['table', ...EXPORT_FORMATS.map((format) => `${format} --all`)]);
  for (const format of ['text', 'json']) {
    recordCommand(`explain ${evidence} ${format}`, ['explain', evidence, record, '--format', format]);
    recordCommand(`verify ${evidence} ${format}`, [
      'verify-db',
      caseDirectory,
      '--key',
      'released-v2/examiner.pub',
      '--evidence',
      evidence,
      '--format',
      format,
    ]);
  }
  for (const format of ['table', 'jsonl'])
    recordCommand(`episodes ${evidence} ${format}`, ['episodes', evidence, '--format', format]);
  for (const format of ['table', 'jsonl', 'csv', 'timesketch']) {
    recordCommand(`timeline ${evidence} ${format}`, ['timeline', evidence, '--around', record, '--format', format]);
  }
  recordCommand(`note ${evidence}`, ['note', caseDirectory, ...keyArguments]);
}

const failingInputs = listEntries('failing-inputs').flatMap((path) =>
  /(?:sweeps|archives|damaged-evtx)$/.test(path) ? listEntries(path) : path,
);
for (const evidence of [
  'win7-benign',
  'nist-leak',
  'raw-edit/si-vs-fn.raw',
  ...listEntries('images'),
  ...failingInputs,
])
  recordScan(evidence, ['table']);

for (const release of ['released-v1', 'released-v2']) {
  const keys = listEntries(release).flatMap((path) => (path.endsWith('.pub') ? ['--key', path] : []));
  recordCommand(`verify ${release} report`, ['verify-db', `${release}/report.html`, ...keys, '--format', 'json']);
  recordCommand(`verify ${release} proof`, [
    'verify-leaf',
    `${release}/kape-1.tlog-proof`,
    ...keys,
    '--format',
    'json',
  ]);
}

const imagePath = 'kape-stomp/collection';
const requests = [
  [
    'initialize',
    { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'record-outputs', version: '1' } },
  ],
  ['tools/list', {}],
  ['tools/call', { name: 'scan_image', arguments: { image_path: imagePath } }],
  ['tools/call', { name: 'detect_record', arguments: { image_path: imagePath, mft_record: 51 } }],
  ['tools/call', { name: 'inspect_mft', arguments: { image_path: imagePath, around: 51 } }],
  ['tools/call', { name: 'inspect_usnjrnl', arguments: { image_path: imagePath, mft_record: 51 } }],
].map(([method, params], id) => `${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`);
recordCommand(
  'mcp',
  ['mcp', '--evidence-root', '.', '--case', join(workDirectory.path, 'mcp'), ...keyArguments],
  requests.join(''),
);
recordCommand('investigate', [
  'investigate',
  'xp-intrusion',
  '--case',
  join(workDirectory.path, 'agent'),
  ...keyArguments,
]);
saveOutput('library exports', 0, JSON.stringify({ names: Object.keys(await import(join(program, '../index.js'))) }));
