// Reverting a change, cancelling a task, and pausing a job queue. Each asks first.

import { listed } from "../base/format.js";
import { ask } from "./questions.js";
import { Cause, route } from "./server.js";
import { requestWithToken } from "./token.js";

// `instance` keeps a load balancer from taking the request to a replica on which the id means something else.
export function askToCancel(pool, task, instance) {
  const name = task.task ?? "the unnamed task";
  ask({
    title: `Ask ${name} to cancel?`,
    lines: [
      `It runs on ${task.name}, in the pool ${pool}.`,
      "It stops only if it checks for cancellation or has an on_cancel callback. No other task is affected.",
    ],
    verb: "Ask it to cancel",
    async act(reason) {
      await requestWithToken(route`api/pools/${pool}/tasks/${task.task_id}/cancel`, { method: "POST", query: { instance }, body: { reason } });
      return `Asked ${name} to cancel.`;
    },
  });
}

export function askToPause(queue) {
  ask({
    title: `Pause ${queue}?`,
    lines: ["No replica starts another of its jobs until it is resumed, even after a restart.", "Jobs that are running go on, and jobs can still be added."],
    verb: "Pause",
    async act(reason) {
      await requestWithToken(route`api/job-queues/${queue}/pause`, { method: "POST", body: { reason } });
      return `Paused ${queue}.`;
    },
  });
}

export function askToResume(queue) {
  ask({
    title: `Resume ${queue}?`,
    lines: ["Every replica starts its jobs again."],
    verb: "Resume",
    async act(reason) {
      await requestWithToken(route`api/job-queues/${queue}/resume`, { method: "POST", body: { reason } });
      return `Resumed ${queue}.`;
    },
  });
}

export function askToRevert(change, instance) {
  const changes = Object.entries(change.changes);
  const expect = Object.fromEntries(changes.filter(([, { to }]) => to !== null).map(([key, { to }]) => [key, to]));
  const lines = changes.map(([key, { from, to }]) => `${key} goes from ${to} back to ${from}.`);
  if (change.ofFleet) lines.push(`This is for ${change.instances ? listed(change.instances) : "all replicas"}.`);
  ask(revertQuestion(change, instance, expect, lines));
}

function revertQuestion(change, instance, expect, lines) {
  const [path, query] = change.ofFleet ? [route`api/fleet/changes/${change.id}/revert`, {}] : [route`api/changes/${change.id}/revert`, { instance }];
  return {
    title: `Revert this change of ${change.pool}?`,
    lines,
    verb: "Revert",
    async act(reason) {
      try {
        await requestWithToken(path, { method: "POST", query, body: { reason, expect } });
        return `Reverted the change of ${change.pool}.`;
      } catch (failure) {
        if (failure.cause !== Cause.conflict) throw failure;
        const since = Object.entries(failure.current).map(([key, value]) => `${key} has changed since, to ${value}. Reverting overwrites that.`);
        return { ...revertQuestion(change, instance, { ...expect, ...failure.current }, since), verb: "Revert anyway" };
      }
    },
  };
}
