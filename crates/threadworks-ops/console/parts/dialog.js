// The dialog that asks before an action, and the line that reports it.

import { Component, createRef, html } from "../base/html.js";
import { confirmQuestion, dialogue, dismissQuestion, showReport } from "../data/questions.js";

// A dialog that is open for as long as it is rendered.
export class Modal extends Component {
  element = createRef();

  componentDidMount() {
    this.element.current.showModal();
  }

  // Closing it, unlike removing it, gives the focus back to the control that opened it.
  componentWillUnmount() {
    this.element.current.close();
  }

  render({ children, ...attributes }) {
    return html`<dialog ref=${this.element} ...${attributes}>${children}</dialog>`;
  }
}

// The focus starts on the way out, so that a stray Enter confirms nothing.
export function Question({ question }) {
  const { title, lines, verb, act, busy, error } = question;
  const submit = (event) => {
    event.preventDefault();
    confirmQuestion();
  };
  return html`
    <${Modal} id="question" aria-labelledby="question-title" aria-describedby="question-lines"
      onCancel=${dismissQuestion}>
      <form class="stack" autocomplete="off" onSubmit=${submit}>
        <h2 id="question-title" class="name">${title}</h2>
        <div id="question-lines" class="stack" aria-live="polite">
          ${(Array.isArray(lines) ? lines : lines()).map((line) => html`<p class="name">${line}</p>`)}
        </div>
        ${act && html`
          <label>
            Reason
            <input id="question-reason" maxlength="500" placeholder="Optional" value=${question.reason}
              onInput=${({ target }) => (question.reason = target.value)} />
          </label>`}
        ${error && html`<p class="error name" role="alert">${error}</p>`}
        <div class="buttons">
          <button id="dismiss" type="button" autofocus onClick=${dismissQuestion}>
            ${busy ? "Close" : "Leave it"}
          </button>
          ${verb && html`
            <button id="confirm" type="submit" class="danger" aria-disabled=${busy}>
              ${busy ? "Working…" : verb}
            </button>`}
        </div>
      </form>
    <//>`;
}

export function Report() {
  const { report } = dialogue;
  return html`
    <div id="report" role="status">
      ${report && html`<p class="note ${report.tone}"><span class="name">${report.text}</span> <button type="button" class="small" onClick=${() => showReport(null)}>Dismiss</button></p>`}
    </div>`;
}
