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

export function valuesNow(draft, scene, key) {
  return valuesOf(key, scene.detail?.byReplica ?? new Map(), lastChangeOf(draft, scene));
}

// Typing the value that every replica has is no edit, unless a change is on its way.
export function edit(draft, scene, key, text) {
  const { live, intended } = valuesNow(draft, scene, key);
  if (!draft.sending && [...live.values()].every((value) => String(value) === text)) draft.edits.delete(key);
  else draft.edits.set(key, { text, seen: draft.edits.get(key)?.seen ?? intended });
  amend(draft, {});
}

// Forgets what was sent, and keeps what has been typed since.
export function settle(draft, sent, change) {
  for (const [key, { text }] of sent.edits) {
    const [latest, value] = [draft.edits.get(key), change.changes[key]?.to];
    if (latest?.text === text) draft.edits.delete(key);
    else if (value != null) for (const name of takersOf(change)) latest?.seen.set(name, value);
  }
  for (const field of ["reason", "expiresIn"]) {
    if (draft[field] === sent[field]) draft[field] = "";
  }
}
