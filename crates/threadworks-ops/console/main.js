// Starts the page. Imports run one way: `parts` draw what `data` holds, and both use `base`.

import { html, render } from "./base/html.js";
import { ignoreStrayClicks, keepFocusNearby } from "./base/input.js";
import { onRedraw, redraw } from "./base/redraw.js";
import { completeAddress, currentAddress, takeTokenFromAddress } from "./data/address.js";
import { followDeadLetters } from "./data/dead-letters.js";
import { feed, poll, resume } from "./data/feed.js";
import { sceneOf } from "./data/scene.js";
import { restoreTheme } from "./data/theme.js";
import { setToken } from "./data/token.js";
import { firingAlarms } from "./parts/alarms.js";
import { Page } from "./parts/page.js";

onRedraw(() => {
  const address = currentAddress();
  const scene = feed.reading && sceneOf(feed.reading, address);
  // An address without a pool is given the one that is most in trouble, and then stays on it.
  if (scene?.isCurrent) completeAddress({ pool: address.pool ?? scene.pools[0]?.name ?? null });
  followDeadLetters(scene);
  const firing = scene ? firingAlarms(scene).length : 0;
  document.title = `${firing > 0 ? `(${firing}) ` : ""}${address.pool ? `${address.pool} · ` : ""}threadworks`;
  document.body.dataset.link = feed.link;
  render(html`<${Page} scene=${scene} />`, document.getElementById("page"));
});

function followAddress() {
  const linkedToken = takeTokenFromAddress();
  if (linkedToken) setToken(linkedToken);
  redraw();
  poll();
}

addEventListener("hashchange", followAddress);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !feed.paused) resume();
});
keepFocusNearby();
ignoreStrayClicks();
restoreTheme();
followAddress();
