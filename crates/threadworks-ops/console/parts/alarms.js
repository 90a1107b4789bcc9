// What fires now, what else is amiss, and the notices that were sent.

import { clock, count, counted, listed, seconds, titled } from "../base/format.js";
import { html } from "../base/html.js";
import { Card, empty, moment, muted, named, note, pill, subject } from "./bits.js";

const MOST_WARNINGS = 5;
const NOTICE_TONES = { firing: "bad", recovered: "ok", closed: "grey" };

const keyOf = ({ job_queue, pool, alarm }) => JSON.stringify([job_queue ?? null, pool, alarm]);

// Every alarm of the fleet, whichever replica is in view. Only those of this process have a `detail`.
export function firingAlarms({ state, fleet }) {
  const alarms = new Map(state.alarms.firing.map((alarm) => [keyOf(alarm), alarm]));
  for (const { name: pool, alarms: byKind } of fleet?.pools ?? []) {
    for (const [alarm, replicas] of Object.entries(byKind)) {
      const key = keyOf({ pool, alarm });
      alarms.set(key, { pool, alarm, ...alarms.get(key), replicas });
    }
  }
  return [...alarms.keys()].sort().map((key) => alarms.get(key));
}

export function Alarms({ scene }) {
  const alarms = firingAlarms(scene);
  const entry = (alarm) => html`
    <li key=${keyOf(alarm)}>
      ${pill("bad", titled(alarm.alarm))} ${subject(alarm)}
      ${alarm.replicas && html` on ${named(listed(alarm.replicas))}`}
      ${alarm.detail && html`${alarm.replicas?.length > 1 ? html`; on ${named(scene.ownName)}` : ":"} ${alarm.detail} ${muted(`· since ${clock(alarm.at, scene.now)}`)}`}
      ${alarm.silenced && muted(" · silenced")}
    </li>`;
  return alarms.length > 0 && html`<${Card} id="alarms" title="Firing" remark=${count(alarms.length)}><ul>${alarms.map(entry)}</ul><//>`;
}

// Each warning of the other replicas in view stands once, with the names of those that have it.
function warningsOfOthers({ fleet, address, ownName }) {
  const isShown = ({ name, stale }) => name !== ownName && (address.instance ? name === address.instance : !stale);
  const others = fleet?.instances.filter(isShown) ?? [];
  const pairs = others.flatMap(({ name, warnings }) => warnings.map((text) => ({ text, name })));
  const notes = [...Map.groupBy(pairs, ({ text }) => text)].map(([text, replicas]) =>
    note("warn", `Check ${listed(replicas.map(({ name }) => name))}`, text));
  const more = notes.length - MOST_WARNINGS;
  if (more <= 0 || address.instance) return notes;
  const rest = note("warn", counted(more, "more warning"), "Choose a replica to see its own.");
  return [...notes.slice(0, MOST_WARNINGS), rest];
}

export function Warnings({ scene }) {
  const { state: { instance }, replica: other, fleet, fleetError, ownName } = scene;
  return html`
    <div id="banners" class="stack">
      ${instance.warnings.map((warning) => note("warn", `Check ${fleet ? ownName : "the program"}`, warning))}
      ${fleetError && note("warn", "The fleet cannot be read", `${fleetError}. ${fleet ? "Its figures are stale." : "This is one replica alone."}`)}
      ${fleet?.left_out > 0 && note("warn", "Too many replicas", `${count(fleet.left_out)} are left out.`)}
      ${other?.stale && note("warn", "Stale", `${other.name} has been silent for ${seconds(Math.round(other.silent_seconds))}. These are its last figures.`)}
      ${warningsOfOthers(scene)}
    </div>`;
}

// An alarm that fires again within its silence sends no notice, so it is listed here as if it had.
export function Notices({ scene: { state: { alarms }, now, fleet, ownName } }) {
  const notices = [...alarms.notices, ...alarms.firing.filter(({ silenced }) => silenced)];
  const status = ({ silenced, status }) => (silenced ? "Firing (silenced)" : titled(status));
  const entry = (notice) => html`
    <li key="${keyOf(notice)} ${notice.at} ${status(notice)}">
      ${moment(notice.at, now)}
      <div>
        <p>${subject(notice)} · ${titled(notice.alarm)} ${pill(NOTICE_TONES[notice.status], status(notice))}</p>
        ${muted(notice.detail)}
      </div>
    </li>`;
  return html`
    <${Card} id="notices" title="Alarm notices" remark=${fleet ? `of ${ownName}` : "all pools"}>
      ${notices.length > 0 ? html`<ul class="feed">${notices.reverse().map(entry)}</ul>` : empty("No alarm has fired.")}
    <//>`;
}
