// The form. It sends only the fields that were edited, and the others follow the pool as it changes.

import { clock, listed } from "../base/format.js";
import { html } from "../base/html.js";
import { apply, fieldId, notesOn } from "../data/apply.js";
import {
  Target, amend, compared, draftOf, edit, isTarget, lastChangeOf, reset, targetOf, valuesNow,
} from "../data/drafts.js";
import { groupedByValue } from "../data/settings.js";
import { muted, named } from "./bits.js";
import { uptake } from "./changes.js";
import { ConfigSource, describeOrigin } from "./origin.js";

const LONGEST_REASON = 500;
const ENDINGS = { replaced: "has been replaced", expired: "has expired", ended: "has ended with its process" };

// A control with its label, a remark, and the error if that is about it. `control` is given its attributes.
function Field({ draft, name, label, kind = "", remark, control }) {
  const id = fieldId(name);
  const error = draft.failure?.field === name ? draft.failure.text : null;
  return html`
    <div class="field ${kind}">
      <label for=${id}>${label}</label>
      ${control({ id, name, "aria-invalid": error !== null, "aria-describedby": `${id}-remarks` })}
      <div id="${id}-remarks" class="remarks name">${error && html`<p class="error" role="alert">${error}</p>`}${remark}</div>
    </div>`;
}

// What has happened to an edited setting, on the replicas that the change is for, since the edit began.
function describeMoves(draft, scene, edited, now) {
  const [seen, values] = [compared(draft, scene, edited.seen), compared(draft, scene, now)];
  const hasMoved = ([name, value]) => isTarget(draft, scene, name) && seen.has(name) && seen.get(name) !== value;
  return groupedByValue(new Map([...values].filter(hasMoved))).map(({ value, names }) => html`
    <p class="toned warn">Changed to ${String(value)}${scene.fleet && ` on ${listed(names)}`} since you began.</p>`);
}

function Setting({ field: { key, label, input, hint, choices }, draft, scene }) {
  const { detail, address } = scene;
  const [{ live, intended }, edited] = [valuesNow(draft, scene, key), draft.edits.get(key)];
  const shownOf = (values) => (address.instance ? values.get(address.instance) : groupedByValue(values)[0]?.value);
  const [value, shownIntent] = [shownOf(live), shownOf(intended)];
  const others = groupedByValue(intended).filter((group) => group.value !== shownIntent);
  const text = edited?.text ?? String(value ?? "");
  const change = (typed) => edit(draft, scene, key, typed);
  const control = (attributes) => {
    const shared = { ...attributes, class: edited ? "edited" : undefined };
    if (input === "switch") return html`<input ...${shared} type="checkbox" checked=${text === "true"} onChange=${({ target }) => change(String(target.checked))} />`;
    if (input === "text") return html`<input ...${shared} title=${hint} value=${text} onInput=${({ target }) => change(target.value)} />`;
    return html`<select ...${shared} value=${text} onChange=${({ target }) => change(target.value)}>${choices.map((word) => html`<option value=${word}>${word}</option>`)}</select>`;
  };
  const remark = html`
    ${edited && !draft.sending && describeMoves(draft, scene, edited, { live, intended })}
    <p>${detail && describeOrigin(key, value, detail, others)}</p>`;
  return html`<${Field} draft=${draft} name=${key} label=${label} kind=${input} remark=${remark} control=${control} />`;
}

// Which replicas a change is for. `children` stand beside that choice.
function Reach({ draft, scene, children }) {
  const { fleet, ownName, own } = scene;
  const chosenTarget = targetOf(draft, scene);
  const targets = [[Target.all, "All replicas"], [Target.chosen, "Chosen replicas"]];
  if (own || chosenTarget === Target.process) targets.push([Target.process, `This process (${ownName})`]);
  const target = (attributes) => html`
    <select ...${attributes} value=${chosenTarget} onChange=${(event) => amend(draft, { target: event.target.value })}>
      ${targets.map(([value, label]) => html`<option value=${value}>${label}</option>`)}
    </select>`;
  const choice = (name) => html`
    <label key=${name} class="name">
      <input type="checkbox" value=${name} checked=${draft.chosen.has(name)} onChange=${() => amend(draft, { chosen: draft.chosen.symmetricDifference(new Set([name])) })} />
      ${name}
    </label>`;
  // One that was chosen and has gone stays listed, so that it can be taken off.
  const known = fleet?.instances.map(({ name }) => name) ?? [];
  const names = [...new Set([...known, ...draft.chosen])].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  return html`
    <${Field} draft=${draft} name="instances" label="Apply to" kind="first" control=${target} />
    ${children}
    ${chosenTarget === Target.chosen && html`
      <div id="chosen" class="wide" role="group" aria-label="Chosen replicas">${names.map(choice)}</div>`}`;
}

// What has become of the last change that was made here. Only one that is in force is said to be.
function describeLastChange(draft, scene) {
  const change = lastChangeOf(draft, scene);
  const { id, pool } = draft.made.change;
  if (change?.state !== "in-force") {
    const isReverted = scene.changes.some(({ reverts }) => reverts === id);
    const ending = isReverted ? "has been reverted" : ENDINGS[change?.state];
    return { tone: "grey", text: `Change ${id} of ${pool} ${change ? ending : "is no longer in the change log"}.` };
  }
  const { scope, instances, expires_at } = change;
  const until = expires_at ? `, until ${clock(expires_at, scene.now)}` : "";
  const made = `Change ${id} of ${pool} is made for ${instances ? listed(instances) : "all replicas"}`;
  const notes = notesOn(draft.made.change);
  return {
    tone: notes.length > 0 ? "warn" : "ok",
    text: [`${scope === "process" ? `Applied to ${pool}` : made}${until}.`, ...notes].join(" "),
    details: scope !== "process" && uptake(change),
  };
}

function describeOutcome(draft, scene) {
  if (draft.sending) return { text: "Applying…" };
  if (draft.failure?.field) return { tone: "bad", text: "Not applied: see the field above." };
  if (draft.failure) return draft.failure;
  if (scene.state.read_only) {
    return { text: "Read-only: this program has no token. Give it one with OpsBuilder::token to change pools here." };
  }
  if (!scene.detail) return { text: "Loading…" };
  return draft.made && !draft.isAmended ? describeLastChange(draft, scene) : {};
}

function Outcome({ draft, scene }) {
  const { tone = "grey", text, details } = describeOutcome(draft, scene);
  return html`<div id="outcome" role="status" tabindex="-1"><p class="toned name ${tone}">${text}</p>${details}</div>`;
}

export function Form({ scene }) {
  const { address, detail, state } = scene;
  const draft = draftOf(address);
  const submit = (event) => {
    event.preventDefault();
    if (detail) apply(draft, scene);
  };
  const reason = (attributes) => html`
    <input ...${attributes} maxlength=${LONGEST_REASON} placeholder="Optional" value=${draft.reason} onInput=${({ target }) => amend(draft, { reason: target.value })} />`;
  const life = (attributes) => html`
    <input ...${attributes} placeholder="For good, or 30m" class=${draft.expiresIn ? "edited" : undefined}
      value=${draft.expiresIn} onInput=${({ target }) => amend(draft, { expiresIn: target.value })} />`;
  const lifeField = html`<${Field} draft=${draft} name="expires_in" label="For how long" control=${life} />`;
  // Not `disabled`, which would take the keyboard's focus away from the button that was just pressed.
  const isIdle = draft.sending || draft.edits.size === 0;
  return html`
    <form id="tune" class="card" autocomplete="off" aria-labelledby="tune-title" onSubmit=${submit}>
      <header><h3 id="tune-title">Re-tune ${named(address.pool)}</h3>${muted(address.instance && ["as on ", named(address.instance)])}</header>
      <fieldset disabled=${state.read_only || !detail}>
        ${state.form.map((field) => html`<${Setting} key=${field.key} field=${field} draft=${draft} scene=${scene} />`)}
        ${state.instance.fleet ? html`<${Reach} draft=${draft} scene=${scene}>${lifeField}<//>` : lifeField}
        <${Field} draft=${draft} name="reason" label="Reason" kind="wide" control=${reason} />
        <button id="apply" type="submit" class="primary" aria-disabled=${isIdle}>Apply</button>
        <button id="reset" type="button" aria-disabled=${draft.sending} onClick=${() => reset(draft)}>Reset</button>
      </fieldset>
      <${Outcome} draft=${draft} scene=${scene} />
      <${ConfigSource} scene=${scene} />
    </form>`;
}
