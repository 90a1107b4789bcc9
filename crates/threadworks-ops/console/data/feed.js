// Asks the program for its state once a second.

import { redraw } from "../base/redraw.js";
import { currentAddress } from "./address.js";
import { Cause, request } from "./server.js";
import { recordTokenName, token } from "./token.js";
import { extendTrails } from "./trail.js";

const POLL_MS = 1000;
const STALE_AFTER_MS = 4000;
const MOST_FLEET_CHANGES = 100;

export const Link = Object.freeze({ connecting: "connecting", live: "live", lost: "lost", locked: "locked" });

// A reading is { address, state, fleet, replica, fleetChanges, fleetError, logError }, where `address` is the one that
// it was asked for. While the link is lost, `refusal` says why, if the program or a proxy has said.
export const feed = { link: Link.connecting, paused: false, reading: null, refusal: null };

let nextPoll = null;
let underWay = null;

export function togglePause() {
  feed.paused = !feed.paused;
  if (feed.paused) stop();
  else resume();
  redraw();
}

// After a time without polls, the figures are not live until the next answer.
export function resume() {
  if (feed.link === Link.live) show(Link.connecting);
  poll();
}

function stop() {
  clearTimeout(nextPoll);
  underWay?.abort();
}

// It takes the place of any poll that is under way, so an older answer never follows a newer one.
export async function poll() {
  stop();
  underWay = new AbortController();
  const { signal } = underWay;
  const overdue = setTimeout(() => {
    if (!signal.aborted) show(Link.lost);
  }, STALE_AFTER_MS);
  const [{ value: reading, reason: failure }] = await Promise.allSettled([read(currentAddress(), signal)]);
  clearTimeout(overdue);
  if (signal.aborted) return;

  if (!feed.paused && !document.hidden) nextPoll = setTimeout(poll, POLL_MS);
  if (reading) {
    feed.reading = reading;
    recordTokenName(reading.state.token_name);
    if (reading.fleet && !reading.fleetError) extendTrails(reading);
    show(Link.live);
  } else if (failure.answer?.needs_token) {
    feed.reading = null;
    recordTokenName(null);
    show(Link.locked);
  } else {
    show(Link.lost, failure.cause === Cause.refused ? failure.message : null);
  }
}

function show(link, refusal = null) {
  Object.assign(feed, { link, refusal });
  redraw();
}

async function read(address, signal) {
  const sent = token.text;
  const state = await request("console/state", { query: { pool: address.pool }, token: sent, signal });
  const alone = { address, state, fleet: null, replica: null, fleetChanges: [], fleetError: null, logError: null };
  if (!state.instance.fleet) return alone;

  const get = (path, query) => request(path, { query, token: state.token_name === null ? null : sent, signal });
  // `fleet` has the selected pool of every replica, and `replica` has every pool of the one in view.
  const isOfOther = address.instance !== null && address.instance !== state.instance.instance;
  const [fleet, focused, changes] = await Promise.allSettled([
    get("api/fleet", { pool: address.pool ?? "" }),
    isOfOther ? get("api/fleet", { instance: address.instance }) : null,
    get("api/fleet/changes", { limit: MOST_FLEET_CHANGES }),
  ]);
  const last = feed.reading ?? alone;
  // While the store is away, the program answers with the other replicas as they last were.
  const storeError = fleet.value?.store.up === false ? "its store is away" : null;
  const replica = focused.reason ? [last.replica] : focused.value?.instances;
  return {
    address,
    state,
    fleet: fleet.value ?? last.fleet,
    replica: replica?.find((instance) => instance?.name === address.instance) ?? null,
    fleetChanges: changes.value ?? last.fleetChanges,
    fleetError: (fleet.reason ?? focused.reason)?.message ?? storeError,
    logError: changes.reason?.message ?? null,
  };
}
