import { escapeUnsafeCharacters } from '../../core/text.ts';

export type Child = Node | string | false | null | undefined | readonly Child[];

export interface TableRow {
  readonly cells: readonly Child[];
  readonly isMarked?: boolean;
}

/**
 * Creates an element from a `tag.class.class` selector. All text enters the page here, as text nodes with unsafe
 * characters escaped.
 */
export function h(selector: string, ...children: Child[]): HTMLElement {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag || 'div');
  element.classList.add(...classes);
  appendChildren(element, children);
  return element;
}

function appendChildren(parent: HTMLElement, child: Child): void {
  if (Array.isArray(child)) for (const item of child) appendChildren(parent, item);
  else if (child) parent.append(typeof child === 'string' ? escapeUnsafeCharacters(child) : (child as Node));
}

export function setAttributes(element: HTMLElement, attributes: Readonly<Record<string, string>>): HTMLElement {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, escapeUnsafeCharacters(value));
  return element;
}

/** Sets `left` and `width` in percent. The Content-Security-Policy forbids style attributes, but allows the CSSOM. */
export function setHorizontalPosition(element: HTMLElement, left: number, width?: number): HTMLElement {
  element.style.left = `${left}%`;
  if (width !== undefined) element.style.width = `${width}%`;
  return element;
}

/** Wraps `text` in <bdi>, so that right-to-left text from the evidence cannot reorder the surrounding text. */
export function renderEvidenceText(text: string): HTMLElement {
  return h('bdi.name', text);
}

export function renderLink(id: string, ...children: Child[]): HTMLElement {
  return setAttributes(h('a', children), { href: `#${id}` });
}

export function renderSection(id: string, title: string, intro: string, ...children: Child[]): HTMLElement {
  return setAttributes(h('section', h('h2', title), h('p.intro', intro), children), { id });
}

/**
 * The first cell of each row is its header. Other cells carry their column title in `data-title`, for narrow screens.
 */
export function renderTable(selector: string, titles: readonly string[], rows: readonly TableRow[]): HTMLElement {
  const head = titles.map((title) => setAttributes(h('th', title), { scope: 'col' }));
  const body = rows.map(({ cells: [first, ...otherCells], isMarked }) =>
    h(
      isMarked ? 'tr.marked' : 'tr',
      setAttributes(h('th', first), { scope: 'row' }),
      otherCells.map((cell, index) => setAttributes(h('td', h('div', cell)), { 'data-title': titles[index + 1] })),
    ),
  );
  return h(`table${selector}`, h('thead', h('tr', head)), h('tbody', body));
}

export function renderSubsection(title: string, ...children: Child[]): HTMLElement {
  return h('.part', h('h4', title), children);
}

/** Renders each non-blank line of `text` as a paragraph. */
export function renderParagraphs(text: string): Child {
  return text.split(/\r?\n/).map((line) => line.trim() && h('p', h('bdi', line)));
}

/** Returns a <details> element that calls `renderContent` on its first `toggle` or `reveal` event. */
export function renderDetails(
  selector: string,
  summary: Child,
  renderContent: () => Child,
  isOpen = false,
): HTMLDetailsElement {
  const details = h(`details${selector}`, h('summary', summary)) as HTMLDetailsElement;
  const renderOnce = () => details.children.length === 1 && details.append(h('.body', renderContent()));
  details.addEventListener('toggle', renderOnce);
  details.addEventListener('reveal', renderOnce);
  if (isOpen) openDetails(details);
  return details;
}

export function openDetails(details: HTMLDetailsElement): void {
  details.dispatchEvent(new Event('reveal'));
  details.open = true;
}
