// The time charts, which share one cursor.

import { clock, count, rate, seconds } from "../base/format.js";
import { Component, html } from "../base/html.js";
import { SPANS } from "../data/address.js";
import { LONGEST_STEP_MS, Plot } from "./plot.js";

const series = (field, label, tone) => ({ field, label, tone });

// The first series of each is filled.
const CHARTS = [
  { id: "threads", title: "Threads", format: count, series: [series("active", "busy", "blue"), series("workers", "alive", "grey")] },
  { id: "queue", title: "Queue", format: count, series: [series("queued", "queued", "warn"), series("blocked", "blocked", "bad")] },
  { id: "throughput", title: "Throughput", format: rate, series: [series("finished_per_second", "finished", "ok")] },
  {
    id: "wait", title: "Wait", format: seconds, timed: true,
    series: [series("wait_p99_seconds", "p99", "bad"), series("wait_p50_seconds", "p50", "blue"), series("oldest_queued_seconds", "oldest", "grey")],
  },
  {
    id: "losses", title: "Rejected and given up", format: rate,
    series: [
      series("refused_per_second", "rejected", "bad"), series("shed_per_second", "of them shed", "violet"), series("expired_per_second", "expired", "warn"),
      series("timed_out_per_second", "timed out", "blue"), series("cancelled_per_second", "cancelled", "grey"),
    ],
  },
];
const SHORTEST_SPAN_MS = 15000;
const KEY_STEPS = new Map([["ArrowLeft", -1], ["ArrowRight", 1], ["PageDown", -10], ["PageUp", 10], ["Home", -Infinity], ["End", Infinity]]);

const nearest = (samples, at) => samples.reduce((best, sample) => (Math.abs(sample.at - at) < Math.abs(best.at - at) ? sample : best), samples[0]);

export class Charts extends Component {
  // The sample that a click, a tap or a key has pinned, and the one under the pointer. Each counts while in the span.
  state = { pinned: null, hovered: null };

  view() {
    const { address, now, detail, changes } = this.props.scene;
    const history = detail?.samples ?? [];
    const from = now - Math.min(SPANS.get(address.span).millis, Math.max(SHORTEST_SPAN_MS, now - (history[0]?.at ?? now)));
    const concernsIt = (change) => change.pool === address.pool && !change.action && (!address.instance || (change.instances?.includes(address.instance) ?? true));
    const isInSpan = (sample) => sample?.at >= from && sample.at <= now;
    const pinned = isInSpan(this.state.pinned) ? this.state.pinned : null;
    return {
      from,
      now,
      samples: history.filter(isInSpan),
      pinned,
      cursor: pinned ?? (isInSpan(this.state.hovered) ? this.state.hovered : null),
      changes: changes.filter((change) => concernsIt(change) && Date.parse(change.at) >= from),
      timing: detail?.pool.settings.timing,
    };
  }

  pressKey(event, { samples, cursor }) {
    if (event.key === "Escape") return this.setState({ pinned: null, hovered: null });
    if (!KEY_STEPS.has(event.key) || event.altKey || samples.length === 0) return;
    event.preventDefault();
    const index = cursor ? samples.indexOf(nearest(samples, cursor.at)) : samples.length - 1;
    this.setState({ pinned: samples[Math.max(0, Math.min(samples.length - 1, index + KEY_STEPS.get(event.key)))] });
  }

  chart(chart, view) {
    const sample = view.cursor ?? view.samples.findLast(({ at }) => view.now - at <= LONGEST_STEP_MS);
    const figures = chart.series.map(({ field, label, tone }) => ({ figure: chart.format(sample?.[field]), label, tone }));
    const spoken = figures.map(({ figure, label }) => `${figure} ${label}`).join(", ");
    const reading = sample ? `${clock(sample.at, view.now)}: ${spoken}` : "No recent sample";
    return html`
      <section class="card chart" id="chart-${chart.id}">
        <header>
          <h3>${chart.title}</h3>
          ${figures.map(({ figure, label, tone }) => html`<span class="legend ${tone}"><b>${figure}</b> ${label}</span>`)}
        </header>
        <${Plot} chart=${chart} view=${view} reading=${reading} onKeyDown=${(event) => this.pressKey(event, view)}
          onHover=${(at) => this.setState({ hovered: at === null ? null : nearest(view.samples, at) })}
          onPin=${(at) => this.setState({ pinned: nearest(view.samples, at) })} />
      </section>`;
  }

  render({ remark }) {
    const view = this.view();
    const { pinned } = view;
    const release = () => this.setState({ pinned: null, hovered: null });
    return html`
      <div id="charts">
        ${CHARTS.map((chart) => this.chart(chart, view))}
        <p id="cursor" class="muted">
          ${pinned
            ? html`The charts read <b>${clock(pinned.at, view.now)}</b>. <button type="button" class="small" onClick=${release}>Back to now</button>`
            : html`Click or tap a chart, or use the arrow keys, to read one moment. ${remark}`}
        </p>
      </div>`;
  }
}
