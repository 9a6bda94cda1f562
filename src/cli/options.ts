// Option declarations that several commands share.
import type { OpenOptions } from '../evidence/evidence.ts';

export const DEFAULT_CASE = 'unstomp-case';

export const stringOption = { type: 'string', requiresArg: true } as const;

export const evidencePositional = {
  type: 'string',
  demandOption: true,
  describe: 'A disk image, a collection (directory or zip) or a loose $MFT',
} as const;

export const casePositional = { type: 'string', demandOption: true, describe: 'A case directory' } as const;

export const signingOptions = {
  case: { ...stringOption, describe: 'Case directory to sign into', default: DEFAULT_CASE },
  key: { ...stringOption, describe: 'Private key file', defaultDescription: 'your own, created on first use' },
} as const;

export const exhibitOptions = {
  examiner: { ...stringOption, describe: 'Your name, to sign into the case' },
  'case-number': { ...stringOption, describe: 'The case number, to sign into the case' },
} as const;

export const passwordOption = {
  password: {
    ...stringOption,
    describe: 'Password of zipped evidence',
    defaultDescription: 'UNSTOMP_ZIP_PASSWORD, or a prompt',
  },
} as const;

export const evidenceOptions = {
  usn: { ...stringOption, describe: 'A loose $UsnJrnl:$J, to go with a loose $MFT' },
  logfile: { ...stringOption, describe: 'A loose $LogFile, to go with a loose $MFT' },
  boot: { ...stringOption, describe: 'A loose $Boot, to go with a loose $MFT' },
  ...passwordOption,
} as const;

/** The parsed values of `evidenceOptions`. */
export type EvidenceArguments = Pick<OpenOptions, keyof typeof evidenceOptions>;

export function getOpenOptions({ usn, logfile, boot, password }: EvidenceArguments): EvidenceArguments {
  return { usn, logfile, boot, password };
}

/** @param formats The first is the default. */
export function createFormatOption<const Format extends string>(
  formats: readonly Format[],
  describe = 'Output format',
) {
  return { choices: formats, default: formats[0], requiresArg: true, describe };
}
