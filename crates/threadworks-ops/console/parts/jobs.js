// The job queues, and the dead letters of one.

import { count, counted, seconds, titled } from "../base/format.js";
import { html } from "../base/html.js";
import { askToPause, askToResume } from "../data/actions.js";
import { PURGE, RETRY, askAboutAll, askAboutOne, closeDeadLetters, deadLetters, openDeadLetters } from "../data/dead-letters.js";
import { Card, alarming, empty, moment, muted, pill } from "./bits.js";
import { Table, figureColumn } from "./table.js";

function status({ error, alarms, paused, lacks_consumer }) {
  if (error !== null) return [pill("bad", "Down"), muted(error)];
  const remarks = [paused && pill("warn", "Paused"), lacks_consumer && pill("bad", "No consumer"), ...alarms.map((alarm) => pill("bad", titled(alarm)))];
  return remarks.some(Boolean) ? remarks : pill("ok", "Up");
}

const button = (label, description, onClick) => html`<button type="button" class="small" aria-label="${label} ${description}" onClick=${onClick}>${label}</button>`;

export function JobQueues({ scene: { state } }) {
  const actions = ({ name, lists_dead_letters, can_pause, paused }) => !state.read_only && [
    lists_dead_letters && button("Show dead letters", `of ${name}`, () => openDeadLetters(name)),
    can_pause && (paused ? button("Resume", name, () => askToResume(name)) : button("Pause", name, () => askToPause(name))),
  ];
  const columns = [
    { heading: "Queue", kind: "name", sortBy: ({ name }) => name, cell: ({ name }) => html`<b class="name">${name}</b>` },
    { heading: "Status", kind: "status", cell: status },
    // A queue that does not tell its jobs apart has only a backlog.
    figureColumn("Waiting", (queue) => queue.waiting ?? queue.backlog, count),
    figureColumn("Delayed", (queue) => queue.delayed, count),
    figureColumn("Running", (queue) => queue.running, count),
    figureColumn("Longest due", (queue) => queue.oldest_due_seconds, seconds),
    figureColumn("Dead letters", (queue) => queue.dead_letters, (total) => alarming(total, count(total))),
    { heading: "Action", kind: "action", cell: actions },
  ];
  return state.job_queues.length > 0 && html`
    <${Card} id="job-queues" title="Job queues"><${Table} columns=${columns} rows=${state.job_queues} keyOf=${({ name }) => name} /><//>`;
}

function describeLetter({ error, payload, payload_bytes, payload_cut, id }) {
  return html`
    <b class="name">${error}</b>
    <p><code class="name">${payload}</code>${payload_cut && muted(` … of ${counted(payload_bytes, "byte")}`)}</p>
    <p class="muted"><code class="name">${id}</code></p>`;
}

export function DeadLetters({ scene: { now } }) {
  if (!deadLetters.open) return null;
  const { open } = deadLetters;
  const { queue, page, error } = open;
  const forOne = (letter, how) => button(how.verb, `job ${letter.id}`, () => askAboutOne(how, open, letter));
  const forAll = (how) => button(`${how.verb} all`, "dead letters", () => askAboutAll(how, open));
  const columns = [
    { heading: "Error and job", kind: "name", sortBy: (letter) => letter.error, cell: describeLetter },
    { heading: "Cause", sortBy: (letter) => letter.cause, cell: (letter) => letter.cause },
    figureColumn("Attempts", (letter) => letter.attempts, count),
    { heading: "Died", kind: "number", sortBy: (letter) => letter.died_at, cell: (letter) => moment(letter.died_at, now) },
    { heading: "Action", kind: "action", cell: (letter) => [forOne(letter, RETRY), forOne(letter, PURGE)] },
  ];
  const tools = [
    page?.total > 0 && [forAll(RETRY), forAll(PURGE)],
    button("Close", "the dead letters", closeDeadLetters),
  ];
  const amount = page && (page.total > page.letters.length ? `the oldest ${page.letters.length} of ${count(page.total)}` : count(page.total));
  return html`
    <${Card} id="dead-letters" title="Dead letters of ${queue}" remark=${amount} tools=${tools} tabindex="-1">
      ${page
        ? html`<${Table} key=${queue} columns=${columns} rows=${page.letters} keyOf=${({ id }) => id} none="There is no dead letter." />`
        : empty(html`<span role="status">${error ?? "Loading…"}</span>`)}
    <//>`;
}
