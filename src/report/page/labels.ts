import type { GateName, Verdict } from '../../engine/rules/judgement.ts';
import { type Child, h, renderEvidenceText, renderLink, setAttributes } from './dom.ts';
import { type Finding, getDisplayName } from './model.ts';

export const UNCONFIRMED_CAUTION = 'The timestamps alone do not prove this: it may be harmless.';

export const GATE_QUESTIONS: Readonly<Record<GateName, string>> = {
  recorded: 'Does a source record the timestamp change?',
  corroborated: 'Do two separate sources agree on the original time?',
  unexplained: 'Were the ordinary explanations ruled out?',
  fingerprinted: 'Does it match a known way of forging times?',
};

export const GATE_ANSWERS = { pass: 'Yes', fail: 'No', untestable: 'Cannot tell' };

const METHOD_LABELS = new Map([
  ['cloned', 'Times copied from another file'],
  ['stomp-move-stomp', 'Times set, the file moved, and times set again'],
  ['shifted', 'A time shifted by whole minutes'],
  ['typed', 'A round time, as if typed by hand'],
  ['forged-changed', 'A time set that ordinary programs leave alone'],
  ['uniform', 'Several times set to one value'],
]);

const SEARCH_PREFIX = 'search=';

/** Returns `name` unchanged for a method of another rules version. */
export function getMethodLabel(name: string): string {
  return METHOD_LABELS.get(name) ?? name;
}

export function capitalize(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Shows `verdict` as a shape and a word, so that color is not the only cue. */
export function renderVerdictBadge(verdict: Verdict): HTMLElement {
  return h(`span.badge.${verdict}`, renderShape(), capitalize(verdict));
}

export function renderShape(classSelector = ''): HTMLElement {
  return setAttributes(h(`span.shape${classSelector}`), { 'aria-hidden': 'true' });
}

export function quoteName(name: string): string {
  return `“${name}”`;
}

export function getCardId({ caseIndex, index }: Finding): string {
  return `finding-${caseIndex + 1}-${index}`;
}

/** Returns a link to the card of `file`, or plain text if it has no card: a clean file without notes. */
export function renderFileLink(file: Finding, text = getDisplayName(file)): HTMLElement {
  const hasCard = file.body.judgement.verdict !== 'clean' || file.notes.length > 0;
  return hasCard ? renderLink(getCardId(file), renderEvidenceText(text)) : renderEvidenceText(text);
}

/** Returns a link that enters `text` in the search box. */
export function renderSearchLink(text: string, label: Child): HTMLElement {
  return renderLink(SEARCH_PREFIX + encodeURIComponent(text), label);
}

export function parseSearchFragment(fragment: string): string | null {
  return fragment.startsWith(SEARCH_PREFIX) ? new URLSearchParams(fragment).get('search') : null;
}
