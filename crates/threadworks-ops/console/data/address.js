// What the page shows is in its address: the pool, the replica and the span of the charts.

export const SPANS = new Map([
  ["1m", { label: "Last minute", millis: 60000 }],
  ["5m", { label: "Last 5 minutes", millis: 300000 }],
]);

// `instance` is null for the whole fleet, and for a program that is in none.
export function currentAddress() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const span = parameters.get("span");
  return { pool: parameters.get("pool") || null, instance: parameters.get("instance") || null, span: SPANS.has(span) ? span : "1m" };
}

export function linkTo(changes) {
  const parts = Object.entries({ ...currentAddress(), ...changes }).filter(([, value]) => value !== null);
  return `#${new URLSearchParams(parts)}`;
}

export function goTo(changes) {
  location.hash = linkTo(changes);
}

// Spells out what the address left open, without a new entry in the browser's history.
export function completeAddress(changes) {
  const hash = linkTo(changes);
  if (hash !== location.hash) location.replace(hash);
}

// Takes `token=` out of the address, and returns it if it was there.
export function takeTokenFromAddress() {
  // A token has no spaces, so a plus in it is a plus.
  const text = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (text !== null) completeAddress({});
  return text;
}

// Drafts, samples and the charts' cursor each belong to one subject: a pool, of one replica or of all.
export const subjectOf = ({ pool, instance }) => JSON.stringify([pool, instance]);
