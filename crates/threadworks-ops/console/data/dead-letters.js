// The dead letters of the queue that is open. They may hold personal data, so they are read only on request.

import { counted } from "../base/format.js";
import { redraw, redrawAndFocus, redrawAndReveal } from "../base/redraw.js";
import { ask, askOnceKnown } from "./questions.js";
import { route } from "./server.js";
import { obtainToken, requestWithToken, token } from "./token.js";

// Each reading is logged, so an open list is read again only this often while the queue's count stays the same.
const REREAD_MS = 10000;

// `open` is null, or has the `queue`, and then its `page` of letters or an `error`. `readAt` has the program's time and
// the queue's count when it was last read, and `underWay` is the request whose answer counts.
export const deadLetters = { open: null };

export async function openDeadLetters(queue) {
  if (!(await obtainToken())) return;
  const open = { queue, page: null, error: null, readAt: null, underWay: null };
  deadLetters.open = open;
  await Promise.all([read(open), redrawAndFocus("dead-letters")]);
  // It has grown meanwhile.
  if (document.activeElement.id === "dead-letters") redrawAndReveal("dead-letters");
}

export function closeDeadLetters() {
  deadLetters.open = null;
  redraw();
}

// Keeps the open list in step with the page's other figures, and takes it away with the token.
export function followDeadLetters(scene) {
  if (!scene || token.name === null) deadLetters.open = null;
  const { open } = deadLetters;
  if (!open) return;
  const queue = scene.state.job_queues.find(({ name }) => name === open.queue);
  const present = { now: scene.now, total: queue?.dead_letters };
  open.readAt ??= present;
  const isOld = open.readAt.total !== present.total || Math.abs(present.now - open.readAt.now) >= REREAD_MS;
  if (open.underWay || !isOld) return;
  open.readAt = present;
  read(open);
}

async function read(open) {
  const request = requestWithToken(route`api/job-queues/${open.queue}/dead-letters`);
  open.underWay = request;
  const [{ value: page = null, reason: failure }] = await Promise.allSettled([request]);
  if (open.underWay !== request) return;
  Object.assign(open, { page, error: failure ? `They cannot be read: ${failure.message}.` : null, underWay: null });
  await redraw();
}

export const RETRY = {
  path: "retry", verb: "Retry", done: "Retried", effect: "A retried job runs again, with all its attempts.",
};
export const PURGE = { path: "purge", verb: "Purge", done: "Purged", effect: "A purged job is deleted for good." };

export function askAboutOne(disposal, open, letter) {
  ask({
    title: `${disposal.verb} this dead letter of ${open.queue}?`,
    lines: [`Job ${letter.id}: ${letter.error}`, disposal.effect],
    ...disposing(disposal, open, route`api/job-queues/${open.queue}/dead-letters/${letter.id}/${disposal.path}`),
  });
}

export function askAboutAll(disposal, open) {
  const amount = () => (open.page ? `It has ${counted(open.page.total, "dead letter")}.` : open.error);
  askOnceKnown(`${disposal.verb} all dead letters of ${open.queue}?`, async () => {
    await read(open);
    return {
      lines: () => [`${amount()} Any that come before you confirm are included.`, disposal.effect],
      ...disposing(disposal, open, route`api/job-queues/${open.queue}/dead-letters/${disposal.path}`),
    };
  });
}

const disposing = ({ verb, done }, open, path) => ({
  verb,
  async act(reason) {
    try {
      const { action } = await requestWithToken(path, { method: "POST", body: { reason } });
      return `${done} ${counted(action.count, "dead letter")} of ${open.queue}.`;
    } finally {
      if (deadLetters.open === open) read(open);
    }
  },
});
