// One user: their history, their list and their neighbours.

import { describe, get } from "../api.js";
import { bars } from "../charts.js";
import { empty, h, note, panel } from "../dom.js";
import { address, count, moment } from "../format.js";
import { lookupHead } from "../lookup.js";
import { ratingText, star } from "../rating.js";
import { Region, loading } from "../region.js";
import { itemRows, reason, warning } from "../rows.js";

const EVENTS_PER_PAGE = 10;

const userLink = (id) => h("a", { href: address("users", { id }) }, id);

export function usersPage(query) {
  const id = query.get("id");
  return [lookupHead("Users", "users", "id", "User id", id), loading(() => (id ? user(id) : examples()))];
}

async function examples() {
  const { example_users: ids } = await get("/v1/status");
  return empty("Give a user's id to see their history, their list and the users most like them.",
    ids.length && h("span", { class: "examples" }, "For example:", ids.map(userLink)));
}

async function user(user_id) {
  const [{ events }, { scale }] = await Promise.all([get("/v1/events", { user_id }), get("/v1/model")]);
  return h("div", { class: "columns" },
    panel("History", history(events, scale)),
    panel("Recommended", loading(() => list(user_id, events.length > 0))),
    panel("Similar users", loading(() => neighbours(user_id))));
}

function history(events, scale) {
  if (!events.length) return empty("This user has no events, so their list is a newcomer's.");
  const region = new Region();
  const what = (event) => note(
    event.rating === null ? event.type : h("b", {}, star(), ratingText(event.rating, scale)),
    ` · ${event.timestamp ? moment(event.timestamp) : "undated"}`);
  const showFirst = (length) => region.show(async () => {
    const some = events.slice(0, length);
    const items = await describe(some.map((event) => event.item_id));
    return [
      itemRows(some.map((event) => ({ ...event, title: items.get(event.item_id)?.title })), what),
      length < events.length && h("button", { onclick: () => showFirst(4 * length) }, "Show more"),
    ];
  });
  showFirst(EVENTS_PER_PAGE);
  return [note(`Newest first, of ${count(events.length)}.`), region.element];
}

async function list(user_id, hasProfile) {
  const answer = await get("/v1/recommendations", { user_id, explain: true, track: false });
  return [
    warning(answer),
    note(answer.variant ? `Their variant in ${answer.experiment} is “${answer.variant}”.` : "As the API gives it now."),
    itemRows(answer.items, (entry) => reason(entry, hasProfile), "No item is left to recommend."),
  ];
}

async function neighbours(user_id) {
  const { users } = await get("/v1/similar-users", { user_id });
  if (!users.length) return empty("Nobody has enough in common with this user.");
  const rows = users.map((one) => ({ label: userLink(one.user_id), value: one.score, text: one.score.toFixed(3) }));
  return [note("By similarity."), bars(rows)];
}
