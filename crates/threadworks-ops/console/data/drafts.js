// What has been typed into the form. Each subject has its own draft, which stays with it.

import { redraw } from "../base/redraw.js";
import { subjectOf } from "./address.js";
import { Scope } from "./scene.js";
import { valuesOf } from "./settings.js";

export const Target = Object.freeze({ all: "all", chosen: "chosen", process: "process" });

const drafts = new Map();

const blank = ({ instance }) => ({
  // For each edited setting, its `text`, and the values that were `seen` on the replicas when the edit began.
  edits: new Map(),
  reason: "",
  expiresIn: "",
  // These two count only in a fleet.
  target: instance === null ? Target.all : Target.chosen,
  chosen: new Set(instance === null ? [] : [instance]),
});

export function draftOf({ pool, instance }) {
  const key = subjectOf({ pool, instance });
  if (!drafts.has(key)) {
    drafts.set(key, {
      pool,
      instance,
      ...blank({ instance }),
      sending: false,
      // Its `tone` and `text`, and the `field` that it is about, if any.
      failure: null,
      // The last `change` that was made from it, and the page's `reading` at that time.
      made: null,
      // Whether it has been touched since. That change's outcome would then seem to be about the new edits.
      isAmended: false,
    });
  }
  return drafts.get(key);
}

export function amend(draft, changes) {
  Object.assign(draft, { failure: null, isAmended: true }, changes);
  redraw();
}

export function reset(draft) {
  if (!draft.sending) amend(draft, blank(draft));
}

// Behind a load balancer, the replica in view may cease to be the one that serves the page.
export function targetOf(draft, { state, scope }) {
  if (!state.instance.fleet) return Target.process;
  return draft.target === Target.process && scope === Scope.otherReplica ? Target.chosen : draft.target;
}

export function isTarget(draft, scene, name) {
  const target = targetOf(draft, scene);
  return target === Target.all || (target === Target.chosen ? draft.chosen.has(name) : name === scene.ownName);
}

const takersOf = ({ applied, pending }) => [...applied, ...pending];

// The draft's last change as the log has it now, or null. An id can be used again after a restart.
export function lastChangeOf({ made }, scene) {
  if (!made) return null;
  const { change, reading } = made;
  const logged = scene.changes.find(({ id, at }) => id === change.id && at === change.at);
  if (logged || scene.reading !== reading) return logged ?? null;
  // Until the next poll, the page's figures are from before the change, also for replicas that have taken it.
  return { ...change, applied: [], pending: takersOf(change) };
}

// The log and the replicas' figures are read side by side, so the log may be the first to know of a change.
function awaiting(change, { fleet }) {
  const isBehind = ({ name, last_change }) => last_change < change.id && change.applied.includes(name);
  const behind = change.scope === "process" ? [] : (fleet?.instances.filter(isBehind) ?? []);
  return [...change.pending, ...behind.map(({ name }) => name)];
}

export function valuesNow(draft, scene, key) {
  const change = lastChangeOf(draft, scene);
  const value = change?.changes[key]?.to;
  const coming = new Map(value == null ? [] : awaiting(change, scene).map((name) => [name, value]));
  return valuesOf(key, scene.detail?.byReplica ?? new Map(), coming);
}

// Which values a change is checked against. To the fleet, what a sizer has done is nobody's change to overwrite.
export function compared(draft, scene, { live, intended }) {
  return targetOf(draft, scene) === Target.process ? live : intended;
}

// The edit is from now on a change of `value`, on these replicas.
export function markSeen({ seen }, names, value) {
  for (const name of names) {
    seen.live.set(name, value);
    seen.intended.set(name, value);
  }
}

// Typing the value that every replica has is no edit, unless a change is on its way.
export function edit(draft, scene, key, text) {
  const values = valuesNow(draft, scene, key);
  if (!draft.sending && [...values.live.values()].every((value) => String(value) === text)) draft.edits.delete(key);
  else draft.edits.set(key, { text, seen: draft.edits.get(key)?.seen ?? values });
  amend(draft, {});
}

// Forgets what was sent, and keeps what has been typed since.
export function settle(draft, sent, change) {
  for (const [key, { text }] of sent.edits) {
    const [latest, value] = [draft.edits.get(key), change.changes[key]?.to];
    if (latest?.text === text) draft.edits.delete(key);
    else if (latest && value != null) markSeen(latest, takersOf(change), value);
  }
  for (const field of ["reason", "expiresIn"]) {
    if (draft[field] === sent[field]) draft[field] = "";
  }
}
