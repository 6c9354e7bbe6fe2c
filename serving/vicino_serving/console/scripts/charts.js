// Charts. Their labels are ordinary text, so they wrap on a phone and a screen reader finds them.

import { h, svg } from "./dom.js";

/** Rows of `{ label, value, text }`, which may have an interval `low` to `high`, and be `muted`. */
export function bars(rows) {
  const top = Math.max(...rows.map((row) => row.high ?? row.value)) || 1;
  const at = (value) => `${(100 * Math.max(value, 0)) / top}%`;
  return chartRows(rows, (row) => [
    svg("rect", { class: row.muted ? "muted" : "strong", y: 3, height: 14, rx: 3, width: at(row.value) }),
    row.high !== undefined && svg("line", { class: "interval", x1: at(row.low), x2: at(row.high), y1: 10, y2: 10 }),
  ]);
}

/** Estimates with their intervals, on both sides of zero. */
export function aroundZero(rows) {
  const reach = 1.05 * Math.max(...rows.flatMap((row) => [-row.low, row.high]));
  const at = (value) => `${50 + (50 * value) / reach}%`;
  return chartRows(rows, (row) => [
    svg("line", { class: "axis", x1: "50%", x2: "50%", y1: -4, y2: 24 }),
    svg("line", { class: "interval", x1: at(row.low), x2: at(row.high), y1: 10, y2: 10 }),
    svg("circle", { class: row.muted ? "muted" : "strong", cx: at(row.value), cy: 10, r: 6 }),
  ]);
}

function chartRows(rows, draw) {
  return h("div", { class: "bars" }, rows.map((row) => [
    h("span", {}, row.label),
    svg("svg", { height: 20, "aria-hidden": "true" }, draw(row)),
    h("b", {}, row.text),
  ]));
}

/** The area under points `[x, y]`, from 0 to `width` and `height`. Past `strongUntil` it is muted. */
export function area(points, { width, height, label, top, left, right, strongUntil = Infinity }) {
  const place = ([x, y]) => [(1000 * x) / width, 100 - (100 * y) / height];
  const under = (some, kind) => {
    const line = some.map(place);
    return line.length > 1 && [
      svg("path", { class: `${kind} wash`, d: `M${line[0][0]} 100L${line.join("L")}V100Z` }),
      svg("path", { class: `${kind} edge`, d: `M${line.join("L")}` }),
    ];
  };
  return h("figure", { class: "area" },
    h("span", {}, top),
    svg("svg", { viewBox: "0 0 1000 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
      under(points.filter(([x]) => x <= strongUntil), "strong"),
      under(points.filter(([x]) => x >= strongUntil), "muted")),
    h("figcaption", {}, h("span", {}, left), h("span", {}, right)));
}
