// Items in lists, and why they are there.

import { cover } from "./covers.js";
import { empty, h } from "./dom.js";
import { address, nameOf, percent } from "./format.js";

export const SOURCES = new Map([
  ["trending", "Trending now"],
  ["popular", "Popular with everyone"],
  ["catalogue", "New in the catalogue"],
  ["tags", "Has similar tags"],
]);

export function itemLink(item) {
  return h("a", { href: address("items", { id: item.item_id }), title: nameOf(item), dir: "auto" }, nameOf(item));
}

/** One line: the cover, the name, and whatever goes under the name. */
export function itemRow(item, ...below) {
  return h("li", { class: "row" }, cover(item.item_id), h("div", {}, itemLink(item), below));
}

export function itemRows(items, below, otherwise) {
  return items.length ? h("ol", { class: "rows" }, items.map((item) => itemRow(item, below(item)))) : empty(otherwise);
}

/** The profile's item that counted most, or else what produced the entry. */
export function reason(entry, hasProfile = true) {
  const [first] = entry.because ?? [];
  if (!first) {
    const text = SOURCES.get(entry.source) ?? (hasProfile ? "Fits the whole profile" : "A good place to start");
    return h("p", { class: "reason" }, text);
  }
  const title = entry.because.map((one) => `${nameOf(one)}: ${percent(one.share)}`).join("\n");
  return h("p", { class: "reason", title }, "Because of ", h("b", { dir: "auto" }, nameOf(first)));
}

export function warning(answer) {
  return answer.degraded && h("p", { class: "fault", role: "status" }, answer.degraded);
}
