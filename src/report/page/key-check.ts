import { formatCount, formatList, formatNumber } from '../../core/text.ts';
import { PRIVATE_KEY_PREFIX } from '../../ledger/verifier-key.ts';
import { h, renderLink, setAttributes } from './dom.ts';
import { quoteName } from './labels.ts';
import { formatLeafName, type Report } from './model.ts';
import { renderSignerList, renderVerificationSection, sumBy } from './verification.ts';

/** Matches the end of a public key: the key ID, and 33 bytes in base64. */
const KEY_SUFFIX_PATTERN = /\+[0-9a-f]{8}\+[A-Za-z0-9+/]{44}/;

interface KeyComparison {
  /** The signers' keys that occur in the pasted text. */
  readonly matched: ReadonlySet<string>;
  /** The reason why the text has no usable public key, or null if it has one. */
  readonly problem: string | null;
}

/** Finds `signers` in `pasted`, which may hold several keys, or an e-mail that wrapped and quoted them. */
function comparePastedKeys(pasted: string, signers: readonly string[]): KeyComparison {
  // A key contains no whitespace, quote prefix or `=`, which quoted-printable uses for a soft line break.
  const stripMailFormatting = (text: string) => text.replace(/^[\s>|]+|=\r?$/gm, '').replace(/[\s\p{Cf}]/gu, '');
  const text = stripMailFormatting(pasted);
  if (text.includes(PRIVATE_KEY_PREFIX)) {
    return { matched: new Set(), problem: 'it is a private key, which must stay secret. Paste the public one' };
  }
  return {
    matched: new Set(signers.filter((key) => text.includes(stripMailFormatting(key)))),
    problem: KEY_SUFFIX_PATTERN.test(text)
      ? null
      : 'it is not a whole public key, which is the one line of a .pub file',
  };
}

/** Renders the status banner and the Verification section. Both update when the reader pastes a key. */
export function renderVerification(report: Report): { banner: HTMLElement; section: HTMLElement } {
  const signers = [...new Set(report.cases.map(({ signer }) => signer?.key ?? ''))];
  const banner = h('div');
  const signerList = h('div');
  const answer = setAttributes(h('p.key-answer'), { role: 'status' });
  const textArea = setAttributes(h('textarea'), { rows: '3', spellcheck: 'false' }) as HTMLTextAreaElement;

  function updateComparison(): void {
    const comparison = textArea.value.trim() ? comparePastedKeys(textArea.value, signers) : null;
    const isMismatch = comparison !== null && comparison.matched.size < signers.length;
    const text = comparison && describeKeyComparison(comparison, signers);
    banner.replaceChildren(
      isMismatch
        ? h('p.seal.broken', h('strong', 'Signer not confirmed. '), text)
        : renderVerifiedBanner(report, signers, text),
    );
    signerList.replaceChildren(renderSignerList(report, signers, comparison?.matched));
    answer.replaceChildren(h(isMismatch ? 'strong.wrong' : 'strong', text));
  }
  textArea.addEventListener('input', updateComparison);
  updateComparison();

  const label = h('label.paste', `Paste the public key${signers.length > 1 ? 's' : ''} that you were given`, textArea);
  return { banner, section: renderVerificationSection(report, [signerList, label, answer]) };
}

function renderVerifiedBanner(report: Report, signers: readonly string[], answer: string | null): HTMLElement {
  const { cases } = report;
  const olderRulesCount = sumBy(cases, ({ otherRules }) => otherRules);
  const releases = [...new Set(cases.flatMap(({ rederiveWith }) => rederiveWith))];
  const unknown = cases.flatMap(({ unknownKinds }) => unknownKinds);
  const kinds = [...new Set(unknown.map(({ kind }) => quoteName(kind)))];
  const names =
    signers.length > 1
      ? formatCount(signers.length, 'key')
      : `the key ${quoteName(signers[0].split('+', 2).join('+'))}`;
  const hasDemoKey = cases.some(({ signer }) => signer?.demo);
  const excluded = cases.flatMap(({ excludedLeaves }, caseIndex) =>
    excludedLeaves.map((index) => formatLeafName({ index, caseIndex }, report)),
  );
  const intactCount = sumBy(cases, ({ checkpoint }) => checkpoint?.size ?? 0) - excluded.length;
  return h(
    excluded.length > 0 ? 'p.seal.broken' : 'p.seal',
    excluded.length > 0
      ? [h('strong', 'Not wholly verified. '), `Malformed, and left out: ${formatList(excluded, 5)}. The other `]
      : [h('strong', 'Verified. '), 'All '],
    `${formatCount(intactCount, 'signed statement')} are intact. `,
    olderRulesCount > 0 &&
      `${formatCount(olderRulesCount, 'verdict is', 'verdicts are')} of older rules, and only ${formatList(releases)} can re-derive ${olderRulesCount > 1 ? 'them' : 'it'}. `,
    unknown.length > 0 &&
      `Not shown, since only a newer release can read them: ${formatCount(
        sumBy(unknown, ({ leaves }) => leaves),
        'statement',
      )} of the kind ${formatList(kinds, 3)}. `,
    hasDemoKey && signers.length === 1
      ? 'Signed by the public demo key. '
      : `Signed by ${names}${hasDemoKey ? ', one of them the public demo key' : ''}. `,
    answer ?? renderLink('verification', 'Check the key'),
  );
}

function describeKeyComparison({ matched, problem }: KeyComparison, signers: readonly string[]): string {
  if (problem) return `What you pasted cannot be used: ${problem}.`;
  if (matched.size === signers.length)
    return `Matches: the key${signers.length > 1 ? 's' : ''} that you pasted signed this report.`;
  if (matched.size === 0) return 'This report was signed by another key than you pasted. Do not rely on it.';
  const ratioText = `${formatNumber(matched.size)} of its ${formatCount(signers.length, 'signer')}`;
  return `What you pasted matches ${ratioText}. Paste every key before you rely on the whole report.`;
}
