import { formatCount, formatNumber } from '../../core/text.ts';
import { h, openDetails, renderSection, setAttributes } from './dom.ts';
import { EMPTY_FILTER, FilterControls, type FindingFilter, SORT_KEY_GETTERS } from './filter-controls.ts';
import { renderFindingCard } from './finding-card.ts';
import { renderGroupPanel } from './group-panel.ts';
import { getCardId } from './labels.ts';
import type { Finding, Group, Report } from './model.ts';
import { Pager, renderPagedList } from './pager.ts';
import { buildSearchText, listSearchNotices, type SearchNotice, SearchQuery } from './search.ts';

const INITIAL_ENTRY_COUNT = 20;
const INITIAL_MEMBER_COUNT = 5;
/** With at most this many files or groups, all start open. Otherwise only the first does. */
const MAX_AUTO_OPEN_COUNT = 3;

/** The files of a group that match the filter. */
export interface ResultEntry {
  readonly group: Group;
  readonly files: readonly Finding[];
  readonly hasPanel: boolean;
}

const INITIAL_NOTICE_COUNT = 3;

/** The results of one search, rendered a page at a time. */
class SearchResults {
  readonly element: HTMLElement;
  readonly #pager: Pager<ResultEntry>;
  readonly #memberPagers = new Map<ResultEntry, Pager<Finding>>();
  readonly #entries: readonly ResultEntry[];

  constructor(entries: readonly ResultEntry[], report: Report) {
    this.#entries = entries;
    const opensAll =
      entries.length <= MAX_AUTO_OPEN_COUNT && entries.flatMap(({ files }) => files).length <= MAX_AUTO_OPEN_COUNT;
    this.#pager = new Pager('div', entries, INITIAL_ENTRY_COUNT, (entry, index) => {
      const { group, files, hasPanel } = entry;
      if (!hasPanel) return renderFindingCard(files[0], report, { isOpen: opensAll || index === 0, group });
      const renderCards = () => {
        const render = (file: Finding) => renderFindingCard(file, report, { isOpen: opensAll });
        const members = new Pager('div', files, INITIAL_MEMBER_COUNT, render);
        this.#memberPagers.set(entry, members);
        return members.element;
      };
      const isOpen = index === 0 || entries.length <= MAX_AUTO_OPEN_COUNT || files.length < group.files.length;
      return renderGroupPanel(group, report, { matchCount: files.length, isOpen, renderCards });
    });
    this.element = this.#pager.element;
  }

  /** Renders and returns the card of `file`. Returns undefined if `file` is not among the results. */
  showCard(file: Finding): HTMLDetailsElement | undefined {
    const entry = this.#entries.find(({ files }) => files.includes(file));
    if (!entry) return undefined;
    const element = this.#pager.showItem(entry) as HTMLDetailsElement;
    if (!entry.hasPanel) return element;
    openDetails(element);
    return this.#memberPagers.get(entry)?.showItem(file) as HTMLDetailsElement;
  }
}

/** A snapshot of the list. It keeps its elements, so restoring it also restores the open cards. */
export interface ListView {
  readonly filter: FindingFilter;
  readonly status: string;
  readonly notices: HTMLElement;
  readonly results: SearchResults;
}

/** The Findings section: the findings, the clean files that have a note, and the filter controls. */
export class FindingList {
  readonly element: HTMLElement;
  readonly #groups: readonly Group[];
  readonly #files: readonly Finding[];
  readonly #controls: FilterControls;
  readonly #status = setAttributes(h('p.status'), { role: 'status' });
  readonly #results = h('.results');
  readonly #searchTextByFile = new Map<Finding, string>();
  readonly #entriesByOrder = new Map<string, readonly ResultEntry[]>();
  #notices: readonly SearchNotice[] | undefined;
  #view: ListView;
  readonly #report: Report;

  constructor(report: Report) {
    this.#report = report;
    this.#groups = [
      ...report.groups,
      ...report.notedFiles.map((file) => ({ files: [file], episode: undefined, contextEvents: [] })),
    ];
    this.#files = this.#groups.flatMap(({ files }) => files);
    this.#controls = new FilterControls(this.#files, report);
    this.#controls.element.addEventListener('input', () => this.#showView(this.#createView(this.#controls.filter)));
    const intro =
      'Each file whose times could not be explained. Files that seem to have been handled in one job form a group.';
    this.element = renderSection('findings', 'Findings', intro, this.#controls.element, this.#status, this.#results);
    this.#view = this.#createView(EMPTY_FILTER);
    this.#showView(this.#view);
  }

  get view(): ListView {
    return this.#view;
  }

  set view(view: ListView) {
    this.#controls.filter = view.filter;
    if (view !== this.#view) this.#showView(view);
  }

  applySearch(search: string): void {
    this.view = this.#createView({ ...EMPTY_FILTER, search });
  }

  /** Opens and returns the card with element ID `id`. Clears the filter if it excludes that card. */
  openCard(id: string): HTMLElement | undefined {
    const file = this.#files.find((file) => getCardId(file) === id);
    if (!file) return undefined;
    if (!this.#view.results.showCard(file)) this.applySearch('');
    const card = this.#view.results.showCard(file);
    if (card) openDetails(card);
    return card;
  }

  #showView(view: ListView): void {
    this.#view = view;
    this.#status.textContent = view.status;
    this.#results.replaceChildren(view.notices, view.results.element);
  }

  #createView(filter: FindingFilter): ListView {
    const query = new SearchQuery(filter.search);
    const isMatch = (file: Finding) =>
      (!filter.verdict || file.body.judgement.verdict === filter.verdict) &&
      (!filter.host || file.host.name === filter.host) &&
      (query.isEmpty || query.matches(this.#getSearchText(file)));
    const entries = this.#getSortedEntries(filter.order)
      .map((entry) => ({ ...entry, files: entry.files.filter(isMatch) }))
      .filter(({ files }) => files.length > 0);
    const notices = renderPagedList('div', this.#findNotices(query), INITIAL_NOTICE_COUNT, ({ render }) =>
      h('p.notice', render()),
    );
    return {
      filter,
      status: this.#formatStatus(entries),
      notices,
      results: new SearchResults(entries, this.#report),
    };
  }

  #getSearchText(file: Finding): string {
    const text = this.#searchTextByFile.get(file) ?? buildSearchText(file, this.#report);
    this.#searchTextByFile.set(file, text);
    return text;
  }

  #findNotices(query: SearchQuery): SearchNotice[] {
    if (query.isEmpty) return [];
    this.#notices ??= listSearchNotices(this.#report);
    return this.#notices.filter(({ text }) => query.matches(text));
  }

  /** The default `order` keeps groups together. Any other order lists single files. */
  #getSortedEntries(order: string): readonly ResultEntry[] {
    if (!order) return this.#groups.map((group) => ({ group, files: group.files, hasPanel: group.files.length > 1 }));
    const entries =
      this.#entriesByOrder.get(order) ??
      this.#groups
        .flatMap((group) =>
          group.files.map((file) => ({ group, files: [file], hasPanel: false, key: SORT_KEY_GETTERS[order](file) })),
        )
        .sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key));
    this.#entriesByOrder.set(order, entries);
    return entries;
  }

  #formatStatus(entries: readonly ResultEntry[]): string {
    const { findings, notedFiles } = this.#report;
    const shownFiles = entries.flatMap(({ files }) => files);
    const cleanCount = shownFiles.filter(({ body }) => body.judgement.verdict === 'clean').length;
    const formatRatioPrefix = (count: number, total: number) => (count < total ? `${formatNumber(count)} of ` : '');
    return (
      `${formatRatioPrefix(shownFiles.length - cleanCount, findings.length)}${formatCount(findings.length, 'finding')}` +
      (cleanCount > 0
        ? `, and ${formatRatioPrefix(cleanCount, notedFiles.length)}${formatCount(notedFiles.length, 'clean file')} with a note`
        : '')
    );
  }
}
