// The bar at the top: where this is, whether it is live, and the token.

import { clock } from "../base/format.js";
import { html } from "../base/html.js";
import { goTo } from "../data/address.js";
import { Link, feed, togglePause } from "../data/feed.js";
import { switchTheme } from "../data/theme.js";
import { TokenStatus } from "./sign-in.js";

const ICON = new URL("../icon.svg", import.meta.url).pathname;
const LINK_PILLS = {
  [Link.connecting]: ["grey", "Connecting"],
  [Link.live]: ["ok", "Live"],
  [Link.lost]: ["bad", "Stale"],
  [Link.locked]: ["grey", "Locked"],
};

function ReplicaChoice({ scene: { fleet, address } }) {
  const names = new Set([...fleet.instances.map(({ name }) => name), address.instance].filter(Boolean));
  return html`
    <select id="replica" aria-label="Replicas shown" value=${address.instance ?? ""} onChange=${({ target }) => goTo({ instance: target.value || null })}>
      <option value="">All replicas</option>
      ${[...names].sort((a, b) => a.localeCompare(b, "en", { numeric: true })).map((name) => html`<option key=${name} value=${name}>${name}</option>`)}
    </select>`;
}

export function Top({ scene }) {
  const isLost = feed.link === Link.lost;
  const [tone, status] = feed.paused && !isLost ? ["warn", "Paused"] : LINK_PILLS[feed.link];
  const figures = scene ? `These figures are stale: they are from ${clock(scene.now, scene.now)}. ` : "";
  const problem = feed.refusal ? `The console is refused: ${feed.refusal}.` : "The program does not answer.";
  return html`
    <header class="top">
      <div class="bar">
        <img src=${ICON} alt="" width="26" height="26" />
        <h1>threadworks</h1>
        <span id="host" class="muted">${scene && `${scene.state.instance.service} · ${scene.ownName}`}</span>
        <div class="controls">
          ${scene?.fleet && html`<${ReplicaChoice} scene=${scene} />`}
          ${scene && !scene.state.read_only && html`<${TokenStatus} />`}
        </div>
        <span id="link" class="pill ${tone}">${status}</span>
        <button id="pause" type="button" onClick=${togglePause}>${feed.paused ? "Resume" : "Pause"}</button>
        <button id="theme" type="button" class="quiet" title="Switch between light and dark" aria-label="Switch between light and dark" onClick=${switchTheme}>
          <svg viewBox="0 0 16 16" width="16" height="16" aria-hidden="true">
            <circle cx="8" cy="8" r="6.5" fill="none" stroke="currentColor" stroke-width="1.5" /><path d="M8 1.5a6.5 6.5 0 0 1 0 13z" fill="currentColor" />
          </svg>
        </button>
      </div>
      ${isLost && html`<p id="lost" role="alert">${problem} ${figures}${!feed.paused && "Retrying…"}</p>`}
    </header>`;
}
