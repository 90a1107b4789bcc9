// Why a setting is as it is: its layer, its ceiling, and where the config comes from.

import { clock, count, listed } from "../base/format.js";
import { html } from "../base/html.js";

function describeLayer({ layer, value, by_hand, by_sizer, changed_by, reason, change }) {
  const source = change ? `fleet change ${change}` : layer;
  const who = [changed_by, reason].filter(Boolean).join(": ");
  if (!by_hand) return `from ${source}`;
  return `${by_sizer ? "by the sizer" : `by hand${who && ` (${who})`}`}; ${source} says ${value}`;
}

function describeCeiling(key, holders) {
  const ceilings = holders.map((holder) => holder.ceilings[key]).filter((ceiling) => ceiling != null);
  if (ceilings.length === 0) return null;
  const lowest = ceilings.reduce((a, b) => (Number(b) < Number(a) ? b : a));
  const isShared = ceilings.length === holders.length && ceilings.every((ceiling) => ceiling === lowest);
  return `${isShared ? "ceiling" : "lowest ceiling"} ${count(lowest)}`;
}

// In a fleet, the layer is that of a replica which has the `value` that is shown. `others` are the other values, each
// with the `names` of the replicas that have it.
export function describeOrigin(key, value, { holders }, others) {
  const provenance = holders.find(({ settings }) => settings[key] === value)?.provenance[key];
  const odd = others.map((other) => `${other.value} on ${listed(other.names)}`);
  return [provenance && describeLayer(provenance), describeCeiling(key, holders), listed(odd)].filter(Boolean).join(" · ");
}

export function ConfigSource({ scene: { state: { config }, now, fleet, ownName } }) {
  const whose = fleet ? `Config of ${ownName}` : "Config";
  const place = config.path ?? config.url;
  const loaded = config.loaded_at ? `loaded ${clock(config.loaded_at, now)}` : "not loaded yet";
  return html`
    <p id="config-source" class="muted name">
      ${whose}: ${config.source ? html`${config.source}${place && html` <code>${place}</code>`}, ${loaded}` : "none"}
      ${config.error && html`. <span class="toned warn">Its latest version is not applied.</span>`}
      ${fleet && html`<br />Fleet store: <code>${fleet.store.address}</code>${!fleet.store.up && ", which is down"}`}
    </p>`;
}
