// A pool of one process, or one summed over the fleet, in the one shape that the tables show.

import { trailOf } from "./trail.js";

const TREND_SAMPLES = 60;
const LATE_SAMPLES = 10;
// A replica's tasks wait unusually long if they wait this many times the median, and this long at least.
const OUTLIER_FACTOR = 10;
const OUTLIER_SECONDS = 0.1;

const limit = (value) => (value === "unbounded" ? Infinity : Number(value));
const sum = (values) => values.reduce((total, value) => total + value, 0);

export function givenUpPerSecond({ expired_per_second, timed_out_per_second, cancelled_per_second }) {
  return expired_per_second == null ? null : expired_per_second + timed_out_per_second + cancelled_per_second;
}

function lately(subject) {
  const samples = trailOf(subject).slice(-TREND_SAMPLES);
  return {
    trend: samples.map((sample) => sample.finished_per_second ?? 0),
    running_late: samples.slice(-LATE_SAMPLES).some((sample) => sample.expired_per_second > 0 || sample.timed_out_per_second > 0),
  };
}

// Besides its own `warnings`, a pool has those of the programs that it is in. It is `stale` if its figures are old.
export function ownPool(pool, program) {
  const [threadLimit, queueLimit] = [limit(pool.settings.max_threads), limit(pool.settings.queue_capacity)];
  return { ...pool, threadLimit, queueLimit, odd: [], stale: false, programWarns: program.warnings.length > 0 };
}

export function replicaPool(pool, replica) {
  return { ...ownPool(pool, replica), ...lately({ pool: pool.name, instance: replica.name }), stale: replica.stale };
}

export function summedPool(pool, fleet) {
  const total = (key) => {
    const others = pool.differing.filter(({ settings }) => key in settings).map(({ settings }) => limit(settings[key]));
    const usualCount = pool.instance_count - others.length;
    return sum(others) + (usualCount > 0 ? usualCount * limit(pool.settings[key]) : 0);
  };
  return {
    ...pool,
    ...lately({ pool: pool.name, instance: null }),
    state: "running",
    programWarns: fleet.instances.some(({ stale, warnings }) => !stale && warnings.length > 0),
    alarms: Object.keys(pool.alarms),
    threadLimit: total("max_threads"),
    queueLimit: total("queue_capacity"),
    odd: [...new Set([...pool.differing, ...pool.refused].map(({ instance }) => instance))],
  };
}

// 0 for a pool that is well. It changes slowly, so that rows keep their places.
export function trouble(pool) {
  if (pool.alarms.length > 0) return 4;
  if (pool.running_late) return 3;
  if (pool.odd.length > 0) return 2;
  return pool.warnings.length > 0 || pool.programWarns || pool.state !== "running" ? 1 : 0;
}

export const troubleFirst = (rows, rank = trouble) => rows.toSorted((a, b) => rank(b) - rank(a) || a.name.localeCompare(b.name, "en", { numeric: true }));

// Every replica, with its `pool` of that name if it has one, and how that stands out from the others.
export function replicasOf(fleet, summed) {
  const replicas = fleet.instances.map((replica) => {
    const pool = replica.pools.find(({ name }) => name === summed.name);
    const isIts = ({ instance }) => instance === replica.name;
    return {
      ...replica,
      pool: pool && replicaPool(pool, replica),
      differing: summed.differing.find(isIts)?.settings ?? {},
      refused: summed.refused.filter(isIts),
    };
  });
  const waitOf = ({ pool }) => Math.max(pool.recent.wait_p99_seconds ?? 0, pool.recent.oldest_queued_seconds ?? 0);
  const live = replicas.filter(({ pool, stale }) => pool && !stale);
  const median = live.map(waitOf).sort((a, b) => a - b)[Math.floor((live.length - 1) / 2)];
  for (const replica of live) replica.slow = waitOf(replica) >= Math.max(OUTLIER_SECONDS, OUTLIER_FACTOR * median);
  return replicas;
}
