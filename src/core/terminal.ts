import { Writable } from 'node:stream';
import { type InspectColor, stripVTControlCharacters, styleText } from 'node:util';
import { isInteractiveOutput, isTerminal } from './output.ts';

let arePromptsEnabled = false;

/** Only the CLI calls this. A library, a worker or a server that owns standard input must not prompt. */
export function enablePrompts(): void {
  arePromptsEnabled = true;
}

/**
 * Returns the environment variable `variableName` if it is set, and otherwise prompts without echo. Returns undefined
 * if prompts are disabled or there is no terminal.
 */
export async function readSecret(variableName: string, prompt: string): Promise<string | undefined> {
  if (process.env[variableName] !== undefined || !arePromptsEnabled) return process.env[variableName];
  if (!isTerminal(2) || !process.stdin.isTTY) return undefined;
  const { createInterface } = await import('node:readline/promises');
  const mutedOutput = new Writable({ write: (_chunk, _encoding, callback) => callback() });
  const readline = createInterface({ input: process.stdin, output: mutedOutput, terminal: true });
  readline.once('SIGINT', () => process.kill(process.pid, 'SIGINT'));
  process.stderr.write(`${prompt}: `);
  try {
    return await readline.question('');
  } finally {
    readline.close();
    process.stderr.write('\n');
  }
}

// Colour and line wrapping for results. Both apply only when the results go to a terminal.

/** With fewer columns than this after the indent, `wrapLine` leaves wrapping to the terminal. */
const MIN_TEXT_COLUMNS = 20;

/** Returns the column count, or undefined for a pipe or a file, where lines are never wrapped. */
export function getTerminalWidth(): number | undefined {
  return (isInteractiveOutput() && process.stdout.columns) || undefined;
}

/** `styleText` returns `text` unchanged under `NO_COLOR`, and on a terminal without colours. */
export function colorText(style: InspectColor | InspectColor[], text: string): string {
  return isInteractiveOutput() ? styleText(style, text, { stream: process.stdout }) : text;
}

/**
 * Breaks `line` at spaces, so that a timestamp or a path without spaces can still be copied whole.
 * @param indentWidth The column at which continuation lines start.
 */
export function wrapLine(line: string, indentWidth: number, width = getTerminalWidth()): string[] {
  if (width === undefined || width - indentWidth < MIN_TEXT_COLUMNS) return [line];
  const lines = [''];
  let column = 0;
  for (const [token, gap, word] of line.matchAll(/( *)([^ ]+)/g)) {
    const wordWidth = stripVTControlCharacters(word).length;
    if (column > indentWidth && column + gap.length + wordWidth > width) {
      lines.push(' '.repeat(indentWidth) + word);
      column = indentWidth + wordWidth;
    } else {
      lines[lines.length - 1] += token;
      column += gap.length + wordWidth;
    }
  }
  return lines;
}
