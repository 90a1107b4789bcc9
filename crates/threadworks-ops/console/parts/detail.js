// Everything about the pool that the address names.

import { count, rate, seconds } from "../base/format.js";
import { html } from "../base/html.js";
import { SPANS, goTo, linkTo } from "../data/address.js";
import { Scope } from "../data/scene.js";
import { muted, named, note } from "./bits.js";
import { Charts } from "./charts.js";
import { Form } from "./form.js";
import { Replicas } from "./pools.js";
import { Tasks } from "./tasks.js";

const NO_BREAK_SPACE = "\u00a0";

function totals({ completed, rejected, discarded, expired, timed_out, cancelled, panicked, weight }) {
  const figures = [[completed, "completed"], [rejected + discarded, "rejected"], [expired, "expired"], [timed_out, "timed out"], [cancelled, "cancelled"], [panicked, "panicked"]];
  if (weight > 0) figures.push([weight, "weight held"]);
  return figures.map(([total, label]) => `${count(total)} ${label}`.replaceAll(" ", NO_BREAK_SPACE)).join(" · ");
}

function shedding({ patience_seconds, shed_per_second }) {
  return patience_seconds != null && note("bad", "Shedding", `Callers have been giving up after ${seconds(patience_seconds)} in a queue that does not drain. \
Calls that would not finish in time are rejected at once (${rate(shed_per_second)}), so that the rest do. Add threads, or find what has slowed the tasks.`);
}

function Missing({ scene: { address, scope, replica, fleet, fleetError } }) {
  const back = html`<a href=${linkTo({ instance: null })}>${fleet ? "Show all replicas" : "Show this program"}</a>`;
  if (scope === Scope.otherReplica && !replica && fleetError) return back;
  if (scope === Scope.otherReplica && !replica) return note("warn", "No such replica", html`${named(address.instance)} is not known here. ${back}`);
  const where = address.instance ? html` on ${named(address.instance)}` : "";
  return note("warn", "No such pool", html`${named(address.pool)} is not registered${where}. Choose one above.`);
}

export function Detail({ scene }) {
  const { address, detail, scope, isCurrent, own, ownName } = scene;
  if (isCurrent && !detail) return html`<section id="detail"><${Missing} scene=${scene} /></section>`;
  const history = scope !== Scope.ownProcess && html`
    These begin when the page was opened${own && html`; <a href=${linkTo({ instance: ownName })}>${ownName}</a> has its own last 5 minutes`}.`;
  return html`
    <section id="detail" class="stack" aria-busy=${!detail}>
      <header class="detail-head">
        <h2 id="pool-name" class="name">${address.pool}</h2>
        ${address.instance && muted(["on ", named(address.instance)])}
        <span id="pool-totals" class="muted">${detail ? totals(detail.pool.stats) : "Loading…"}</span>
        <select id="span" aria-label="Time shown in the charts" value=${address.span} onChange=${({ target }) => goTo({ span: target.value })}>
          ${[...SPANS].map(([span, { label }]) => html`<option value=${span}>${label}</option>`)}
        </select>
      </header>
      <div id="warnings" class="stack">${detail && shedding(detail.pool.recent)}${detail?.pool.warnings.map((warning) => note("warn", "Check the settings", warning))}</div>
      ${scope === Scope.fleet && html`<${Replicas} scene=${scene} />`}
      <div class="workbench"><${Charts} scene=${scene} remark=${history} /><${Form} scene=${scene} /></div>
      <${Tasks} scene=${scene} />
    </section>`;
}
