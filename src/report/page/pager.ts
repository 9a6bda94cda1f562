import { formatNumber } from '../../core/text.ts';
import { h, setAttributes } from './dom.ts';

const PAGE_SIZE = 100;

/** A list that renders its first `initialCount` items, with a button that renders more. */
export class Pager<T> {
  readonly element: HTMLElement;
  readonly #list: HTMLElement;
  readonly #moreButton = setAttributes(h('button.more'), { type: 'button' });
  /** By index in the list. A link target may be rendered before the items that precede it. */
  readonly #renderedItems = new Map<number, HTMLElement>();
  #shownCount = 0;
  readonly #items: readonly T[];
  readonly #renderItem: (item: T, index: number) => HTMLElement;

  constructor(
    selector: string,
    items: readonly T[],
    initialCount: number,
    renderItem: (item: T, index: number) => HTMLElement,
  ) {
    this.#items = items;
    this.#renderItem = renderItem;
    this.#list = h(selector);
    this.element = h('div', this.#list, this.#moreButton);
    this.#moreButton.addEventListener('click', () => {
      const firstNewIndex = this.#shownCount;
      this.#showFirstItems(firstNewIndex + PAGE_SIZE);
      // The button may now be hidden, so move the keyboard focus to the first new item.
      setAttributes(this.#getItemElement(firstNewIndex), { tabindex: '-1' }).focus();
    });
    this.#moreButton.addEventListener('reveal', () => this.#showFirstItems(items.length));
    // A button is not worth showing for two items or fewer.
    this.#showFirstItems(items.length > initialCount + 2 ? initialCount : items.length);
  }

  /** Renders `item` without rendering the items before it. */
  showItem(item: T): HTMLElement {
    const index = this.#items.indexOf(item);
    if (index >= this.#shownCount) this.#list.append(this.#getItemElement(index));
    this.#updateButton();
    return this.#getItemElement(index);
  }

  #showFirstItems(count: number): void {
    const getInsertionPoint = () => this.#list.children[this.#shownCount] ?? null;
    const hasOutOfOrderItems = this.#renderedItems.size > this.#shownCount;
    for (; this.#shownCount < Math.min(count, this.#items.length); this.#shownCount++) {
      this.#list.insertBefore(this.#getItemElement(this.#shownCount), hasOutOfOrderItems ? getInsertionPoint() : null);
    }
    this.#updateButton();
  }

  #getItemElement(index: number): HTMLElement {
    const element = this.#renderedItems.get(index) ?? this.#renderItem(this.#items[index], index);
    this.#renderedItems.set(index, element);
    return element;
  }

  #updateButton(): void {
    const remainingCount = this.#items.length - this.#renderedItems.size;
    this.#moreButton.textContent = `Show more (${formatNumber(remainingCount)} not shown)`;
    this.#moreButton.hidden = remainingCount === 0;
  }
}

export function renderPagedList<T>(...args: ConstructorParameters<typeof Pager<T>>): HTMLElement {
  return new Pager(...args).element;
}

/** Renders every item of every list, including nested lists that appear as a result. */
export function expandAllLists(): void {
  const findButtons = () => document.querySelectorAll('.more:not([hidden])');
  for (let buttons = findButtons(); buttons.length > 0; buttons = findButtons()) {
    for (const button of buttons) button.dispatchEvent(new Event('reveal'));
  }
}
