import { createHash } from 'node:crypto';
import { embedLedgers } from '../case/verify/embedded-ledgers.ts';
import { readAssetText } from '../core/assets.ts';
import type { LedgerText } from '../ledger/verify-log.ts';

/** The start of every report. An existing output file is overwritten only if it has this prefix. */
export const REPORT_PREFIX = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="generator" content="Unstomp">
`;

/**
 * Returns a self-contained page. Findings are not in the markup: the page's script verifies `ledgers` and renders their
 * leaves.
 * @param signers The encoded public keys that verify `ledgers`.
 */
export async function renderHtmlReport(ledgers: readonly LedgerText[], signers: readonly string[]): Promise<string> {
  const [script, style] = await Promise.all([readAssetText('report-page.js'), readAssetText('report-style.css')]);
  const policy = [
    "default-src 'none'",
    `script-src ${formatCspHashSource(script)}`,
    `style-src ${formatCspHashSource(style)}`,
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ];
  return `${REPORT_PREFIX}<meta http-equiv="Content-Security-Policy" content="${policy.join('; ')}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Unstomp report</title>
<style>${style}</style>
</head>
<body>
<header><strong>Unstomp</strong><span>Examination of file timestamps</span></header>
<main data-signers="${encodeURIComponent(signers.join('\n'))}">
<p class="lede">This report checks its own signatures before it shows anything, and needs JavaScript to do so.
If this message stays, save the file and open it in a current browser. If it still stays, the file has been changed or cut short.</p>
</main>
${embedLedgers(ledgers)}
<script>${script}</script>
</body>
</html>
`;
}

function formatCspHashSource(text: string): string {
  return `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
}
