// The four time charts, and the small graphics in the table of pools.

import { byId, html, show, svg } from "./dom.js";
import { clock, compact, count, differences, rate, seconds } from "./format.js";

// Each series is [field of a sample, label, tone]. The first is filled.
const CHARTS = [
  { title: "Threads", format: count, series: [["active", "busy", "blue"], ["workers", "alive", "grey"]] },
  { title: "Queue", format: count, series: [["queued", "tasks waiting", "warn"]] },
  { title: "Throughput", format: rate, series: [["finished_per_second", "finished", "ok"], ["refused_per_second", "refused", "bad"]] },
  { title: "Wait", format: seconds, timed: true, series: [["wait_p99_seconds", "p99", "bad"], ["wait_p50_seconds", "p50", "blue"], ["oldest_queued_seconds", "oldest", "grey"]] },
];
const MARGIN = { left: 54, right: 16, top: 12, bottom: 26 };
const SHORTEST_SPAN = 15000;

let shown = null;
// Where the pointer is, from 0 at the charts' left edge to 1 at their right.
let pointer = null;

const panels = CHARTS.map((chart) => {
  const [header, plot] = [html("header"), svg("svg", { role: "img", "aria-label": `${chart.title} over time` })];
  byId("charts").append(html("section", { class: "card chart" }, header, html("div", { class: "plot" }, plot)));
  plot.addEventListener("pointermove", (event) => {
    const box = plot.getBoundingClientRect();
    pointer = (event.clientX - box.left - MARGIN.left) / (box.width - MARGIN.left - MARGIN.right);
    redraw();
  });
  plot.addEventListener("pointerleave", () => {
    pointer = null;
    redraw();
  });
  return { chart, header, plot };
});
new ResizeObserver(redraw).observe(byId("charts"));
byId("span").addEventListener("change", redraw);

export function showCharts(selected, settings, now) {
  shown = { ...selected, timing: settings.timing, now };
  redraw();
}

function redraw() {
  if (!shown) return;
  const { history, now } = shown;
  const from = now - Math.min(Number(byId("span").value), Math.max(SHORTEST_SPAN, now - (history[0]?.at ?? now)));
  const samples = history.filter((sample) => sample.at >= from);
  const distance = (sample) => Math.abs(sample.at - (from + (pointer ?? 1) * (now - from)));
  const focus = samples.reduce((best, sample) => (distance(sample) < distance(best) ? sample : best), samples[0]);
  const changes = shown.changes.filter((change) => Date.parse(change.at) >= from);
  for (const panel of panels) draw(panel, { from, now, samples, focus, changes });
}

function draw({ chart, header, plot }, { from, now, samples, focus, changes }) {
  const legend = ([field, label, tone]) =>
    html("span", { class: `legend ${tone}` }, html("b", {}, chart.format(focus?.[field])), ` ${label}`);
  show(header, html("h2", {}, chart.title), chart.series.map(legend));

  const { width, height } = plot.getBoundingClientRect();
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const text = (x, y, anchor, content) => svg("text", { x, y, "text-anchor": anchor }, content);
  if (chart.timed && !shown.timing) {
    return show(plot, text(width / 2, height / 2 - 8, "middle", "Switch on “Time tasks” to see how long tasks wait."));
  }

  const values = samples.flatMap((sample) => chart.series.map(([field]) => sample[field] ?? 0));
  const step = gridStep(Math.max(chart.timed ? 1e-4 : 3, ...values) / 3);
  const x = (at) => left + ((at - from) / (now - from)) * (right - left);
  const y = (value) => bottom - (value / (3 * step)) * (bottom - top);
  const upright = (at, attributes) => svg("line", { x1: x(at), x2: x(at), y1: top, y2: bottom, ...attributes });

  const grid = [0, step, 2 * step, 3 * step].map((value) => [
    svg("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
    text(left - 7, y(value) + 3.5, "end", (chart.timed ? seconds : compact)(value)),
  ]);
  const times = pointer !== null && focus
    ? [upright(focus.at, { class: "cursor" }), text(Math.min(x(focus.at), right - 14), bottom + 16, "middle", clock(focus.at))]
    : [[from, "start"], [(from + now) / 2, "middle"], [now, "end"]].map(([at, anchor]) => text(x(at), bottom + 16, anchor, clock(at)));
  const curves = chart.series.map(([field, , tone], index) =>
    curve(samples.map((sample) => sample[field] != null && [x(sample.at), y(sample[field])]), tone, index === 0 ? bottom : null));
  const marks = changes.map((change, index) => {
    const at = Date.parse(change.at);
    const [offset, anchor] = x(at) > right - 70 ? [-8, "end"] : [8, "start"];
    return svg("g", { class: "mark" },
      svg("title", {}, [`${clock(at)} ${change.author}`, ...differences(change)].join("\n")),
      upright(at),
      svg("circle", { cx: x(at), cy: top - 4, r: 3.5 }),
      index === 0 && text(x(at) + offset, top - 2, anchor, "changed"));
  });
  show(plot, svg("g", {}, grid), svg("g", {}, curves.reverse()), svg("g", {}, marks), svg("g", {}, times));
}

// The least round number that is at least `least`, and whole from 1 up.
function gridStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  const factors = power === 1 ? [1, 2, 3, 4, 5, 6, 8, 10] : [1, 1.5, 2, 3, 4, 5, 6, 8, 10];
  return power * (factors.find((factor) => factor * power >= least) ?? 10);
}

// A line through the points, broken where one is missing, and filled down to `floor` if there is one.
function curve(points, tone, floor) {
  const runs = [[]];
  for (const point of points) {
    if (point) runs.at(-1).push(point.map((coordinate) => coordinate.toFixed(1)));
    else runs.push([]);
  }
  const path = (close) => runs.filter((run) => run.length).map((run) => `M${run.join("L")}${close(run)}`).join("");
  return [
    floor !== null && svg("path", { class: `area ${tone}`, d: path((run) => `V${floor}H${run[0][0]}Z`) }),
    svg("path", { class: `stroke ${tone}`, d: path(() => "h0") }),
  ];
}

export function sparkline(values) {
  const most = Math.max(1, ...values);
  const points = values.map((value, index) => [1 + (index * 88) / Math.max(1, values.length - 1), 20 - (value / most) * 17]);
  return svg("svg", { width: 90, height: 22, "aria-hidden": true }, curve(points, "ok", 21));
}

export function meter(value, limit) {
  const share = typeof limit === "number" && limit > 0 ? Math.min(1, value / limit) : 0;
  return svg("svg", { class: `meter ${share >= 0.8 ? "warn" : "blue"}`, width: 72, height: 6, "aria-hidden": true },
    svg("rect", { class: "track", width: 72, height: 6, rx: 3 }),
    svg("rect", { class: "level", width: share > 0 ? Math.max(4, 72 * share) : 0, height: 6, rx: 3 }));
}
