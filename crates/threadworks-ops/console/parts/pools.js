// The table of pools, and that of one pool's replicas.

import { count, counted, listed, rate, seconds, titled } from "../base/format.js";
import { Component, html } from "../base/html.js";
import { goTo } from "../data/address.js";
import { givenUpPerSecond, trouble, troubleFirst } from "../data/pools.js";
import { Scope } from "../data/scene.js";
import { Card, alarming, muted, pill, poolLink, replicaLink } from "./bits.js";
import { meter, sparkline } from "./graphics.js";
import { Table, figureColumn } from "./table.js";

const FEWEST_TO_FILTER = 8;

const gauge = (graphic, content) => html`<div class="gauge">${graphic}<span>${content}</span></div>`;
const usage = (value, limit, remark) => gauge(meter(value, limit), [count(value), muted(` / ${limit === Infinity ? "∞" : count(limit)}`), remark]);
const queueUsage = ({ stats: { queued, blocked }, queueLimit }) => usage(queued, queueLimit, blocked > 0 && alarming(blocked, ` + ${count(blocked)} blocked`));
const lossRate = (value) => alarming(value, rate(value));

function status({ stale, alarms, state, warnings, programWarns, running_late, recent }) {
  if (stale) return pill("grey", "Stale");
  if (recent.patience_seconds != null) return pill("bad", "Shedding");
  if (alarms.length > 0) return pill("bad", alarms.length > 1 ? `${alarms.length} alarms` : titled(alarms[0]));
  if (state !== "running") return pill("grey", titled(state));
  if (running_late) return pill("warn", "Missing deadlines");
  return warnings.length > 0 || programWarns ? pill("warn", "Warning") : pill("ok", "Healthy");
}

// `poolOf(row)` gives nothing for a row that has no figures.
function figureColumns(poolOf) {
  const drawn = (heading, value, cell) => ({
    heading,
    sortBy: (row) => poolOf(row) && value(poolOf(row)),
    cell: (row) => (poolOf(row) ? cell(poolOf(row)) : "–"),
  });
  const recent = (heading, value, format) => figureColumn(heading, (row) => poolOf(row) && value(poolOf(row).recent), format);
  return [
    drawn("Busy threads", (pool) => pool.stats.active, (pool) => usage(pool.stats.active, pool.threadLimit)),
    drawn("Queue", (pool) => pool.stats.queued + pool.stats.blocked, queueUsage),
    drawn("Throughput", (pool) => pool.recent.finished_per_second, (pool) => gauge(sparkline(pool.trend), rate(pool.recent.finished_per_second))),
    recent("Wait p99", (figures) => figures.wait_p99_seconds, seconds),
    recent("Rejected", (figures) => figures.refused_per_second, lossRate),
    recent("Given up", givenUpPerSecond, lossRate),
  ];
}

const oddOnes = ({ odd }) => odd.length > 0 && pill("violet", odd.length === 1 ? `${odd[0]} differs` : `${odd.length} differ`);

const POOL_COLUMNS = [
  { heading: "Pool", kind: "name", sortBy: (pool) => pool.name, cell: (pool) => poolLink(pool.name) },
  { heading: "Status", kind: "status", sortBy: trouble, cell: (pool) => [status(pool), oddOnes(pool)] },
  ...figureColumns((pool) => pool),
];

function describeScope({ scope, fleet, address }) {
  if (scope !== Scope.fleet) return address.instance ? ` on ${address.instance}` : "";
  const stale = fleet.instances.filter((replica) => replica.stale).map((replica) => replica.name);
  return `, summed over ${counted(fleet.instances.length - stale.length, "replica")}${stale.length > 0 ? `; silent: ${listed(stale)}` : ""}`;
}

export class Pools extends Component {
  state = { filter: "" };

  render({ scene }, { filter }) {
    const { pools, address } = scene;
    const matching = pools.filter(({ name }) => name.toLowerCase().includes(filter.trim().toLowerCase()));
    const search = (pools.length >= FEWEST_TO_FILTER || filter !== "") && html`
      <input id="filter" type="search" placeholder="Filter by name" aria-label="Filter pools by name" value=${filter}
        onInput=${({ target }) => this.setState({ filter: target.value })} />`;
    const none = pools.length > 0 ? "No pool matches." : scene.isCurrent ? "No pool is registered." : "Loading…";
    return html`
      <${Card} id="pools" title="Pools" remark="${filter && `${matching.length} of `}${count(pools.length)}${describeScope(scene)}" tools=${search}>
        <${Table} columns=${POOL_COLUMNS} rows=${matching} keyOf=${(pool) => pool.name} none=${none} filter=${[filter, address.instance, pools.length === 0]}
          classOf=${(pool) => (pool.name === address.pool ? "selected" : undefined)} onPick=${(pool) => goTo({ pool: pool.name })} />
      <//>`;
  }
}

const isOdd = ({ differing, refused }) => Object.keys(differing).length > 0 || refused.length > 0;

function replicaTrouble(replica) {
  const { pool, stale, error } = replica;
  if (error) return 2;
  if (stale || !pool) return 1;
  return 2 * Math.max(trouble(pool), isOdd(replica) ? 2 : 0) + (isOdd(replica) ? 1 : 0);
}

function replicaStatus({ pool, stale, silent_seconds, error, slow, differing, refused }) {
  if (error) return [pill("bad", "Unreadable"), muted(error)];
  if (stale) return pill("grey", `Silent for ${seconds(Math.round(silent_seconds))}`);
  if (!pool) return pill("grey", "No such pool");
  return [
    status(pool),
    slow && pill("violet", "Waits far longer"),
    Object.entries(differing).map(([key, value]) => pill("violet", `${key} ${value}`)),
    refused.map(({ change }) => pill("violet", `Rejected change ${change}`)),
  ];
}

export function Replicas({ scene: { detail, ownName, fleetError } }) {
  const statusCell = fleetError ? () => pill("grey", "Stale") : replicaStatus;
  const columns = [
    { heading: "Replica", kind: "name", sortBy: ({ name }) => name, cell: ({ name }) => [replicaLink(name), name === ownName && muted(" serves this page")] },
    { heading: "Status", kind: "status", sortBy: replicaTrouble, cell: statusCell },
    ...figureColumns((replica) => (replica.stale ? null : replica.pool)),
  ];
  return html`
    <${Card} id="replicas" title="Replicas" remark=${detail && count(detail.replicas.length)}>
      <${Table} columns=${columns} rows=${troubleFirst(detail?.replicas ?? [], replicaTrouble)} keyOf=${({ name }) => name} none="Loading…"
        onPick=${({ name }) => goTo({ instance: name })} />
    <//>`;
}
