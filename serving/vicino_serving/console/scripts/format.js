// Figures and names as people read them.

export const count = (value) => value.toLocaleString("en");
export const round = (value, digits = 1) => String(Number(value.toFixed(digits)));
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const change = (share) => (share < 0 ? "−" : "+") + percent(Math.abs(share));
export const nameOf = (item) => item.title || item.item_id;

export function duration(seconds) {
  for (const [unit, size] of [["days", 86400], ["h", 3600], ["min", 60], ["s", 1]]) {
    if (seconds >= 2 * size) return `${round(seconds / size, 0)} ${unit}`;
  }
  return `${round(1000 * seconds, 2)} ms`;
}

export function bytes(size) {
  return size >= 2 ** 30 ? `${round(size / 2 ** 30)} GiB` : `${round(size / 2 ** 20, 0)} MiB`;
}

export function moment(seconds) {
  return new Date(1000 * seconds).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
}

/** The address of a user's or an item's page. */
export function address(page, values) {
  return `#${page}?${new URLSearchParams(values)}`;
}
