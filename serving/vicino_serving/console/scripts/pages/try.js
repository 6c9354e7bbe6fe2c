// "Try it": rate a few items, and watch the list change. Only "Save" writes anything.

import { call, get } from "../api.js";
import { card, prepareGlide } from "../cards.js";
import { empty, fill, form, h, note } from "../dom.js";
import { address, count, nameOf } from "../format.js";
import { rater, ratingText, star } from "../rating.js";
import { Region } from "../region.js";
import { itemRows, warning } from "../rows.js";
import { Trial } from "../trial.js";

const LIST_LENGTH = 12;
const OFFER_LENGTH = 7;

export async function tryPage() {
  return new TryPage(await get("/v1/model")).element;
}

class TryPage {
  trial = new Trial();
  asked = { diversity: 0, novelty: 0, tag: [] };
  shownIds = null;
  skipped = [];
  offered = [];

  offer = new Region({ class: "offer" });
  list = new Region({ class: "list" });
  rated = h("div", { class: "rated" });
  timing = h("p", { class: "note", role: "status" });
  search = h("input", {
    type: "search", maxlength: 200, "aria-label": "Search titles", oninput: () => this.loadOffer(),
  });

  constructor(model) {
    this.model = model;
    this.search.placeholder = `Search ${count(model.items)} items`;
    this.element = h("div", { class: "try" },
      h("div", { class: "intro" },
        h("h1", {}, model.scale ? "Rate a few. " : "Like a few. ", h("em", {}, "Watch the list follow.")),
        note(`Learned from ${count(model.events)} events by ${count(model.users)} users. What you try here is not stored.`)),
      h("section", { class: "panel choose", "aria-label": "Items to rate" }, this.search, this.offer.element, this.rated),
      h("section", { class: "result", "aria-label": "Your list" },
        h("div", { class: "controls" },
          h("div", { class: "heading" }, h("h2", {}, "For you"), this.timing),
          this.slider("diversity", "Diversity", "Higher makes the items less like each other"),
          this.slider("novelty", "Novelty", "Higher favours less known items"),
          model.tags.length > 1 && this.tagMenu()),
        this.list.element));
    this.drawRated();
    this.loadOffer();
    this.loadList();
  }

  slider(name, label, title) {
    const shown = h("span", { "aria-hidden": "true" }, "0");
    const oninput = ({ target }) => {
      shown.textContent = this.asked[name] = target.valueAsNumber;
      target.style.setProperty("--share", target.value);
      this.loadList();
    };
    return h("label", { class: "slider", title }, label, shown,
      h("input", { type: "range", min: "0", max: "1", step: "0.05", value: "0", "aria-label": label, oninput }));
  }

  tagMenu() {
    const onchange = ({ target }) => {
      this.asked.tag = target.value ? [target.value] : [];
      this.loadList();
    };
    return h("select", { "aria-label": "Tag", onchange },
      h("option", { value: "" }, "All tags"),
      this.model.tags.toSorted().map((tag) => h("option", { value: tag }, tag)));
  }

  raterOf(item) {
    const given = this.trial.opinions.get(item.item_id)?.event;
    return rater(item, this.model.scale, given, (event) => this.change(() => this.trial.set(item, event)));
  }

  change(changeTrial) {
    changeTrial();
    keepingFocus(this.rated, () => this.drawRated(), this.search);
    keepingFocus(this.offer.element, () => fill(this.offer.element, this.drawOffer(this.offered)));
    keepingFocus(this.list.element, () => this.loadList());
  }

  loadOffer() {
    const q = this.search.value.trim();
    const exclude = [...this.skipped, ...this.trial.opinions.keys()].slice(-100);
    const load = () => q
      ? get("/v1/items", { q, n: OFFER_LENGTH })
      : get("/v1/popular", { n: OFFER_LENGTH, diversity: 0.5, exclude });
    return this.offer.show(load, ({ items }) => this.drawOffer(items));
  }

  drawOffer(items) {
    this.offered = items;
    const q = this.search.value.trim();
    const showOthers = () => {
      this.skipped = items.length < OFFER_LENGTH ? [] : [...this.skipped, ...items.map((item) => item.item_id)];
      keepingFocus(this.offer.element, () => this.loadOffer());
    };
    return [
      h("div", { class: "caption" }, h("h2", {}, q ? "Matches" : "Seen any of these?"),
        !q && h("button", { class: "plain", onclick: showOthers }, "Show others")),
      itemRows(items, (item) => this.raterOf(item), q ? `Nothing matches “${q}”.` : "There are no more items."),
    ];
  }

  async loadList() {
    const { scale, predictor } = this.model;
    const history = this.trial.history();
    const body = { ...this.asked, history, n: LIST_LENGTH, explain: true, predict: Boolean(scale && predictor) };
    const started = performance.now();
    let glide;
    const render = (answer) => {
      const before = this.shownIds;
      const took = Math.ceil(performance.now() - started);
      this.timing.textContent = history.length ? `Updated in ${took} ms` : "Where every newcomer starts";
      this.shownIds = answer.items.map((entry) => entry.item_id);
      glide = prepareGlide(this.list.element);
      const cards = answer.items.map((entry, place) =>
        card(entry, place, before && before.indexOf(entry.item_id), {
          scale, hasProfile: history.length > 0, rater: this.raterOf(entry),
        }));
      return [warning(answer), cards.length ? h("ol", { class: "cards" }, cards) : empty("No item is left to recommend.")];
    };
    if (await this.list.show(() => call("POST", "/v1/recommendations", {}, body), render)) glide();
  }

  drawRated() {
    const chips = [...this.trial.opinions.values()].map(({ item, event }) =>
      h("li", {},
        h("span", { dir: "auto" }, nameOf(item)),
        h("b", {}, event.type ? `${event.type}d` : [star(), ratingText(event.rating, this.model.scale)]),
        h("button", {
          class: "plain", "aria-label": `Take back ${nameOf(item)}`, onclick: () => this.change(() => this.trial.set(item)),
        }, "×")));
    fill(this.rated, chips.length && [
      h("div", { class: "caption" }, h("h2", {}, "Your taste"),
        h("button", { class: "plain", onclick: () => this.change(() => this.trial.clear()) }, "Start over")),
      h("ul", { class: "chips" }, chips),
      this.saveForm(),
    ]);
  }

  saveForm() {
    const outcome = new Region({ role: "status" });
    const save = ({ user_id }) => outcome.show(async () => {
      await call("POST", "/v1/events", { wait: true }, this.trial.history().map((event) => ({ ...event, user_id })));
      return note("Saved. ", h("a", { href: address("users", { id: user_id }) }, "See this user"));
    });
    return h("details", {}, h("summary", {}, "Save as a user's real events"),
      form({ class: "line" }, save,
        h("input", { name: "user_id", required: true, placeholder: "User id", "aria-label": "User id" }),
        h("button", {}, "Save")),
      outcome.element);
  }
}

/** Redrawing replaces the focused button, so the focus goes to the one that takes its place. */
async function keepingFocus(container, redraw, otherwise = null) {
  const buttons = () => [...container.querySelectorAll("button")];
  const place = buttons().indexOf(document.activeElement);
  await redraw();
  const isLost = place >= 0 && document.activeElement === document.body;
  if (isLost) (buttons()[place] ?? buttons().at(-1) ?? otherwise)?.focus({ preventScroll: true });
}
