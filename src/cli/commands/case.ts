// The commands that annotate, verify or present a case, and those that need no case.
import { readAssetText } from '../../core/assets.ts';
import { writeOutput } from '../../core/output.ts';
import { defineCommand } from '../command.ts';
import { ExitStatus } from '../exit-status.ts';
import { casePositional, createFormatOption, evidenceOptions, exhibitOptions, stringOption } from '../options.ts';

const repeatableOption = { type: 'string', array: true, nargs: 1 } as const;

const caseKeyOption = {
  ...stringOption,
  describe: 'The private key file that signed the case',
  defaultDescription: 'your own',
} as const;

const trustedKeyOption = {
  ...repeatableOption,
  requiresArg: true,
  describe: 'Trusted public key file; repeatable',
  defaultDescription: 'your own',
} as const;

export const noteCommand = defineCommand({
  usage: 'note <case> [leaves..]',
  describe: 'Sign your decision on findings, or list the open ones',
  declareOptions: (yargs) =>
    yargs
      .positional('case', casePositional)
      .positional('leaves', {
        type: 'string',
        array: true,
        default: [],
        describe: 'Leaf numbers as scan shows them, or ranges such as 6-14',
      })
      .options({
        decision: { choices: ['malicious', 'benign', 'undecided'] as const, describe: 'Your decision' },
        text: { ...stringOption, describe: 'The reason for the decision' },
        group: { type: 'string', describe: 'The whole group of each leaf; or with a value, the group of that name' },
        key: caseKeyOption,
        ...exhibitOptions,
      })
      .example('$0 note case', 'List the groups of findings and their decisions')
      .example('$0 note case 1 --group --decision malicious --text "The implant"', 'Decide on leaf 1’s whole group')
      .example('$0 note case 6 9-11 --decision benign --text "Service pack"', 'Decide on four findings'),
  run: async (args) => (await import('../run-note.ts')).runNote(args),
});

export const stampCommand = defineCommand({
  usage: 'stamp <case>',
  describe: 'Have a time-stamp authority date the case',
  declareOptions: (yargs) =>
    yargs
      .positional('case', casePositional)
      .options({
        tsa: { ...stringOption, describe: 'The URL of an RFC 3161 authority. There is no default' },
        request: { ...stringOption, describe: 'With no network: write the request to this file' },
        reply: { ...stringOption, describe: 'With no network: sign the reply in this file into the case' },
        key: caseKeyOption,
      })
      .example('$0 stamp case --tsa https://tsa.example/', 'Sends a hash, and signs the reply into the case')
      .example('$0 stamp case --request case.tsq', 'Write a request to take to the authority')
      .example('$0 stamp case --reply case.tsr', 'Sign the authority’s reply'),
  run: async (args) => (await import('../run-stamp.ts')).runStamp(args),
});

export const reportCommand = defineCommand({
  usage: 'report <case..>',
  describe: 'Write one HTML file that verifies itself',
  declareOptions: (yargs) =>
    yargs
      .positional('case', { ...casePositional, array: true, default: undefined })
      .options({
        key: trustedKeyOption,
        out: { ...stringOption, default: 'unstomp-report.html', describe: 'The file to write' },
      })
      .example('$0 report case --out report.html', 'Report on a case that you signed')
      .example('$0 report cases/* --key examiner.pub', 'Combine someone else’s cases'),
  run: async (args) => (await import('../run-report.ts')).runReport(args),
});

export const verifyDbCommand = defineCommand({
  usage: 'verify-db <case>',
  describe: 'Check a case’s signatures, root and verdicts',
  declareOptions: (yargs) =>
    yargs
      .positional('case', { ...casePositional, describe: 'A case directory, or a report’s HTML file' })
      .options({
        key: trustedKeyOption,
        since: {
          ...stringOption,
          describe: 'Also check that the log only grew since this checkpoint file, proof file or SIZE:ROOT',
        },
        evidence: {
          ...repeatableOption,
          describe: 'Also scan this evidence again, and compare its hashes and verdicts; repeatable',
        },
        'tsa-cert': {
          ...repeatableOption,
          describe: 'Also require a time stamp from the authority with this certificate, or this root; repeatable',
        },
        ...evidenceOptions,
        format: createFormatOption(['text', 'json']),
      })
      .example('$0 verify-db case', 'Check a case that you signed')
      .example('$0 verify-db case --key examiner.pub', 'Check someone else’s')
      .example('$0 verify-db case --since monday.checkpoint', 'Check that no leaf was removed or changed')
      .example('$0 verify-db case --evidence disk.E01', 'Check the facts against the evidence'),
  run: async (args) => (await import('../run-verify.ts')).runVerifyDb(args),
});

export const proveCommand = defineCommand({
  usage: 'prove <case> <leaf>',
  describe: 'Write one finding’s proof',
  declareOptions: (yargs) =>
    yargs
      .positional('case', casePositional)
      .positional('leaf', {
        type: 'string',
        demandOption: true,
        describe: 'The finding’s leaf number, as scan shows it',
      })
      .example('$0 prove case 1 --out notes.tlog-proof', 'A file that verify-leaf checks offline'),
  run: async (args) => (await import('../run-verify.ts')).runProve(args),
});

export const verifyLeafCommand = defineCommand({
  usage: 'verify-leaf <proof>',
  describe: 'Check one finding’s proof, without its case',
  declareOptions: (yargs) =>
    yargs
      .positional('proof', { type: 'string', demandOption: true, describe: 'A file written by unstomp prove' })
      .options({ key: trustedKeyOption, format: createFormatOption(['text', 'json']) })
      .example('$0 verify-leaf notes.tlog-proof --key examiner.pub', 'Check a proof that you were sent'),
  run: async (args) => (await import('../run-verify.ts')).runVerifyLeaf(args),
});

export const keygenCommand = defineCommand({
  usage: 'keygen <name>',
  describe: 'Create a key pair, NAME.key and NAME.pub',
  declareOptions: (yargs) =>
    yargs
      .positional('name', { type: 'string', demandOption: true, describe: 'File name, without an extension' })
      .options({
        passphrase: {
          type: 'boolean',
          describe: 'Ask for a passphrase, and encrypt the private key with it',
          defaultDescription: 'only if UNSTOMP_PASSPHRASE is set',
        },
        lock: { type: 'boolean', describe: 'Create no key, but add a passphrase to the existing NAME.key' },
      })
      .example('$0 keygen examiner', 'Writes examiner.key and examiner.pub')
      .example('$0 keygen examiner --passphrase', 'The same, with a passphrase on examiner.key'),
  run: async (args) => (await import('../run-keygen.ts')).runKeygen(args),
});

export const licencesCommand = defineCommand({
  usage: 'licences',
  describe: 'Print the licences of this program and of the libraries in it',
  declareOptions: (yargs) => yargs,
  async run() {
    await writeOutput(await readAssetText('licences.txt'));
    return ExitStatus.Clear;
  },
});
