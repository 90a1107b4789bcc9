// Templates. A value in one only ever becomes a text node or an attribute's value, never markup.

import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export { Component, createRef, render } from "../vendor/preact.js";

/** @type {(template: TemplateStringsArray, ...values: unknown[]) => unknown} */
export const html = htm.bind(h);
