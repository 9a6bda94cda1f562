import { escapeCharacter } from '../core/text.ts';

/** A Windows path, split into its volume and the remainder. */
export interface VolumePath {
  /** An upper-case drive letter, `device` for an NT device name, or `system` for SYSVOL. */
  readonly root: string;
  /** Relative to the volume root, with a leading backslash. */
  readonly path: string;
}

const ROOT_PATTERN = /^(?:(?:\\[\\?][?.]\\)?([a-z]):|(SYSVOL)|\\VOLUME\{[^\\]*\}|\\DEVICE\\HARDDISKVOLUME\d+)(?=\\)/i;

/** Returns undefined if `text` is not on a local volume: a share, a shadow copy or a bare name. */
export function parseVolumePath(text: string | null): VolumePath | undefined {
  const match = text === null ? null : ROOT_PATTERN.exec(text);
  if (!match) return undefined;
  const [prefix, letter, system] = match;
  return { root: letter?.toUpperCase() ?? (system ? 'system' : 'device'), path: match.input.slice(prefix.length) };
}

/** Lone surrogates are invalid in canonical JSON. Escapes them as $MFT names are escaped, so that both match. */
export function escapeLoneSurrogates(text: string): string {
  return text.replace(/\p{Surrogate}/gu, escapeCharacter);
}

export const EVENT_LOG_DIRECTORY = '\\Windows\\System32\\winevt\\Logs';
/** Logs that contain only local events. The first that exists is trusted for the machine name. */
export const LOCAL_EVENT_LOG_PATHS = ['System.evtx', 'Security.evtx', 'Microsoft-Windows-Sysmon%4Operational.evtx'].map(
  (name) => `${EVENT_LOG_DIRECTORY}\\${name}`,
);
