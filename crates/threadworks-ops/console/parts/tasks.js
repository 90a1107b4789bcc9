// The tasks of one pool: those that run, the groups that wait, and the timings.

import { count, seconds, titled } from "../base/format.js";
import { html } from "../base/html.js";
import { askToCancel } from "../data/actions.js";
import { Scope } from "../data/scene.js";
import { Card, consoleLink, muted, named, note, pill } from "./bits.js";
import { Table, figureColumn } from "./table.js";

function describeTask({ task, name, location, group, instance }, fleet) {
  return html`
    <b class="name">${task ?? "unnamed"}</b>${group !== null && html` ${muted("of group")} ${named(group)}`}
    <p class="muted">${named(name)}${fleet && html` on ${named(instance)}`}${location && html` · <code class="name">${location}</code>`}</p>`;
}

function describeThread({ os_state, waits_in }) {
  if (os_state === null) return "–";
  if (os_state === "on-cpu") return pill("blue", "On CPU");
  return html`${pill("grey", waits_in ? titled(waits_in.kind.replaceAll("-", " ")) : "Blocked")}${waits_in && html`<p class="muted"><code class="name">${waits_in.function}</code></p>`}`;
}

function describeRunning({ own, scope, ownName }) {
  if (!own) return scope === Scope.ownProcess ? "" : "those that have run long";
  const { running, running_count } = own;
  const amount = running_count > running.length ? `the longest ${running.length} of ${count(running_count)}` : count(running_count);
  return scope === Scope.fleet ? `${amount} on ${ownName}, and those that have run long on the others` : amount;
}

function Running({ scene }) {
  const { detail, own, address, ownName, state, fleet } = scene;
  const action = (task) => {
    if (task.cancel_requested) return pill("warn", "Asked to cancel");
    if (task.instance !== ownName) return consoleLink(task.instance, task.console_url, "Cancel in its console") ?? muted("On another replica");
    return html`
      <button type="button" class="small" disabled=${state.read_only} aria-label="Cancel ${task.task ?? "the unnamed task"} on ${task.name}"
        onClick=${() => askToCancel(address.pool, task, scene)}>Cancel</button>`;
  };
  const age = (task) => `${task.running_accuracy === "at-least" ? "≥ " : ""}${seconds(task.running_seconds)}`;
  const columns = [
    { heading: "Task", kind: "name", sortBy: ({ task }) => task ?? "", cell: (task) => describeTask(task, fleet) },
    { heading: "Thread", kind: "thread", sortBy: (task) => task.waits_in?.kind ?? task.os_state ?? "", cell: describeThread },
    { heading: "Age", kind: "number", sortBy: (task) => task.running_seconds, cell: age },
    { heading: "Action", kind: "action", cell: action },
  ];
  const none = own ? "No task is running." : "No task has run long.";
  return html`
    <${Card} id="running" title="Running tasks" remark=${describeRunning(scene)}>
      <${Table} columns=${columns} rows=${detail?.running ?? []} keyOf=${(task) => `${task.task_id} ${task.instance}`}
        none=${detail ? none : "Loading…"} gone="Ended" />
    <//>`;
}

const GROUP_COLUMNS = [
  { heading: "Group", kind: "name", sortBy: ({ group }) => group, cell: ({ group }) => named(group) },
  figureColumn("Waiting", (group) => group.queued, count),
  figureColumn("Running", (group) => group.running, count),
  figureColumn("Oldest", (group) => group.waited_seconds, seconds),
];

// Two groups of different types can be spelled alike, and still each needs a key of its own.
function keyed(groups) {
  const byName = Map.groupBy(groups, ({ group }) => group);
  return groups.map((group) => ({ ...group, key: `${byName.get(group.group).indexOf(group)} ${group.group}` }));
}

const Groups = ({ scene: { own }, where }) => html`
  <${Card} id="groups" title="Groups that wait longest" remark=${where}>
    <${Table} columns=${GROUP_COLUMNS} rows=${keyed(own?.groups ?? [])} keyOf=${({ key }) => key} none=${own ? "No group has a task waiting." : "Loading…"} />
  <//>`;

const TIMING_COLUMNS = [
  { heading: "Task", kind: "name", sortBy: (row) => row.name ?? "", cell: (row) => row.label ?? named(row.name) },
  figureColumn("Count", (row) => row.run.count, count),
  ...[["wait", ["p50", "p99"]], ["run", ["mean", "p50", "p95", "p99", "max"]]].flatMap(([part, figures]) =>
    figures.map((figure) => figureColumn(`${titled(part)} ${figure}`, (row) => row[part][`${figure}_seconds`], seconds))),
];

function timingRows({ all, by_name, other_names }) {
  const rows = [
    { ...all, key: "all", label: html`<b>All tasks</b>` },
    ...by_name.map((row) => ({ ...row, key: `named ${row.name}` })),
    { ...other_names, key: "others", label: muted("Other names") },
  ];
  return rows.filter((row) => row.run.count > 0);
}

function Timings({ scene: { own }, where }) {
  const none = own?.pool.settings.timing ? "No task has finished yet." : "Timing is off. Switch on “Time tasks” in the form.";
  return html`
    <${Card} id="timings" title="Timings by task" remark="since timing began${where}">
      <${Table} columns=${TIMING_COLUMNS} rows=${own ? timingRows(own.timings) : []} keyOf=${({ key }) => key} none=${own ? none : "Loading…"} />
    <//>`;
}

// Only a process itself can list its groups and its timings by task.
function Elsewhere({ scene: { replica, address, ownName, scope } }) {
  if (scope === Scope.fleet) return note("grey", "Groups and timings", `${ownName}, which serves this page, has no such pool. Choose a replica that has.`);
  const place = consoleLink(address.instance, replica?.console_url, "its own console") ?? "its own console, whose address it has not given";
  return note("grey", "Groups and timings", html`Those of ${named(address.instance)} are in ${place}.`);
}

export function Tasks({ scene }) {
  const { scope, own, isCurrent, fleet, ownName } = scene;
  if (scope === Scope.otherReplica || (isCurrent && !own)) return html`<${Running} scene=${scene} /><${Elsewhere} scene=${scene} />`;
  const where = fleet ? ` on ${ownName}` : "";
  return html`
    <div class="pair"><${Running} scene=${scene} /><${Groups} scene=${scene} where=${where} /></div>
    <${Timings} scene=${scene} where=${where} />`;
}
