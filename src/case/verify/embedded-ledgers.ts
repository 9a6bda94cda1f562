// Embeds ledgers in an HTML report, and extracts them. The report page imports this module, so it uses no Node API.

import type { LedgerText } from '../../ledger/verify-log.ts';

export const LEDGERS_ELEMENT_ID = 'unstomp-ledgers';
const OPENING_TAG = `<script type="application/json" id="${LEDGERS_ELEMENT_ID}">`;

/** Returns a script element that holds `ledgers`. `<` is escaped, so that no file name can close the element. */
export function embedLedgers(ledgers: readonly LedgerText[]): string {
  return `${OPENING_TAG}${JSON.stringify(ledgers).replaceAll('<', '\\u003c')}</script>`;
}

/** Returns the JSON of the embedded ledgers, or undefined unless `html` has exactly one such element. */
export function extractEmbeddedLedgers(html: string): string | undefined {
  const [, rest, ...others] = html.split(OPENING_TAG);
  return rest === undefined || others.length > 0 ? undefined : rest.split('<', 1)[0];
}
