import { escapeUnsafeCharacters } from '../../core/text.ts';
import { type Child, renderEvidenceText, renderLink } from './dom.ts';
import { formatReadErrors, listHostAliases } from './hosts.ts';
import { getMethodLabel, renderFileLink } from './labels.ts';
import { type Finding, formatFindingLocation, getDisplayPath, type Report } from './model.ts';
import { formatDayAndTime, MONTHS } from './time-format.ts';

const MONTH_PATTERN = `(${MONTHS.join('|')})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?`;
/** Matches dates as the page displays them: `Dec 2016`, `13 Dec 2016`, `13 Dec 2016, 14:33:25.0000000`. */
const DISPLAY_DATE_PATTERN = new RegExp(
  String.raw`\b(?:(\d\d?)\s+)?${MONTH_PATTERN}\s+(\d{4})(?:[,\s]*(\d\d:\d\d[:.\d]*))?`,
  'gi',
);
const SPACED_ISO_DATE_PATTERN = /\b(\d{4}-\d\d-\d\d)\s+(?=\d\d:)/g;
const LABELED_TERM_PATTERN = /\b(?:(?:record|leaf)\s+\d[\d,]*|method\s+[a-z-]+)/g;

/** A conjunction of terms. A date or `record 51` is one term, so that its parts cannot match separately. */
export class SearchQuery {
  readonly #terms: readonly string[][];

  constructor(text: string) {
    const compoundTerms: string[][] = [];
    const remainder = text
      .toLowerCase()
      .replace(DISPLAY_DATE_PATTERN, (match, day, month, year, timeOfDay) => {
        // The literal text is an alternative, since a file name may contain a date.
        compoundTerms.push([formatIsoPrefix(year, month, day, timeOfDay), match]);
        return ' ';
      })
      .replace(LABELED_TERM_PATTERN, (match) => {
        const [label, value] = match.replaceAll(',', '').split(/\s+/);
        compoundTerms.push([formatLabeledTerm(label, value), `\\${match}`]);
        return ' ';
      })
      .replace(SPACED_ISO_DATE_PATTERN, '$1t');
    const words = remainder.split(/\s+/).map((word) => word.replace(/^["“]+|["”,.·]+$/g, ''));
    this.#terms = [...compoundTerms, ...words.filter(Boolean).map((word) => [word])];
  }

  get isEmpty(): boolean {
    return this.#terms.length === 0;
  }

  /** @param text Must be in lower case. */
  matches(text: string): boolean {
    return this.#terms.every((forms) => forms.some((form) => text.includes(form)));
  }
}

/** Returns the searchable text of `finding`, in lower case. */
export function buildSearchText(finding: Finding, { disputes }: Report): string {
  const { file, volume, judgement } = finding.body;
  const parts = [
    getDisplayPath(finding),
    finding.host.name,
    listHostAliases(finding.host),
    volume,
    formatLabeledTerm('record', file.record),
    formatLabeledTerm('leaf', finding.index),
    file.deleted && 'deleted',
    finding.now && 'superseded',
    disputes.has(finding) && 'disputed',
    judgement.verdict,
    judgement.reason,
    judgement.summary,
    judgement.methods.flatMap(({ name, tools }) => [formatLabeledTerm('method', name), getMethodLabel(name), ...tools]),
    judgement.donors.flatMap(({ path }) => ['donor', path]),
    judgement.changes.flatMap(({ stored, original, at }) => [stored, original, at]),
    judgement.acts?.flatMap(({ before, after, at, source, process }) => [before, after, at, source, process]),
    Object.values(file.si ?? {}),
    Object.values(file.fn ?? {}),
    finding.decision,
    finding.notes.map(({ body }) => body.text),
  ];
  return escapeUnsafeCharacters(parts.flat().filter(Boolean).join(' ')).toLowerCase();
}

/** Delimited at both ends, so that `record 5` does not match `record 51`. */
function formatLabeledTerm(label: string, value: number | string): string {
  return `<${label} ${value}>`;
}

function formatIsoPrefix(year: string, month: string, day?: string, timeOfDay?: string): string {
  const padToTwoDigits = (number: number | string) => String(number).padStart(2, '0');
  const prefix = `${year}-${padToTwoDigits(MONTHS.findIndex((name) => name.toLowerCase() === month) + 1)}-`;
  return day ? `${prefix}${padToTwoDigits(day)}t${timeOfDay?.replace(/\.$/, '') ?? ''}` : prefix;
}

/** A search result for an item that has no card, such as an unread host. */
export interface SearchNotice {
  /** The searchable text, in lower case. */
  readonly text: string;
  readonly render: () => Child;
}

export function listSearchNotices(report: Report): SearchNotice[] {
  const createNotice = (text: string, render: () => Child) => ({
    text: escapeUnsafeCharacters(text).toLowerCase(),
    render,
  });
  const renderCoverageLink = () => [' ', renderLink('coverage', 'See Coverage')];
  const unread = report.unread.map(({ body }) =>
    createNotice(`${body.evidence} unread not read`, () => [
      renderEvidenceText(body.evidence),
      ` could not be read, so nothing is known about it: ${formatReadErrors(body)}.`,
      renderCoverageLink(),
    ]),
  );
  const cleanHosts = report.hosts
    .filter(({ findings }) => findings.length === 0)
    .map((host) =>
      createNotice([host.name, ...listHostAliases(host)].join(' '), () => [
        renderEvidenceText(host.name),
        ' has no findings.',
        renderCoverageLink(),
      ]),
    );
  const asked = report.asked
    .filter(({ notes }) => notes.length === 0)
    .map((file) =>
      createNotice(buildSearchText(file, report), () => [
        [renderEvidenceText(getDisplayPath(file)), ' on ', renderEvidenceText(formatFindingLocation(file))],
        ` was asked about, and is clean. ${file.body.judgement.summary}`,
      ]),
    );
  const nearby = report.groups.flatMap(({ contextEvents, files }) => {
    const groupPaths = new Set(files.map(getDisplayPath));
    return [...new Map(contextEvents.map((event) => [event.path, event])).values()]
      .filter(({ path }) => !groupPaths.has(path))
      .map(({ path, time }) =>
        createNotice(path, () => [
          renderEvidenceText(path),
          ` appears on ${formatDayAndTime(time)}, in what happened around `,
          renderFileLink(files[0]),
          '.',
        ]),
      );
  });
  return [...unread, ...cleanHosts, ...asked, ...nearby];
}
