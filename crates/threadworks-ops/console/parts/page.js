// The whole page.

import { html } from "../base/html.js";
import { subjectOf } from "../data/address.js";
import { Link, feed } from "../data/feed.js";
import { dialogue } from "../data/questions.js";
import { token } from "../data/token.js";
import { Alarms, Notices, Warnings } from "./alarms.js";
import { Changes } from "./changes.js";
import { Detail } from "./detail.js";
import { Question, Report } from "./dialog.js";
import { DeadLetters, JobQueues } from "./jobs.js";
import { Pools } from "./pools.js";
import { SignIn, TokenPrompt } from "./sign-in.js";
import { Top } from "./top.js";

// The detail is keyed by its subject, so no field, cursor or row is carried from one pool to another.
export const Page = ({ scene }) => html`
  <${Top} scene=${scene} />
  ${scene && html`
    <main>
      <${Alarms} scene=${scene} />
      <${Warnings} scene=${scene} />
      <${Pools} scene=${scene} />
      ${scene.address.pool !== null && html`<${Detail} key=${subjectOf(scene.address)} scene=${scene} />`}
      <${JobQueues} scene=${scene} />
      <${DeadLetters} scene=${scene} />
      <div class="pair"><${Changes} scene=${scene} /><${Notices} scene=${scene} /></div>
      <${Report} />
    </main>`}
  ${scene && dialogue.question && html`<${Question} key=${dialogue.question} question=${dialogue.question} />`}
  ${scene && token.prompt && html`<${TokenPrompt} />`}
  ${feed.link === Link.locked && html`<${SignIn} />`}`;
