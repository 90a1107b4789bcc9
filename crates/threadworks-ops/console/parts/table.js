// A table that sorts, and whose rows stay where they are while someone is using them.

import { Component, createRef, html } from "../base/html.js";
import { empty, muted } from "./bits.js";

// How long rows stay in place after the pointer has moved over them.
const HOLD_MS = 3000;
// In a row that has gone, cells of these kinds say so, and neither claim nor offer anything.
const LIVE_KINDS = ["status", "action"];

function compare(a, b) {
  return typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : (a ?? -1) - (b ?? -1);
}

// Properties:
// - `columns`, each with a `heading`, `cell(row)`, and perhaps `sortBy(row)` and a class in `kind`;
// - `rows`, in their default order, and `keyOf(row)`;
// - `none`, which is shown when there is no row;
// - optionally `classOf(row)`, `onPick(row)`, the word for a row that is `gone`, and a `filter`, a change of which
//   places the rows afresh.
export class Table extends Component {
  state = { sort: null };
  body = createRef();
  placed = [];
  placedFor = null;
  pointed = { row: null, at: -Infinity };

  // For each row that is placed, whether it has the selection, the keyboard's focus or a pointer that has lately moved.
  rowsInUse() {
    const [selection, isPointing] = [getSelection(), performance.now() - this.pointed.at < HOLD_MS];
    return [...(this.body.current?.rows ?? [])].map((row) =>
      (isPointing && row === this.pointed.row) ||
      row.matches(":focus-visible, :has(:focus-visible)") ||
      (!selection.isCollapsed && selection.containsNode(row, true)));
  }

  sorted() {
    const { sort } = this.state;
    const column = this.props.columns.find(({ heading }) => heading === sort?.heading);
    if (!column) return this.props.rows;
    const sign = sort.direction === "ascending" ? 1 : -1;
    return this.props.rows.toSorted((a, b) => sign * compare(column.sortBy(a), column.sortBy(b)));
  }

  // While a row is in use, it stays where it is even if it has gone, and the others keep their order. New rows take the
  // places of those that have gone, so the table grows only with what is present.
  arrange(present) {
    const { keyOf, filter } = this.props;
    const request = JSON.stringify([this.state.sort, filter]);
    const inUse = request === this.placedFor ? this.rowsInUse() : [];
    const lastInUse = inUse.lastIndexOf(true);
    const kept = lastInUse >= 0 ? this.placed : [];
    const keptKeys = new Set(kept.map(keyOf));
    const newcomers = this.sorted().filter((row) => !keptKeys.has(keyOf(row)));
    const rows = [];
    for (const [index, row] of kept.entries()) {
      if (present.has(keyOf(row))) rows.push(present.get(keyOf(row)));
      else if (!inUse[index] && newcomers.length > 0) rows.push(newcomers.shift());
      else if (index <= lastInUse) rows.push(row);
    }
    this.placed = [...rows, ...newcomers];
    this.placedFor = request;
    return this.placed;
  }

  // Figures start with the largest and names with A. A second click turns that round, and a third ends the sorting.
  sortOn({ heading, kind }) {
    const [first, second] = kind === "name" ? ["ascending", "descending"] : ["descending", "ascending"];
    const { sort } = this.state;
    if (sort?.heading !== heading) this.setState({ sort: { heading, direction: first } });
    else this.setState({ sort: sort.direction === first ? { heading, direction: second } : null });
  }

  heading(column) {
    const { heading, kind, sortBy } = column;
    const direction = this.state.sort?.heading === heading ? this.state.sort.direction : undefined;
    return html`
      <th scope="col" class=${kind} aria-sort=${direction}>
        ${sortBy ? html`<button type="button" onClick=${() => this.sortOn(column)}>${heading}</button>` : html`<span>${heading}</span>`}
      </th>`;
  }

  row(row, isGone) {
    const { columns, keyOf, classOf, onPick, gone = "Gone" } = this.props;
    const content = ({ kind, cell }) => (isGone && LIVE_KINDS.includes(kind) ? muted(gone) : cell(row));
    const pick = ({ target }) => {
      if (!target.closest("a, button") && getSelection().isCollapsed) onPick(row);
    };
    return html`
      <tr key=${keyOf(row)} class=${isGone ? "gone" : classOf?.(row)} onClick=${onPick && pick}>
        ${columns.map((column) => html`<td class=${column.kind} data-label=${column.heading}>${content(column)}</td>`)}
      </tr>`;
  }

  render({ columns, rows, keyOf, none, onPick }) {
    const present = new Map(rows.map((row) => [keyOf(row), row]));
    const shown = this.arrange(present);
    if (shown.length === 0) return empty(none);
    const point = ({ target }) => (this.pointed = { row: target.closest("tr"), at: performance.now() });
    return html`
      <table class=${onPick && "pickable"}>
        <thead><tr>${columns.map((column) => this.heading(column))}</tr></thead>
        <tbody ref=${this.body} onPointerMove=${point} onPointerDown=${point}>
          ${shown.map((row) => this.row(row, !present.has(keyOf(row))))}
        </tbody>
      </table>`;
  }
}

// A column of figures that sorts by them.
export const figureColumn = (heading, value, format) => ({ heading, kind: "number", sortBy: value, cell: (row) => format(value(row)) });
