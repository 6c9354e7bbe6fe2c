// A part of a page that loads by itself, and shows its own error or asks for a key.

import { key } from "./api.js";
import { fill, form, h, note } from "./dom.js";

export class Region {
  #latest = 0;

  constructor(attributes = {}) {
    this.element = h("div", attributes);
  }

  /**
   * Shows `render(await load())`, unless a later call has overtaken this one.
   * Resolves to whether it was shown.
   */
  async show(load, render = (content) => content) {
    const turn = ++this.#latest;
    this.element.setAttribute("aria-busy", "true");
    try {
      const loaded = await load();
      if (turn === this.#latest) fill(this.element, render(loaded));
      return turn === this.#latest;
    } catch (error) {
      const retry = () => this.show(load, render);
      if (turn === this.#latest) fill(this.element, error.needsKey ? keyForm(error, retry) : fault(error, retry));
      return false;
    } finally {
      if (turn === this.#latest) this.element.removeAttribute("aria-busy");
    }
  }
}

/** An element that fills itself with what `load` gives. */
export function loading(load) {
  const region = new Region();
  region.show(load);
  return region.element;
}

function fault(error, retry) {
  return h("div", { class: "fault", role: "alert" },
    h("p", {}, error.message),
    h("button", { onclick: retry }, "Try again"));
}

function keyForm(error, retry) {
  const needed = error.message.match(/needs a (write|profile) key/)?.[1];
  const cause = needed
    ? `This needs a ${needed} key, and yours is not one.`
    : key.get() ? "That key was not accepted." : "This Vicino needs an API key.";
  const use = (values) => {
    key.set(values.key.trim());
    retry();
  };
  const field = h("input", { name: "key", type: "password", required: true, autocomplete: "off", "aria-label": "API key" });
  queueMicrotask(() => field.focus());
  return form({ class: "panel key" }, use,
    h("h2", { role: "alert" }, cause),
    h("div", { class: "line" }, field, h("button", { class: "primary" }, "Use key")),
    note("It is one of the server's read_keys, profile_keys or write_keys, and is kept until this tab closes."));
}
