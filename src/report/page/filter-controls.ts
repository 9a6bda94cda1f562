import { VERDICTS } from '../../engine/rules/judgement.ts';
import { h, setAttributes } from './dom.ts';
import { capitalize } from './labels.ts';
import { type Finding, getDisplayPath, type Report } from './model.ts';
import { parseTicks } from './time-format.ts';

/** The filter and sort order of the list. Each property has a visible control. */
export interface FindingFilter {
  readonly search: string;
  readonly verdict: string;
  readonly host: string;
  readonly order: string;
}

export const EMPTY_FILTER: FindingFilter = { search: '', verdict: '', host: '', order: '' };

/** Returns a key that sorts lexically by time. A missing `time` sorts last. */
const getTimeSortKey = (time: string | null | undefined) => (time ? String(parseTicks(time)).padStart(20, '0') : '~');

export const SORT_KEY_GETTERS: Readonly<Record<string, (finding: Finding) => string>> = {
  'Time of the change': ({ body }) => getTimeSortKey(body.judgement.changes[0]?.at),
  'Original time': ({ body }) => getTimeSortKey(body.judgement.changes[0]?.original),
  'Claimed time': ({ body }) => getTimeSortKey(body.judgement.changes[0]?.stored),
  Path: (finding) => getDisplayPath(finding).toLowerCase(),
  Host: ({ host }) => host.name.toLowerCase(),
};

export class FilterControls {
  readonly element: HTMLElement;
  readonly #fields: Record<keyof FindingFilter, HTMLInputElement | HTMLSelectElement>;

  constructor(files: readonly Finding[], { hosts }: Report) {
    const verdicts = VERDICTS.filter((verdict) => files.some(({ body }) => body.judgement.verdict === verdict));
    const search = setAttributes(h('input'), { type: 'search', placeholder: 'Name, date, method or record' });
    const fields = {
      search: search as HTMLInputElement,
      verdict: renderSelect('All', verdicts, capitalize),
      host: renderSelect('All', [...new Set(files.map(({ host }) => host.name))].sort()),
      order: renderSelect('Most serious first', Object.keys(SORT_KEY_GETTERS)),
    };
    const labels = [
      h('label.wide', 'Search', fields.search),
      h('label', 'Verdict', fields.verdict),
      hosts.length > 1 && h('label', 'Host', fields.host),
      h('label', 'Order', fields.order),
    ];
    this.#fields = fields;
    this.element = setAttributes(h('.controls', labels), { role: 'search' });
  }

  get filter(): FindingFilter {
    const { search, verdict, host, order } = this.#fields;
    return { search: search.value, verdict: verdict.value, host: host.value, order: order.value };
  }

  set filter(filter: FindingFilter) {
    for (const [name, field] of Object.entries(this.#fields)) field.value = filter[name as keyof FindingFilter];
  }
}

function renderSelect(
  emptyLabel: string,
  values: readonly string[],
  getLabel = (value: string) => value,
): HTMLSelectElement {
  const renderOption = (value: string) => Object.assign(h('option', value ? getLabel(value) : emptyLabel), { value });
  return h('select', ['', ...values].map(renderOption)) as HTMLSelectElement;
}
