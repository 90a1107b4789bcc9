// The change log.

import { clock, counted, differences, listed } from "../base/format.js";
import { html } from "../base/html.js";
import { askToRevert } from "../data/actions.js";
import { Card, empty, moment, muted, named, pill, subject } from "./bits.js";

// Which replicas have a change now.
export function uptake({ applied, refused, pending }) {
  const causes = Map.groupBy(refused, ({ cause }) => cause);
  const names = (tone, verb, instances, cause) => instances.length > 0 && html`
    <details><summary class="toned ${tone}">${verb} ${named(listed(instances))}</summary>${named(cause ?? "")} ${muted(instances.join(", "))}</details>`;
  return html`
    <div class="uptake">
      ${names("ok", "Taken by", applied)}
      ${names("warn", "Waiting for", pending)}
      ${[...causes].map(([cause, replicas]) => names("bad", "Rejected by", replicas.map(({ instance }) => instance), `${cause}:`))}
    </div>`;
}

function describeAction({ kind, task, task_id, job, count, done }) {
  if (kind === "cancel") return `asked ${task ?? "an unnamed task"} (${task_id}) to cancel`;
  if (kind === "pause" || kind === "resume") return done ? `${kind}d the queue` : `tried to ${kind} the queue, and the store failed`;
  if (count === null) return `tried to ${kind} ${job ? `the dead letter ${job}` : "all dead letters"}, and the store failed`;
  return `${kind === "retry" ? "retried" : "purged"} ${job ? `the dead letter ${job}` : counted(count, "dead letter")}`;
}

function reach({ id, scope, instances, job_queue, expires_at, reverts, state }, { fleet, now }) {
  const forReplicas = `for ${instances ? listed(instances) : "all replicas"}`;
  const where = scope === "process" ? `on ${listed(instances)} alone` : forReplicas;
  const facts = [
    state && `change ${id}`,
    fleet && !job_queue && where,
    expires_at && `until ${clock(expires_at, now)}`,
    reverts && `reverts ${reverts}`,
  ];
  return [muted(facts.filter(Boolean).join(" · ")), state && state !== "in-force" && pill("grey", state)];
}

export function Changes({ scene }) {
  const { changes, now, state, logError } = scene;
  const none = logError ? "This replica has no entry." : "No setting has been changed.";
  const staleness = logError && html`<span class="toned warn">The fleet's entries are stale: ${logError}.</span>`;
  const entry = (change) => html`
    <li key=${change.key}>
      ${moment(change.at, now)}
      <div>
        <p>${subject(change)}${muted(" by ")}${named(change.author)}${change.built && muted(" · built")}${change.reason && muted([" · ", named(change.reason)])}</p>
        <p class="differences">
          ${differences(change).map((difference) => html`<code>${difference}</code>`)}
          ${change.action && named(describeAction(change.action))}
          ${reach(change, scene)}
        </p>
        ${change.scope !== "process" && uptake(change)}
      </div>
      ${change.revertible && html`
        <button type="button" class="small" disabled=${state.read_only} aria-label="Revert ${differences(change).join(", ")} of ${change.pool}"
          onClick=${() => askToRevert(change, scene)}>Revert</button>`}
    </li>`;
  return html`
    <${Card} id="changes" title="Change log" remark=${staleness ?? "all pools"}>
      ${changes.length > 0 ? html`<ul class="feed">${changes.map(entry)}</ul>` : empty(none)}
    <//>`;
}
