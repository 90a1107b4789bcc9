// The token. It is kept for the life of the tab, and each poll checks it.

import { redraw } from "../base/redraw.js";
import { storedText } from "../base/storage.js";
import { Cause, Failure, ROOT, request } from "./server.js";

// Consoles under different prefixes of one host do not get each other's tokens.
const stored = storedText(() => sessionStorage, `threadworks-token ${ROOT.pathname}`);

// `name` is what the program calls it, once it has accepted it. `wrong` says that the last one was turned down.
// While the page asks for one, `prompt` is a promise with its `resolve`, which tells whether it was given.
export const token = { text: stored.read(), name: null, wrong: false, prompt: null };

export function setToken(typed) {
  const text = typed.trim();
  // No header can carry other characters, and no token has them.
  const isPossible = /^[!-~]+$/.test(text);
  Object.assign(token, { text: isPossible ? text : null, name: null, wrong: !isPossible });
  stored.write(token.text);
  redraw();
}

// Takes the program's answer to the token: its name, or null.
export function recordTokenName(name) {
  token.name = name;
  if (name !== null) return closeTokenPrompt();
  if (token.text === null) return;
  Object.assign(token, { text: null, wrong: true });
  stored.write(null);
}

// The reload leaves nothing in memory that was read with it.
export function forgetToken() {
  stored.write(null);
  location.reload();
}

// Resolves to whether there is a token, having asked for one if there was none.
export async function obtainToken() {
  if (token.name !== null) return true;
  token.prompt ??= Promise.withResolvers();
  redraw();
  return token.prompt.promise;
}

export function closeTokenPrompt() {
  token.prompt?.resolve(token.name !== null);
  token.prompt = null;
  redraw();
}

// Only a token that a poll has accepted goes to the API, whose 401 would make the browser forget a proxy's password.
export async function requestWithToken(path, options) {
  if (!(await obtainToken())) throw new Failure(Cause.refused, "this needs a token");
  return request(path, { ...options, token: token.text });
}
