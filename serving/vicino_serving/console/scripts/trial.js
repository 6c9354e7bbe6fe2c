// What a visitor has rated in "Try it". It stays in this tab, and goes along with each request.

const STORED = "vicino.trial";

export class Trial {
  /** By item id, oldest first: `{ item, event }`. */
  opinions = new Map();

  constructor() {
    for (const opinion of JSON.parse(sessionStorage.getItem(STORED) ?? "[]")) {
      this.opinions.set(opinion.item.item_id, opinion);
    }
  }

  /** Without an event, takes the opinion back. */
  set({ item_id, title }, event) {
    if (event) this.opinions.set(item_id, { item: { item_id, title }, event });
    else this.opinions.delete(item_id);
    this.#store();
  }

  clear() {
    this.opinions.clear();
    this.#store();
  }

  history() {
    return [...this.opinions].map(([item_id, { event }]) => ({ item_id, ...event }));
  }

  #store() {
    sessionStorage.setItem(STORED, JSON.stringify([...this.opinions.values()]));
  }
}
