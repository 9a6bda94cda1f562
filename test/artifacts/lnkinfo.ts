import { execFileSync } from 'node:child_process';
import { formatTime, parseTime } from '../../src/core/filetime.ts';

/** Runs lnkinfo on each of `paths`, in one shell. */
export function runLnkinfo(paths) {
  const script = 'for file; do lnkinfo "$file" 2>/dev/null; printf "\\0"; done';
  const output = execFileSync('sh', ['-c', script, 'sh', ...paths], { encoding: 'utf8', maxBuffer: 1 << 28 });
  return output.split('\0').slice(0, -1).map(parseLnkinfoOutput);
}

function parseLnkinfoOutput(text) {
  const getField = (name, within = text) => new RegExp(`\\t${name}\\t+: (.*)`).exec(within)?.[1] ?? null;
  const getExactTime = (name) => {
    const [, second, ticks] = /^(.*)\.(\d{7})00 UTC$/.exec(getField(name) ?? '') ?? [];
    return second ? parseTime(new Date(`${second} UTC`).toISOString().replace('000Z', `${ticks}Z`)) : null;
  };
  const lastItem = text.slice(text.lastIndexOf('\tShell item: '));
  const [, record, sequence] = /MFT entry: (\d+), sequence: (\d+)/.exec(lastItem) ?? [];
  const getItemTime = (name) => Date.parse(`${getField(name, lastItem)} UTC`);
  return {
    isRead: text.includes('Link information:'),
    times: { created: getExactTime('Creation time'), modified: getExactTime('Modification time') },
    listed: { created: getItemTime('Creation time'), modified: getItemTime('Modification time') },
    reference: record ? { record: +record, sequence: +sequence } : null,
    serial: Number(getField('Drive serial number')),
    path: getField('Local path'),
    machine: getField('Machine identifier') || null,
  };
}

/** Converts one `runLnkinfo` result to the expected observations, in the form of `pickComparedFields`. */
export function getExpectedObservations({ times, listed, reference, serial, path, machine }) {
  if (path === null) return [];
  const matchesItem = (field) => Math.abs(listed[field] - Date.parse(formatTime(times[field]))) <= 2000;
  return ['created', 'modified']
    .filter((field) => times[field])
    .map((field) => ({
      field,
      value: times[field],
      subject: { path, reference: matchesItem('created') && matchesItem(field) ? reference : null, serial, machine },
    }));
}

export const pickComparedFields = ({ field, value, subject }) => ({ field, value, subject });
