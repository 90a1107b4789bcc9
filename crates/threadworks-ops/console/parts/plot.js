// One chart's drawing: its grid, its curves, the marks of changes and the cursor.

import { clock, compact, differences, seconds } from "../base/format.js";
import { Component, createRef, html } from "../base/html.js";
import { curve } from "./graphics.js";

const MARGIN = { left: 54, right: 16, top: 12, bottom: 26 };
// Samples come once a second. Nothing is known of a longer time between two, so no line crosses it.
export const LONGEST_STEP_MS = 3500;

// The least round number that is at least `least`, and whole from 1 up.
function gridStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  const factors = power === 1 ? [1, 2, 3, 4, 5, 6, 8, 10] : [1, 1.5, 2, 3, 4, 5, 6, 8, 10];
  return power * (factors.find((factor) => factor * power >= least) ?? 10);
}

// The stretches of samples in which `field` is known throughout.
function runsOf(samples, field) {
  const runs = [];
  samples.forEach((sample, index) => {
    if (sample[field] == null) return;
    const before = samples[index - 1];
    if (before?.[field] == null || Math.abs(sample.at - before.at) > LONGEST_STEP_MS) runs.push([]);
    runs.at(-1).push(sample);
  });
  return runs;
}

const label = (x, y, anchor, content) => html`<text x=${x} y=${y} text-anchor=${anchor}>${content}</text>`;

export class Plot extends Component {
  state = { width: 0, height: 0 };
  element = createRef();
  observer = new ResizeObserver(([{ contentRect: { width, height } }]) => this.setState({ width, height }));

  componentDidMount() {
    this.observer.observe(this.element.current);
  }

  componentWillUnmount() {
    this.observer.disconnect();
  }

  timeAt({ clientX }) {
    const [{ from, now }, box] = [this.props.view, this.element.current.getBoundingClientRect()];
    return from + ((clientX - box.left - MARGIN.left) / (box.width - MARGIN.left - MARGIN.right)) * (now - from);
  }

  // To a screen reader it is a slider over time, whose value is `reading`.
  render({ chart, view, reading, onHover, onPin, onKeyDown }, { width }) {
    const position = view.cursor?.at ?? view.now;
    // A finger that moves may be scrolling the page, so only a mouse pins by dragging.
    const move = (event) => (event.pointerType === "mouse" && event.buttons ? onPin : onHover)(this.timeAt(event));
    return html`
      <div class="plot" ref=${this.element} tabindex="0" role="slider" aria-label="${chart.title} over time"
        aria-valuemin="0" aria-valuemax=${view.now - view.from} aria-valuenow=${position - view.from} aria-valuetext=${reading}
        onPointerMove=${move}
        onPointerLeave=${() => onHover(null)} onClick=${(event) => onPin(this.timeAt(event))} onKeyDown=${onKeyDown}>
        <svg aria-hidden="true">${width > 0 && this.drawing()}</svg>
      </div>`;
  }

  drawing() {
    const { chart, view: { from, now, samples, cursor, changes, timing } } = this.props;
    const { width, height } = this.state;
    if (chart.timed && timing === false) return label(width / 2, height / 2 - 8, "middle", "Switch on “Time tasks” to see how long tasks wait.");

    const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
    const values = samples.flatMap((sample) => chart.series.map(({ field }) => sample[field] ?? 0));
    const step = gridStep(Math.max(chart.timed ? 1e-4 : 3, ...values) / 3);
    const x = (at) => left + ((at - from) / (now - from)) * (right - left);
    const y = (value) => bottom - (value / (3 * step)) * (bottom - top);
    const upright = (at, kind) => html`<line class=${kind} x1=${x(at)} x2=${x(at)} y1=${top} y2=${bottom} />`;

    const grid = [0, step, 2 * step, 3 * step].map((value) => html`
      <g>
        <line class="grid" x1=${left} x2=${right} y1=${y(value)} y2=${y(value)} />
        ${label(left - 7, y(value) + 3.5, "end", (chart.timed ? seconds : compact)(value))}
      </g>`);
    const curves = chart.series.map(({ field, tone }, index) => {
      const runs = runsOf(samples, field).map((run) => run.map((sample) => [x(sample.at), y(sample[field])]));
      return curve(runs, tone, index === 0 ? bottom : null);
    });
    const marks = changes.map((change, index) => {
      const at = Math.min(now, Date.parse(change.at));
      const [offset, anchor] = x(at) > right - 70 ? [-8, "end"] : [8, "start"];
      return html`
        <g class="mark" key=${change.key}>
          <title>${[`${clock(at, now)} ${change.author}`, ...differences(change)].join("\n")}</title>
          ${upright(at)}
          <circle cx=${x(at)} cy=${top - 4} r="3.5" />
          ${index === 0 && label(x(at) + offset, top - 2, anchor, "changed")}
        </g>`;
    });
    const times = cursor
      ? [upright(cursor.at, "cursor"), label(Math.min(x(cursor.at), right - 14), bottom + 16, "middle", clock(cursor.at, now))]
      : [[from, "start"], [(from + now) / 2, "middle"], [now, "end"]].map(([at, anchor]) => label(x(at), bottom + 16, anchor, clock(at, now)));
    return html`<g>${grid}</g><g>${curves.reverse()}</g><g>${marks}</g><g>${times}</g>`;
  }
}
