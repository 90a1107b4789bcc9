// @ts-check
// The one field for the token: in place of the page where reading needs it, and otherwise in a dialog.

import { html } from "../base/html.js";
import { poll } from "../data/feed.js";
import { closeTokenPrompt, forgetToken, obtainToken, setToken, token } from "../data/token.js";
import { Modal } from "./dialog.js";

/** @param {HTMLInputElement | null} field */
const focusWhenShown = (field) => field?.focus();

/** @param {SubmitEvent & { currentTarget: HTMLFormElement }} event */
function submit(event) {
  event.preventDefault();
  const field = /** @type {HTMLInputElement} */ (event.currentTarget.elements.namedItem("token"));
  setToken(field.value);
  // If it is wrong, the next try replaces it.
  field.select();
  poll();
}

/**
 * The field has no name, so that no submission of the form can put it in a URL.
 * @param {{ title: string, onDismiss?: () => void }} properties
 */
const TokenForm = ({ title, onDismiss }) => html`
  <form class="stack" onSubmit=${submit}>
    <h2 id="token-title">${title}</h2>
    <label>
      Token
      <input id="token" type="password" autocomplete="off" required ref=${focusWhenShown}
        aria-invalid=${token.wrong} aria-describedby="token-error token-hint" />
    </label>
    ${token.wrong && html`
      <p id="token-error" class="error" role="alert">That token is not one of the program's. Enter another.</p>`}
    <p id="token-hint" class="muted">Use a token that the program was started with. Only this tab keeps it.</p>
    <div class="buttons">
      ${onDismiss && html`<button type="button" onClick=${onDismiss}>Not now</button>`}
      <button type="submit" class="primary">${token.text === null ? "Continue" : "Checking…"}</button>
    </div>
  </form>`;

export const SignIn = () => html`
  <main><div id="sign-in" class="card"><${TokenForm} title="This console needs a token" /></div></main>`;

export const TokenPrompt = () => html`
  <${Modal} id="token-prompt" aria-labelledby="token-title" onCancel=${closeTokenPrompt}>
    <${TokenForm} title="This needs a token" onDismiss=${closeTokenPrompt} />
  <//>`;

export function TokenStatus() {
  if (token.name === null) {
    const label = token.wrong ? "Token not valid" : "Enter token";
    return html`<button type="button" onClick=${obtainToken}>${label}</button>`;
  }
  return html`
    <div class="token">
      <span>Token of <b class="name">${token.name}</b></span>
      <button id="forget-token" type="button" aria-label="Forget the token" onClick=${forgetToken}>Forget</button>
    </div>`;
}
