// Items have no pictures, so each gets an abstract one from its id, the same every time.

import { h, svg } from "./dom.js";

// A ground, and two colours that stand well on it.
const PALETTES = [
  ["#1d3557", "#e76f51", "#f6d8ae"], ["#14453d", "#e9c46a", "#7fc8a9"], ["#5b1f3b", "#f28f6b", "#fbd9b5"],
  ["#26215c", "#8f7fe8", "#ffc4a3"], ["#8f3413", "#f4a93c", "#fdebd0"], ["#0f4c5c", "#5fc4c0", "#fbe3b0"],
  ["#2b2d42", "#ef5b5b", "#d9dcef"], ["#3d4a1e", "#c5d86d", "#f7a55c"], ["#6b1d1d", "#e8734a", "#f5cf87"],
  ["#123a7a", "#5aa9e6", "#ffe08a"], ["#47265e", "#e070a8", "#fcd7c0"], ["#3b2a20", "#d69a52", "#9cc5b0"],
];

const circle = (cx, cy, r, paint) => svg("circle", { cx, cy, r, ...paint });
const shape = (d, paint) => svg("path", { d, ...paint });
const several = (length, make) => Array.from({ length }, (_, index) => make(index));

// Each draws in a square of side 100, around a point x, and keeps the bottom calm for the title.
const MOTIFS = [
  (x, one, two) => [circle(x, 30, 17, { fill: two }), shape("M0 48Q28 26 56 44T100 36V60H0Z", { fill: one })],
  (x, one, two) => [circle(x - 10, 28, 21, { fill: one }), circle(x + 12, 32, 16, { fill: two, opacity: 0.85 })],
  (x, one, two) => several(5, (n) => circle(x, 26, 6 + 10 * n, { fill: "none", stroke: n % 2 ? one : two, "stroke-width": 4.5 - 0.8 * n })),
  (x, one, two) => [circle(108 - x, 16, 7, { fill: two }), shape(`M${x - 52} 64L${x} 12L${x + 52} 64Z`, { fill: one })],
  (x, one, two) => several(6, (n) => shape(`M${15 + 14 * n} 0V${14 + ((x * (n + 2)) % 36)}`, { stroke: n % 3 ? one : two, "stroke-width": 8, "stroke-linecap": "round" })),
  (x, one, two) => several(4, (n) => shape(`M-4 ${12 + 11 * n}q${x / 3} -14 36 0t36 0t36 0`, { fill: "none", stroke: n === 1 ? two : one, "stroke-width": 5 })),
  (x, one, two) => several(3, (n) => shape(`M${x - 30 + 10 * n} 62V40a1 1 0 0 1 ${60 - 20 * n} 0V62Z`, { fill: n % 2 ? two : one })),
  (x, one, two) => several(15, (n) => circle(14 + 18 * (n % 5), 13 + 16 * Math.floor(n / 5), n === x % 15 ? 7.5 : 2 + (n % 5), { fill: n === x % 15 ? two : one })),
];

/** FNV-1a, stirred at the end, since ids often differ only in their last character. */
function hash(text) {
  let state = 0x811c9dc5;
  for (const character of text) state = Math.imul(state ^ character.codePointAt(0), 0x01000193);
  state = Math.imul(state ^ (state >>> 15), 0x2c1b3c6d);
  return (state ^ (state >>> 13)) >>> 0;
}

export function cover(itemId, ...children) {
  const seed = hash(itemId);
  const [ground, one, two] = PALETTES[seed % PALETTES.length];
  const motif = MOTIFS[(seed >>> 8) % MOTIFS.length](32 + ((seed >>> 16) % 37), one, two);
  const art = svg("svg", { viewBox: "0 0 100 60", preserveAspectRatio: "xMidYMid slice", "aria-hidden": "true" }, motif);
  return h("div", { class: "cover", "--ground": ground }, art, children);
}
