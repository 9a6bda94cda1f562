import glossaryMarkdown from '../../../docs/glossary.md' with { type: 'text' };
import { type Child, h, renderDetails, renderSection } from './dom.ts';

/** Parsed from docs/glossary.md, where each second-level heading has a table of terms and meanings. */
const TOPICS = glossaryMarkdown
  .split(/^## /m)
  .slice(1)
  .map((topic) => ({
    title: topic.split(/\r?\n/, 1)[0],
    terms: [...topic.matchAll(/^\| (.+?) +\| (.+?) +\|\r?$/gm)]
      .slice(2)
      .map(([, term, meaning]) => ({ term, meaning })),
  }));

/** Renders the first sentence of the definition of `term`. */
export function renderShortDefinition(term: string): Child {
  const entry = TOPICS.flatMap(({ terms }) => terms).find((entry) => entry.term === term);
  return entry && renderInlineCode(entry.meaning.split(/(?<=\.) /, 1)[0]);
}

export function renderTermsSection(): HTMLElement {
  const topics = TOPICS.map(({ title, terms }) =>
    renderDetails('.topic', title, () =>
      h(
        'dl.terms',
        terms.map(({ term, meaning }) => h('div', h('dt', term), h('dd', renderInlineCode(meaning)))),
      ),
    ),
  );
  // Render eagerly, so that the browser's find-in-page matches the terms.
  for (const topic of topics) topic.dispatchEvent(new Event('reveal'));
  return renderSection('terms', 'Terms', 'What the technical words in this report mean.', topics);
}

function renderInlineCode(text: string): Child {
  return text.split('`').map((segment, index) => (index % 2 === 1 ? h('code', segment) : segment));
}
