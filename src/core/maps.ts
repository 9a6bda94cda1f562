/** Appends `item` to the list at `key`, creating the list if needed. */
export function appendToList<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}

/** Adds `item` to the set at `key`, creating the set if needed, and returns the set. */
export function addToSet<Key, Item>(sets: Map<Key, Set<Item>>, key: Key, item: Item): Set<Item> {
  const set = (sets.get(key) ?? new Set<Item>()).add(item);
  sets.set(key, set);
  return set;
}

/** Memoizes `createValue` in a `WeakMap` by its first argument. Other arguments are used only on a cache miss. */
export function memoizeByKey<Key extends object, Rest extends unknown[], Value extends object>(
  createValue: (key: Key, ...rest: Rest) => Value,
): (key: Key, ...rest: Rest) => Value {
  const cache = new WeakMap<Key, Value>();
  return (key, ...rest) => {
    let value = cache.get(key);
    if (!value) {
      value = createValue(key, ...rest);
      cache.set(key, value);
    }
    return value;
  };
}
