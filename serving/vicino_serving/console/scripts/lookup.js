// The head of a page that looks something up.

import { form, h } from "./dom.js";
import { address } from "./format.js";

export function lookupHead(title, page, name, label, value) {
  const go = (values) => {
    const before = location.hash;
    location.hash = address(page, values);
    // Asking again for the same thing should fetch it again.
    if (location.hash === before) dispatchEvent(new Event("hashchange"));
  };
  return h("div", { class: "intro" },
    h("h1", {}, title),
    form({ class: "line lookup", role: "search" }, go,
      h("input", { name, value, required: true, placeholder: label, "aria-label": label }),
      h("button", { class: "primary" }, "Look up")));
}
