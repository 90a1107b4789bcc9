// @ts-check
// What the user sees of a pool's settings on each replica, and what a change therefore expects to find.

/**
 * @typedef {string | number | boolean} Value
 * @typedef {Record<string, Value>} Settings
 * @typedef {Map<string, Value>} ByReplica One setting's value on each replica.
 * @typedef {{ settings: Settings, provenance: Record<string, { value: Value, by_sizer?: boolean }> }} Pool
 * @typedef {{ changes: Record<string, { to: Value | null }>, pending: string[] }} Change An entry of the change log.
 */

/**
 * A setting on each replica: its `live` value, and the one that is `intended`. They differ where the sizer has moved
 * it, which is nobody's change to overwrite.
 *
 * A replica that has yet to take the user's own last change counts as having it, or the next would conflict with that.
 * @param {string} key
 * @param {Map<string, Pool>} pools The pool on each replica.
 * @param {Change | null} lastChange
 * @returns {{ live: ByReplica, intended: ByReplica }}
 */
export function valuesOf(key, pools, lastChange) {
  const [live, intended, pending] = [new Map(), new Map(), new Set(lastChange?.pending)];
  for (const [name, { settings, provenance }] of pools) {
    const coming = pending.has(name) ? lastChange?.changes[key]?.to : null;
    live.set(name, coming ?? settings[key]);
    intended.set(name, coming ?? (provenance[key]?.by_sizer ? provenance[key].value : settings[key]));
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
 * @param {Map<string, { seen: ByReplica }>} edits
 * @param {(name: string) => boolean} isTarget
 */
export function expectations(edits, isTarget) {
  /** @type {Settings} */
  const expect = {};
  /** @type {Map<string, Settings>} */
  const exceptions = new Map();
  for (const [key, { seen }] of edits) {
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
