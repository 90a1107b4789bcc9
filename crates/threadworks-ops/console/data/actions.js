// Reverting a change, cancelling a task, and pausing a job queue. Each asks first.

import { listed } from "../base/format.js";
import { ask, askOnceKnown } from "./questions.js";
import { route } from "./server.js";
import { requestWithToken } from "./token.js";

// The id means another task to any other process, be it another replica or this one after a restart.
export function askToCancel(pool, task, { thisProcess }) {
  const name = task.task ?? "the unnamed task";
  ask({
    title: `Ask ${name} to cancel?`,
    lines: [
      `It runs on ${task.name}, in the pool ${pool}.`,
      "It stops only if it checks for cancellation or has an on_cancel callback. No other task is affected.",
    ],
    verb: "Ask it to cancel",
    async act(reason) {
      const path = route`api/pools/${pool}/tasks/${task.task_id}/cancel`;
      await requestWithToken(path, { method: "POST", query: thisProcess, body: { reason } });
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

// The program says what a revert would do, and makes it only if it would still do that.
export function askToRevert(change, { state, thisProcess }) {
  const inFleet = Boolean(state.instance.fleet);
  // In a fleet an id means one change on every replica. A lone process counts from 1 again when it restarts.
  const [path, query] = [route`api/changes/${change.id}/revert`, inFleet ? {} : thisProcess];
  const questionOf = ({ outcomes, confirm }) => ({
    lines: outcomes.flatMap((outcome) => describeRevert(outcome, inFleet)),
    verb: "Revert",
    async act(reason) {
      try {
        await requestWithToken(path, { method: "POST", query, body: { reason, confirm } });
        return `Reverted the change of ${change.pool}.`;
      } catch (failure) {
        if (!failure.answer.preview) throw failure;
        const question = questionOf(failure.answer.preview);
        const lines = ["Nothing was done, as the pool has changed since you were asked. Now:", ...question.lines];
        return { ...question, lines, verb: "Revert anyway" };
      }
    },
  });
  askOnceKnown(`Revert this change of ${change.pool}?`, () => requestWithToken(path, { query }).then(questionOf));
}

function describeRevert({ instances, changes, refused }, inFleet) {
  const where = inFleet ? ` on ${listed(instances)}` : "";
  if (refused) return [`It is rejected${where}: ${refused}.`];
  const move = ({ from, to }) => (from === to ? `stays ${to}` : `goes from ${from} to ${to}`);
  return Object.entries(changes).map(([key, effect]) => `${key} ${move(effect)}${where}.`);
}
