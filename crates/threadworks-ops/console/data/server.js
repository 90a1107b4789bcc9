// Requests to the program, and what to tell people when one fails.

export const ROOT = new URL("../..", import.meta.url);
// fetch refuses a URL with a password in it, which the page's own address may have.
ROOT.username = ROOT.password = "";
const TIMEOUT_MS = 20000;

export const Cause = Object.freeze({
  // Nothing was done.
  refused: "refused",
  // It may or may not have been done.
  unknown: "unknown",
});

export class Failure extends Error {
  // `answer` is the program's, which may say more: the `fields` at fault, or what a conflict has found.
  constructor(cause, message, answer = {}) {
    super(message, { cause });
    this.answer = answer;
  }

  // `verdict` says that nothing was done, as in "Not applied".
  describe(verdict) {
    if (this.cause !== Cause.unknown) return `${verdict}: ${this.message}.`;
    return `The outcome is unknown: ${this.message}. Look in the change log before you try again.`;
  }
}

// A path in which each value is one segment, whatever it holds.
export const route = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export async function request(path, { method = "GET", query = {}, body, token, signal } = {}) {
  const url = new URL(path, ROOT);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  const headers = {};
  // Not in Authorization, which the browser needs for a proxy that asks for a password.
  if (token) headers["X-Threadworks-Token"] = token;
  if (body) headers["Content-Type"] = "application/json";

  const abort = new AbortController();
  const giveUp = () => abort.abort();
  const timer = setTimeout(giveUp, TIMEOUT_MS);
  signal?.addEventListener("abort", giveUp);
  let response, text;
  try {
    response = await fetch(url, { method, headers, body: body && JSON.stringify(body), signal: abort.signal });
    text = await response.text();
  } catch {
    throw new Failure(Cause.unknown, "no answer came");
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", giveUp);
  }
  const answer = parse(text);
  if (response.ok && answer) return answer;
  throw typeof answer?.error === "string" ? failureOfProgram(response.status, answer) : failureOfProxy(response.status);
}

function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

function failureOfProgram(status, answer) {
  return new Failure(status >= 500 && status !== 503 ? Cause.unknown : Cause.refused, answer.error, answer);
}

function failureOfProxy(status) {
  const message = `a proxy or gateway answered ${status} in the program's place`;
  if (status < 400 || status >= 500) return new Failure(Cause.unknown, message);
  return new Failure(Cause.refused, `${message}. Reload the page to sign in to it again, or check what it lets through`);
}
