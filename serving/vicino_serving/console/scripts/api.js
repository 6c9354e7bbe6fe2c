// Calls the API. The key lasts as long as the browser's tab, and travels only in a header.

const STORED = "vicino.key";

export const key = {
  get: () => sessionStorage.getItem(STORED),
  set(value) {
    if (value) sessionStorage.setItem(STORED, value);
    else sessionStorage.removeItem(STORED);
    dispatchEvent(new Event("keychange"));
  },
};

export class Refusal extends Error {
  constructor(message, field = null) {
    super(message);
    this.needsKey = field === "Authorization";
  }
}

/** The header for the key, if there is one. A header is bytes, and the server compares the key's UTF-8. */
export function authorization() {
  return key.get() ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key.get()))}` } : {};
}

/** `query` maps names to values or lists of values. `body` is JSON text. */
async function send(method, path, query = {}, body = undefined) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().map((one) => [name, one]));
  const headers = { ...authorization(), ...(body && { "Content-Type": "application/json" }) };
  const search = pairs.length ? `?${new URLSearchParams(pairs)}` : "";
  try {
    return await fetch(`.${path}${search}`, { method, headers, body, cache: "no-store" });
  } catch {
    throw new Refusal("Vicino does not answer. Is it still running?");
  }
}

export async function call(method, path, query, body) {
  const response = await send(method, path, query, JSON.stringify(body));
  if (response.ok) return response.json();
  const fault = await response.json().catch(() => ({}));
  throw new Refusal(fault.error ?? `The server answered ${response.status}.`, fault.field);
}

export const get = (path, query) => call("GET", path, query);

/** The catalogue's items by id, asked for in parts so that no address grows too long. */
export async function describe(itemIds) {
  const distinct = [...new Set(itemIds)];
  const parts = [];
  while (distinct.length) parts.push(get("/v1/items", { item_id: distinct.splice(0, 25) }));
  return new Map((await Promise.all(parts)).flatMap((part) => part.items).map((item) => [item.item_id, item]));
}
