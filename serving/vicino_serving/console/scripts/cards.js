// The list in "Try it": a card per item, which glides to its new place when the list changes.

import { cover } from "./covers.js";
import { h } from "./dom.js";
import { ratingText, star } from "./rating.js";
import { itemLink, reason } from "./rows.js";

const GLIDE = { duration: 420, easing: "cubic-bezier(.2, .8, .2, 1)" };

/** `before` is the item's place in the last list: -1 if it had none, and null if there was no list. */
export function card(entry, place, before, { scale, hasProfile, rater }) {
  const rise = before === null || (before >= 0 && before <= place) ? null : before < 0 ? "New" : `↑ ${before - place}`;
  const predicted = entry.rating !== undefined
    && h("span", { class: "predicted", title: "Your predicted rating" },
      star(), scale.labels.length ? ratingText(entry.rating, scale) : entry.rating.toFixed(1));
  return h("li", { class: "card", "data-item": entry.item_id },
    cover(entry.item_id,
      h("div", { class: "badges" }, rise && h("span", { class: "rise" }, rise), predicted),
      h("h3", {}, itemLink(entry))),
    reason(entry, hasProfile),
    rater);
}

/** Call before the cards in `container` change, and call the result after. */
export function prepareGlide(container) {
  const cards = () => [...container.querySelectorAll(".card")];
  const before = new Map(cards().map((one) => [one.dataset.item, [one.offsetLeft, one.offsetTop]]));
  return () => {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
    for (const one of cards()) {
      const [left, top] = before.get(one.dataset.item) ?? [];
      const start = left === undefined
        ? { opacity: 0, scale: 0.92 }
        : { translate: `${left - one.offsetLeft}px ${top - one.offsetTop}px` };
      one.animate([start, { opacity: 1, scale: 1, translate: "0 0" }], GLIDE);
    }
  };
}
