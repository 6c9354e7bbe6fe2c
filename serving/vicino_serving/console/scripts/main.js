// Shows the page that the address names.

import { key } from "./api.js";
import { Region } from "./region.js";
import { healthPage } from "./pages/health.js";
import { itemsPage } from "./pages/items.js";
import { tryPage } from "./pages/try.js";
import { usersPage } from "./pages/users.js";

const PAGES = new Map([["try", tryPage], ["users", usersPage], ["items", itemsPage], ["health", healthPage]]);

const main = document.querySelector("main");
const forgetKey = document.querySelector("#forget-key");
const region = new Region();

function route() {
  const [wanted, query] = location.hash.slice(1).split(/\?(.*)/s);
  const name = PAGES.has(wanted) ? wanted : "try";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.dataset.page === name ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · Vicino`;
  }
  return region.show(() => PAGES.get(name)(new URLSearchParams(query)));
}

function offerToForget() {
  forgetKey.hidden = !key.get();
}

addEventListener("hashchange", () => {
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  route();
});
addEventListener("keychange", offerToForget);
forgetKey.addEventListener("click", () => {
  key.set(null);
  location.reload();
});

main.append(region.element);
offerToForget();
route();
