// What the page shows, worked out from the last reading and the address.

import { subjectOf } from "./address.js";
import { ownPool, replicaPool, replicasOf, summedPool, troubleFirst } from "./pools.js";
import { trailOf } from "./trail.js";

export const Scope = Object.freeze({ ownProcess: "own-process", fleet: "fleet", otherReplica: "other-replica" });

export function sceneOf(reading, address) {
  const { state, fleet, fleetError, logError } = reading;
  const ownName = state.instance.instance;
  const scope = scopeOf(address, fleet, ownName);
  const replica = reading.replica?.name === address.instance ? reading.replica : null;
  const pools = troubleFirst(poolsOf(scope, reading, replica));
  const isCurrent = subjectOf(reading.address) === subjectOf(address);
  const scene = {
    reading, address, scope, state, fleet, replica, ownName, pools, isCurrent, fleetError, logError,
    now: state.now,
    // As the query of a request, it makes any other process refuse that.
    thisProcess: { instance: ownName, process: state.instance.process },
    changes: changesOf(reading),
    // What only this process knows of the pool: its history, groups and timings, and all of its tasks.
    own: isCurrent && scope !== Scope.otherReplica ? state.selected : null,
  };
  const pool = isCurrent && pools.find(({ name }) => name === address.pool);
  return { ...scene, detail: pool ? detailOf(scene, pool) : null };
}

function scopeOf({ instance }, fleet, ownName) {
  if (instance === null) return fleet ? Scope.fleet : Scope.ownProcess;
  return instance === ownName ? Scope.ownProcess : Scope.otherReplica;
}

function poolsOf(scope, { state, fleet, fleetError }, replica) {
  if (scope === Scope.ownProcess) return state.pools.map((pool) => ownPool(pool, state.instance));
  const pools = scope === Scope.fleet
    ? fleet.pools.map((pool) => summedPool(pool, fleet))
    : (replica?.pools.map((pool) => replicaPool(pool, replica)) ?? []);
  return fleetError ? pools.map((pool) => ({ ...pool, stale: true })) : pools;
}

// `byReplica` has the pool of every replica that a change could reach, and `holders` those whose settings are shown.
function detailOf(scene, pool) {
  const { scope, address, state, fleet, own, ownName } = scene;
  const summed = fleet?.pools.find(({ name }) => name === pool.name);
  const replicas = summed ? replicasOf(fleet, summed) : [];
  const byReplica = new Map(replicas.filter((it) => it.pool && !it.stale).map((it) => [it.name, it.pool]));
  // This process knows its own pool better than the fleet's last snapshot does.
  if (own) byReplica.set(ownName, ownPool(own.pool, state.instance));
  if (scope === Scope.otherReplica) byReplica.set(address.instance, pool);
  const holders = scope === Scope.fleet ? [...byReplica.values()] : [byReplica.get(address.instance ?? ownName)];
  const samples = scope === Scope.ownProcess ? own.history : trailOf(address);
  return { pool, samples, replicas, byReplica, holders, running: runningOf(scene) };
}

// The longest first. Of another replica there are only the tasks that have run long.
function runningOf({ address, fleet, own, ownName }) {
  const tasks = own?.running.map((task) => ({ ...task, instance: ownName })) ?? [];
  const isShown = ({ name, stale }) => name !== ownName && (address.instance === null ? !stale : name === address.instance);
  for (const { name: instance, console_url, long_tasks = [] } of fleet?.instances.filter(isShown) ?? []) {
    const long = long_tasks.filter(({ pool }) => pool === address.pool);
    tasks.push(...long.map((task) => ({ ...task, instance, console_url })));
  }
  return tasks.sort((a, b) => b.running_seconds - a.running_seconds);
}

// Newest first. Of an entry that both logs have, this process's is the more recent.
function changesOf({ state, fleetChanges }) {
  const byId = new Map([...fleetChanges.toReversed(), ...state.changes].map((change) => [change.id, change]));
  const entries = [...byId.values()].map((change) => ({ ...change, key: `${change.id} ${change.at}` }));
  return entries.sort((a, b) => Date.parse(b.at) - Date.parse(a.at));
}
