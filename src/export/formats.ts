import type { ExportFormat } from './entry.ts';

/** @param isSweep True if several evidence items share the output. */
type FormatLoader = (isSweep: boolean) => Promise<ExportFormat>;

/** Formats are imported on demand. `table` covers only clean records; src/report renders its findings. */
export const FORMATS = {
  table: async () => (await import('./exporter.ts')).cleanTableFormat,
  jsonl: async (isSweep) => (await import('./jsonl.ts')).createJsonlFormat(isSweep),
  csv: async () => (await import('./csv.ts')).csvFormat,
  mftecmd: async () => (await import('./mftecmd.ts')).createMftecmdFormat(),
  bodyfile: async () => (await import('./bodyfile.ts')).bodyfileFormat,
  timesketch: async () => (await import('./timesketch.ts')).timesketchFormat,
} satisfies Record<string, FormatLoader>;

export type FormatName = keyof typeof FORMATS;
