/**
 * Control, format and separator characters, which can start an escape sequence, break a line, or reorder or hide text.
 */
const UNSAFE_CHARACTERS = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

export function escapeCharacter(character: string): string {
  return `<U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}>`;
}

/**
 * Makes untrusted `text` safe to display by replacing each unsafe character with its code point, such as `<U+202E>`.
 */
export function escapeUnsafeCharacters(text: string): string {
  return text.replace(UNSAFE_CHARACTERS, escapeCharacter);
}

/** Serializes `value` as JSON with unsafe characters as `\u` escapes, so the result is printable and lossless. */
export function stringifySafely(value: unknown): string {
  const escapeCodeUnit = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value).replace(UNSAFE_CHARACTERS, (character) =>
    character.split('').map(escapeCodeUnit).join(''),
  );
}

export function formatCount(count: number, noun: string, plural = `${noun}s`): string {
  return `${formatNumber(count)} ${count === 1 ? noun : plural}`;
}

export function formatNumber(value: number): string {
  return String(value).replace(/\B(?=(\d{3})+$)/g, ',');
}

/** Returns `a, b and c`, or `a, b and 7 more` if there are more than `maxCount` items. */
export function formatList(items: readonly string[], maxCount = items.length): string {
  const listedItems =
    items.length > maxCount ? [...items.slice(0, maxCount), `${formatNumber(items.length - maxCount)} more`] : items;
  return listedItems.length > 1
    ? `${listedItems.slice(0, -1).join(', ')} and ${listedItems.at(-1)}`
    : listedItems.join('');
}

/** Returns the first `maxCount` items, followed by an item such as `and 7 more` if any were omitted. */
export function truncateList(items: readonly string[], maxCount: number): string[] {
  return [...items.slice(0, maxCount), ...(items.length > maxCount ? [`and ${items.length - maxCount} more`] : [])];
}
