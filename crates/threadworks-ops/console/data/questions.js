// The question that the page asks before an action, and what it says afterwards.

import { redraw } from "../base/redraw.js";
import { poll } from "./feed.js";

export const dialogue = { question: null, report: null };

// A question has a `title`, `lines` that say what will happen, the `verb` of its button, and one of these:
// - `act(reason)`, which makes the request and resolves to a report of it, or to a further question;
// - `proceed()`, for a caller that makes the request itself.
// `lines` may be a function, for those that change while the question is open.
export function ask(question) {
  dialogue.question = { reason: "", ...question, busy: false, error: null };
  dialogue.report = null;
  redraw();
}

// Opens the dialog at once. It can be confirmed when `load()` has resolved to the rest of the question.
export async function askOnceKnown(title, load) {
  ask({ title, lines: ["Loading…"] });
  const { question } = dialogue;
  Object.assign(question, await load().catch((failure) => ({ lines: [], error: `Not possible: ${failure.message}.` })));
  redraw();
}

export function dismissQuestion() {
  dialogue.question = null;
  return redraw();
}

export function showReport(report) {
  dialogue.report = report;
  redraw();
}

export async function confirmQuestion() {
  const { question } = dialogue;
  if (question.busy) return;
  if (question.proceed) return dismissQuestion().then(question.proceed);

  Object.assign(question, { busy: true, error: null });
  redraw();
  // The dialog can be closed while the request is under way. Its outcome is still told.
  const isOpen = () => dialogue.question === question;
  try {
    const outcome = await question.act(question.reason);
    if (typeof outcome !== "string") return ask({ title: question.title, ...outcome, reason: question.reason });
    if (isOpen()) dialogue.question = null;
    showReport({ tone: "ok", text: outcome });
  } catch (failure) {
    Object.assign(question, { busy: false, error: failure.describe("Not done") });
    if (!isOpen()) showReport({ tone: "bad", text: question.error });
    else redraw();
  }
  poll();
}
