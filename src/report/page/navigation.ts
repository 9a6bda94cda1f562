import { setAttributes } from './dom.ts';
import type { FindingList, ListView } from './finding-list.ts';
import { parseSearchFragment } from './labels.ts';

/** Adds a history entry for each in-page link, so that Back restores the previous view of `list`. */
export function installLinkNavigation(list: FindingList): void {
  /** Keyed by `history.state`. Entries from before a reload are absent, and are resolved from their URL fragment. */
  const viewsByEntryId = new Map<unknown, ListView>();
  let entryId = createHistoryEntry('replaceState', location.href);

  function createHistoryEntry(method: 'pushState' | 'replaceState', url: string): number {
    const id = Math.random();
    history[method](id, '', url);
    return id;
  }

  function navigateTo(id: string): void {
    const searchText = parseSearchFragment(id);
    if (searchText !== null) list.applySearch(searchText);
    const target = searchText === null ? (list.openCard(id) ?? document.getElementById(id)) : list.element;
    if (!target) return;
    target.scrollIntoView();
    (target.querySelector<HTMLElement>(':scope > summary') ?? setAttributes(target, { tabindex: '-1' })).focus({
      preventScroll: true,
    });
  }

  addEventListener('click', (event) => {
    const href = (event.target as Element).closest('a')?.getAttribute('href');
    if (!href || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    viewsByEntryId.set(entryId, list.view);
    entryId = createHistoryEntry('pushState', href);
    navigateTo(href.slice(1));
  });
  addEventListener('popstate', ({ state }) => {
    viewsByEntryId.set(entryId, list.view);
    const view = viewsByEntryId.get(state);
    entryId = view ? state : createHistoryEntry('replaceState', location.href);
    if (view) list.view = view;
    else navigateTo(location.hash.slice(1));
  });
  navigateTo(location.hash.slice(1));
}
