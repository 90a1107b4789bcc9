// @ts-check
// What the user sees of a pool's settings on each replica, and what a change therefore expects to find.

/**
 * @typedef {string | number | boolean} Value
 * @typedef {Record<string, Value>} Settings
 * @typedef {Map<string, Value>} ByReplica One setting's value on each replica.
 * @typedef {{ settings: Settings, provenance: Record<string, { value: Value, by_sizer?: boolean }> }} Pool
 */

/**
 * A setting on each replica: its `live` value, and the one that is `intended`. They differ where a sizer has moved it.
 * @param {string} key
 * @param {Map<string, Pool>} pools The pool on each replica.
 * @param {ByReplica} coming The user's own last change, where it does not show yet. The next must not conflict with it.
 * @returns {{ live: ByReplica, intended: ByReplica }}
 */
export function valuesOf(key, pools, coming) {
  const [live, intended] = [new Map(), new Map()];
  for (const [name, { settings, provenance }] of pools) {
    live.set(name, coming.get(name) ?? settings[key]);
    intended.set(name, coming.get(name) ?? (provenance[key]?.by_sizer ? provenance[key].value : settings[key]));
  }
  return { live, intended };
}

/**
 * The names that have each value, the commonest value first.
 * @param {ByReplica} values
 * @returns {{ value: Value, names: string[] }[]}
 */
export function groupedByValue(values) {
  const groups = Map.groupBy(values.keys(), (name) => /** @type {Value} */ (values.get(name)));
  return [...groups].map(([value, names]) => ({ value, names })).sort((a, b) => b.names.length - a.names.length);
}

/**
 * The members `expect` and `expect_on` of a change. The second has only the exceptions, which keeps the body small.
 * @param {[string, ByReplica][]} edits Each edited setting, as it was seen.
 * @param {(name: string) => boolean} isTarget
 */
export function expectations(edits, isTarget) {
  /** @type {Settings} */
  const expect = {};
  /** @type {Map<string, Settings>} */
  const exceptions = new Map();
  for (const [key, seen] of edits) {
    const ofTargets = new Map([...seen].filter(([name]) => isTarget(name)));
    // A replica that has come since is expected to be like the others.
    const [usual, ...others] = groupedByValue(ofTargets.size > 0 ? ofTargets : seen);
    if (usual) expect[key] = usual.value;
    for (const { value, names } of others) {
      for (const name of names.filter(isTarget)) exceptions.set(name, { ...exceptions.get(name), [key]: value });
    }
  }
  return { expect, expect_on: exceptions.size > 0 ? Object.fromEntries(exceptions) : undefined };
}
