// Samples of the fleet's sums and of other replicas. No replica keeps those, so the page does while it is open.

import { subjectOf } from "./address.js";

const KEPT_IN_VIEW_MS = 300000;
const KEPT_OTHERWISE_MS = 60000;

const trails = new Map();

export const trailOf = (subject) => trails.get(subjectOf(subject)) ?? [];

export function extendTrails({ fleet, replica, state: { now }, address }) {
  const add = (instance, { name, stats: { workers, active, queued, blocked }, recent }) => {
    const key = subjectOf({ pool: name, instance });
    if (!trails.has(key)) trails.set(key, []);
    trails.get(key).push({ at: now, workers, active, queued, blocked, ...recent });
  };
  for (const pool of fleet.pools) add(null, pool);
  for (const { name, pools } of fleet.instances.filter(({ stale }) => !stale)) {
    for (const pool of name === replica?.name ? replica.pools : pools) add(name, pool);
  }

  const inView = subjectOf(address);
  for (const [key, samples] of trails) {
    const kept = key === inView ? KEPT_IN_VIEW_MS : KEPT_OTHERWISE_MS;
    while (samples.length > 0 && Math.abs(now - samples[0].at) > kept) samples.shift();
    if (samples.length === 0) trails.delete(key);
  }
}
