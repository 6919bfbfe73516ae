/** Makes this the newest entry of a cache, and drops the oldest ones past `most`. */
export function keepRecent<Key, Value>(cache: Map<Key, Value>, most: number, key: Key, value: Value): Value {
  cache.delete(key);
  cache.set(key, value);
  for (const oldest of [...cache.keys()].slice(0, -most)) cache.delete(oldest);
  return value;
}
