// Combinators that map the engine's types to the JSON of a leaf. Each wire name is a string literal, so renaming a
// property cannot change signed bytes, and only a field that is declared as a time is parsed as one.
import { type FileTime, formatTime, parseTime } from '../../core/filetime.ts';

export interface Codec<Value, Wire> {
  encode(value: Value): Wire;
  /** Throws a `TypeError` if `wire` has another shape. */
  decode(wire: unknown): Value;
}

export type WireType<C> = C extends { encode(value: never): infer Wire } ? Wire : never;

type Fields<Value> = {
  readonly [Key in keyof Value]-?: readonly [wireName: string, codec: Codec<Value[Key], unknown>];
};

type WireStruct<F extends Record<string, readonly [string, unknown]>> = {
  readonly [Key in keyof F as undefined extends WireType<F[Key][1]> ? never : F[Key][0]]: WireType<F[Key][1]>;
} & {
  readonly [Key in keyof F as undefined extends WireType<F[Key][1]> ? F[Key][0] : never]?: WireType<F[Key][1]>;
};

function throwTypeError(expected: string, wire: unknown): never {
  throw new TypeError(`expected ${expected}, found ${wire === null ? 'null' : typeof wire}`);
}

/** Defines a codec for a value that JSON represents unchanged. Checks only `types`, even if `Value` is narrower. */
export function definePrimitive<Value>(...types: ('string' | 'number' | 'boolean')[]): Codec<Value, Value> {
  return {
    encode: (value) => value,
    decode: (wire) =>
      types.some((type) => typeof wire === type) ? (wire as Value) : throwTypeError(types.join(' or '), wire),
  };
}

export const stringCodec = definePrimitive<string>('string');
export const numberCodec = definePrimitive<number>('number');
export const booleanCodec = definePrimitive<boolean>('boolean');

export const timeCodec: Codec<FileTime, string> = {
  encode: formatTime,
  decode: (wire) => parseTime(stringCodec.decode(wire)) ?? throwTypeError('an ISO 8601 time', wire),
};

export function defineNullable<Value, Wire>({ encode, decode }: Codec<Value, Wire>): Codec<Value | null, Wire | null> {
  return {
    encode: (value) => (value === null ? null : encode(value)),
    decode: (wire) => (wire === null ? null : decode(wire)),
  };
}

/** A struct omits the field when its value is undefined. */
export function defineOptional<Value, Wire>({
  encode,
  decode,
}: Codec<Value, Wire>): Codec<Value | undefined, Wire | undefined> {
  return {
    encode: (value) => (value === undefined ? undefined : encode(value)),
    decode: (wire) => (wire === undefined ? undefined : decode(wire)),
  };
}

export function defineArray<Value, Wire>({ encode, decode }: Codec<Value, Wire>) {
  return {
    encode: (values: readonly Value[]): readonly Wire[] => values.map(encode),
    decode: (wire: unknown): Value[] => (Array.isArray(wire) ? wire.map(decode) : throwTypeError('an array', wire)),
  };
}

/** Curried, so that `Value` can be given while the wire type is inferred. Every property of `Value` must be listed. */
export function defineStruct<Value>() {
  return <const F extends Fields<Value>>(fields: F): Codec<Value, WireStruct<F>> => {
    const entries = Object.entries<readonly [string, Codec<unknown, unknown>]>(fields).map(
      ([property, [wireName, { encode, decode }]]) => ({ property, wireName, encode, decode }),
    );
    return {
      encode(value) {
        const wire: Record<string, unknown> = {};
        for (let index = 0; index < entries.length; index++) {
          const { property, wireName, encode } = entries[index];
          const field = encode(value[property as keyof Value]);
          if (field !== undefined) wire[wireName] = field;
        }
        return wire as WireStruct<F>;
      },
      decode(wire) {
        if (typeof wire !== 'object' || wire === null) throwTypeError('an object', wire);
        const value: Record<string, unknown> = {};
        for (let index = 0; index < entries.length; index++) {
          const { property, wireName, decode } = entries[index];
          const field = decode((wire as Record<string, unknown>)[wireName]);
          if (field !== undefined) value[property] = field;
        }
        return value as Value;
      },
    };
  };
}
