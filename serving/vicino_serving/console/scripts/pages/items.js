// One item: what the catalogue says of it, its neighbours, and hiding or showing it.

import { call, describe, get } from "../api.js";
import { cover } from "../covers.js";
import { empty, h, note, panel, table } from "../dom.js";
import { nameOf } from "../format.js";
import { lookupHead } from "../lookup.js";
import { Region, loading } from "../region.js";
import { SOURCES, itemRows, reason, warning } from "../rows.js";

export function itemsPage(query) {
  const [id, q] = [query.get("id"), query.get("q")];
  const content = loading(() => (id ? item(id) : q ? matches(q) : popular()));
  return [lookupHead("Items", "items", "q", "Title or item id", q), content];
}

async function popular() {
  const { items } = await get("/v1/popular", { n: 18 });
  const facts = (entry) => note(`Id ${entry.item_id}`);
  return h("div", { class: "spread" }, panel("Most popular", itemRows(items, facts, "There are no items yet.")));
}

async function matches(q) {
  const [byId, { items }] = await Promise.all([describe([q]), get("/v1/items", { q, n: 30 })]);
  const found = [...byId.values(), ...items.filter((one) => !byId.has(one.item_id))];
  const facts = (one) => note(`Id ${one.item_id}`, !one.available && " · hidden");
  const otherwise = `Nothing matches “${q}”. A hidden item is found by its id.`;
  return h("div", { class: "spread" }, panel("Matches", itemRows(found, facts, otherwise)));
}

async function item(item_id) {
  const found = (await describe([item_id])).get(item_id);
  if (!found) return empty(`Neither the model nor the catalogue has an item “${item_id}”.`);
  const fields = Object.entries(found.fields).map(([name, value]) => [name, JSON.stringify(value)]);
  return h("div", { class: "item" },
    h("section", { class: "panel", "aria-label": "The item" },
      cover(item_id),
      h("h2", { dir: "auto" }, nameOf(found)),
      note(`Id ${item_id}`),
      h("ul", { class: "chips" }, found.tags.map((tag) => h("li", {}, h("span", {}, tag)))),
      fields.length && table(["Field", "Value"], fields),
      availability(item_id, found.available)),
    h("div", { class: "spread" }, panel("Similar items", loading(() => neighbours(item_id)))));
}

function availability(item_id, available) {
  const [state, button, faults] = [h("span", { role: "status" }), h("button"), new Region()];
  const draw = () => {
    state.textContent = available ? "Shown in lists." : "Hidden from every list.";
    button.textContent = available ? "Hide" : "Show";
  };
  button.addEventListener("click", () => {
    const wanted = !available;
    faults.show(async () => {
      await call("PATCH", "/v1/items", { wait: true }, { item_id, available: wanted });
      available = wanted;
      draw();
    });
  });
  draw();
  return [h("div", { class: "caption" }, state, button), faults.element];
}

async function neighbours(item_id) {
  const answer = await get("/v1/similar-items", { item_id, n: 12 });
  const below = (entry) => (SOURCES.has(entry.source) ? reason(entry) : note(`Similarity ${entry.score.toFixed(3)}`));
  return [warning(answer), itemRows(answer.items, below, "It has no neighbours yet.")];
}
