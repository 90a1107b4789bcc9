// Sending a draft, to this process or to the fleet.

import { count, counted, listed } from "../base/format.js";
import { redrawAndFocus, redrawAndReveal } from "../base/redraw.js";
import { currentAddress, subjectOf } from "./address.js";
import { Target, amend, compared, isTarget, markSeen, settle, targetOf } from "./drafts.js";
import { feed, poll } from "./feed.js";
import { ask, showReport } from "./questions.js";
import { Cause, Failure, route } from "./server.js";
import { expectations, groupedByValue } from "./settings.js";
import { requestWithToken } from "./token.js";

const OTHER_FIELDS = ["reason", "instances", "expires_in"];

export const fieldId = (key) => `field-${key}`;

export function apply(draft, scene) {
  if (draft.sending || draft.edits.size === 0) return;
  const cost = costOfShorterQueue(draft, scene);
  if (!cost) return send(draft, scene);
  const proceed = () => send(draft, scene);
  ask({ title: `Shorten the queue of ${draft.pool}?`, lines: cost, verb: "Shorten it", proceed });
}

function costOfShorterQueue(draft, scene) {
  // Any other text is "unbounded", or the program will refuse it.
  const digits = draft.edits.get("queue_capacity")?.text.trim().replaceAll("_", "") ?? "";
  if (!/^\+?\d+$/.test(digits)) return null;
  const capacity = Number(digits);
  const pools = [...scene.detail.byReplica].filter(([name]) => isTarget(draft, scene, name)).map(([, pool]) => pool);
  const overfull = pools.filter(({ stats, queueLimit }) => capacity < Math.min(stats.queued, queueLimit));
  if (overfull.length === 0) return null;
  const { stats, settings } = overfull.reduce((a, b) => (b.stats.queued > a.stats.queued ? b : a));
  return [
    `${counted(stats.queued, "task")} wait now, and the queue would hold ${count(capacity)}. They stay, but until ` +
      `they have drained, a new task that finds no thread meets the policy “${settings.rejection}”.`,
    "More core threads, or threads-first growth, drains the queue and rejects nothing.",
  ];
}

const isInView = (draft) => subjectOf(draft) === subjectOf(currentAddress());

async function send(draft, scene) {
  const sent = { ...draft, edits: new Map(draft.edits) };
  amend(draft, { sending: true });
  try {
    const change = await requestChange(sent, scene);
    settle(draft, sent, change);
    amend(draft, { sending: false, isAmended: false, made: { change, reading: feed.reading } });
    if (isInView(draft)) redrawAndReveal("outcome");
    else showReport({ tone: "ok", text: [`Changed ${draft.pool}.`, ...notesOn(change)].join(" ") });
  } catch (failure) {
    reportFailure(draft, scene, failure);
  }
  poll();
}

export const notesOn = (change) => change.warnings.map((warning) => `Note: ${warning}.`);

// Resolves to the entry of the log.
async function requestChange(draft, scene) {
  const seen = [...draft.edits].map(([key, edit]) => [key, compared(draft, scene, edit.seen)]);
  const body = {
    // Values go as text, which the server reads exactly, however large the number.
    ...Object.fromEntries([...draft.edits].map(([key, { text }]) => [key, text.trim()])),
    ...expectations(seen, (name) => isTarget(draft, scene, name)),
    reason: draft.reason,
    expires_in: draft.expiresIn.trim() || undefined,
  };
  const target = targetOf(draft, scene);
  if (target === Target.process) {
    const options = { method: "PATCH", query: scene.thisProcess, body };
    return (await requestWithToken(route`api/pools/${draft.pool}`, options)).change;
  }
  const instances = target === Target.chosen ? [...draft.chosen] : null;
  if (instances?.length === 0) {
    throw new Failure(Cause.refused, "choose at least one replica", { fields: ["instances"] });
  }
  return requestWithToken(route`api/fleet/pools/${draft.pool}`, { method: "PATCH", body: { ...body, instances } });
}

function reportFailure(draft, scene, failure) {
  const field = failure.answer.fields?.find((name) => draft.edits.has(name) || OTHER_FIELDS.includes(name)) ?? null;
  const [tone, text] = [failure.cause === Cause.unknown ? "warn" : "bad", failure.describe("Not applied")];
  amend(draft, { sending: false, failure: { tone, text, field } });
  if (!isInView(draft)) showReport({ tone, text: `${draft.pool}: ${text}` });
  else if (failure.answer.current_on) askToOverwrite(draft, scene, failure.answer.current_on);
  else redrawAndFocus(field ? fieldId(field) : "outcome");
}

function askToOverwrite(draft, scene, currentOn) {
  const conflicts = [...draft.edits].flatMap(([key, edit]) => {
    const replicas = Object.entries(currentOn).filter(([, settings]) => key in settings);
    const current = new Map(replicas.map(([name, settings]) => [name, settings[key]]));
    return groupedByValue(current).map((group) => ({ key, edit, ...group }));
  });
  const describe = ({ key, edit, value, names }) => {
    const where = scene.fleet ? ` on ${listed(names)}` : "";
    const seen = compared(draft, scene, edit.seen).get(names[0]);
    return `${key} is now ${value}${where}${seen == null ? "" : `, not ${seen}`}. You would make it ${edit.text}.`;
  };
  ask({
    title: `${draft.pool} is not as you saw it`,
    lines: conflicts.map(describe),
    verb: "Overwrite",
    proceed() {
      for (const { edit, names, value } of conflicts) markSeen(edit, names, value);
      send(draft, scene);
    },
  });
}
