import { type FileTime, formatTime } from '../../core/filetime.ts';

/** The JSON form of `T`, in which every `FileTime` is an ISO 8601 string. */
export type Serialized<T> = T extends FileTime
  ? string
  : T extends object
    ? { readonly [Key in keyof T]: Serialized<T[Key]> }
    : T;

export function serializeTimes<T>(value: T): Serialized<T> {
  if (typeof value === 'bigint') return formatTime(value as unknown as FileTime) as Serialized<T>;
  if (!isObject(value)) return value as Serialized<T>;
  if (Array.isArray(value)) return value.map(serializeTimes) as Serialized<T>;
  const serialized: Record<string, unknown> = {};
  for (const key in value) serialized[key] = serializeTimes(value[key]);
  return serialized as Serialized<T>;
}

/** Returns true if `value` serializes to the parsed JSON value `json`, ignoring key order. */
export function isJsonEqual(value: unknown, json: unknown): boolean {
  if (!isObject(value) || !isObject(json)) return value === json;
  if (Array.isArray(value) || Array.isArray(json)) {
    const hasSameLength = Array.isArray(value) && Array.isArray(json) && value.length === json.length;
    return hasSameLength && value.every((item, index) => isJsonEqual(item ?? null, json[index]));
  }
  let fieldCount = 0;
  for (const key in value) {
    if (value[key] === undefined) continue;
    if (!Object.hasOwn(json, key) || !isJsonEqual(value[key], json[key])) return false;
    fieldCount++;
  }
  return fieldCount === Object.keys(json).length;
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}
