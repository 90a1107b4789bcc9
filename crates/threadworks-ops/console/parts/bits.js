// The small pieces that every panel is made of.

import { clock } from "../base/format.js";
import { html } from "../base/html.js";
import { linkTo } from "../data/address.js";

export const muted = (content) => html`<span class="muted">${content}</span>`;
export const named = (name) => html`<span class="name">${name}</span>`;
export const pill = (tone, text) => html`<span class="pill ${tone}">${text}</span>`;
export const empty = (content) => html`<p class="empty">${content}</p>`;
export const note = (tone, heading, content) => html`<p class="note ${tone}"><b>${heading}</b> ${content}</p>`;
export const alarming = (value, text) => (value > 0 ? html`<b class="toned bad">${text}</b>` : text);
export const moment = (at, now) => html`<time class="muted" datetime=${at}>${clock(at, now)}</time>`;
export const poolLink = (pool) => html`<a class="name" href=${linkTo({ pool })}>${pool}</a>`;
export const replicaLink = (instance) => html`<a class="name" href=${linkTo({ instance })}>${instance}</a>`;

// The same pool in another replica's own console, if that has said where it is.
export function consoleLink(instance, url, text) {
  return /^https?:\/\//.test(url) ? html`<a class="name" href="${url}${linkTo({ instance })}" rel="noreferrer">${text}</a>` : null;
}

// What an alarm or an entry of the log is about.
export const subject = ({ pool, job_queue }) => (job_queue == null ? poolLink(pool) : html`<b class="name">${job_queue}</b>`);

// Its body scrolls, so the keyboard must be able to reach it.
export const Card = ({ id, title, remark, tools, children, ...attributes }) => html`
  <section class="card" id=${id} ...${attributes}>
    <header><h2 class="name">${title}</h2>${muted(remark)}${tools && html`<div class="tools">${tools}</div>`}</header>
    <div class="scroll" tabindex="0" role="group" aria-label=${title}>${children}</div>
  </section>`;
