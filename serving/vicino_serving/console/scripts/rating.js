// Giving an opinion: stars on any scale, or like and dislike where the data has no ratings.

import { h, svg } from "./dom.js";
import { nameOf, round } from "./format.js";

const STAR = "M12 2.6l2.9 5.9 6.5.95-4.7 4.6 1.1 6.45L12 17.45 6.2 20.5l1.1-6.45-4.7-4.6 6.5-.95z";
const THUMBS = [
  { label: "Like", event: { type: "like" } },
  { label: "Dislike", event: { type: "dislike" } },
];

export function star() {
  return svg("svg", { class: "star", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: STAR }));
}

export function ratingText(rating, scale) {
  return scale?.labels[Math.round(rating) - 1] ?? round(rating, 2);
}

/** The ratings on offer: the scale's own where they fit in a row, and otherwise five across it. */
function ratingsOf({ low, high, steps }) {
  const first = Math.ceil(low);
  const whole = high - first + 1;
  const isInStars = whole >= 5 || steps.every(Number.isInteger);
  if (steps.length && Number.isInteger(high) && whole <= 7 && isInStars) {
    return Array.from({ length: whole }, (_, place) => first + place);
  }
  if (steps.length && steps.length <= 7) return steps;
  const spread = [0, 1, 2, 3, 4].map((place) => low + ((high - low) * place) / 4).with(4, high);
  const nearest = (value) => steps.reduce((a, b) => (Math.abs(b - value) <= Math.abs(a - value) ? b : a));
  return [...new Set(steps.length ? spread.map(nearest) : spread)];
}

function choicesOf(scale) {
  if (!scale || scale.low === scale.high) return THUMBS;
  const outOf = scale.labels.length ? "" : ` of ${scale.high}`;
  return ratingsOf(scale).map((rating) => ({ label: ratingText(rating, scale) + outOf, event: { rating } }));
}

/** One stop for Tab, within which the arrow keys move. `onChoose` gets the event's rating or type. */
export function rater(item, scale, given, onChoose) {
  const choices = choicesOf(scale);
  const hasStars = choices !== THUMBS;
  const chosen = choices.findIndex(({ event }) => given && event.rating === given.rating && event.type === given.type);
  const buttons = choices.map(({ label, event }, place) =>
    h("button", {
      class: (hasStars ? place <= chosen : place === chosen) && "on",
      title: label,
      tabindex: place === Math.max(chosen, 0) ? "0" : "-1",
      "aria-label": label,
      "aria-pressed": String(place === chosen),
      onclick: () => onChoose(event),
    }, hasStars ? star() : label));
  const onkeydown = (press) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[press.key];
    if (step) buttons[buttons.indexOf(press.target) + step]?.focus();
  };
  const kind = hasStars ? "stars" : "thumbs";
  return h("div", { class: `rater ${kind}`, role: "toolbar", "aria-label": `Rate ${nameOf(item)}`, onkeydown }, buttons);
}
