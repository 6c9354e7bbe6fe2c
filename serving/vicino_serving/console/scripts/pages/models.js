// The model versions, what their builds measured, and the long tail.

import { get } from "../api.js";
import { area, bars } from "../charts.js";
import { empty, note, panel, table } from "../dom.js";
import { count, percent } from "../format.js";

const SIGNALS_SHOWN = 7;

export function versionTable(versions, live) {
  if (!versions.length) return empty("There is no model yet. Run vicino build.");
  const rows = versions.map(({ version, method, events, users, items, notes: { auto, predictor } }) => [
    version,
    version === live && "live",
    method,
    auto?.ndcg?.[servedRanker(auto)].toFixed(4),
    predictor?.name,
    predictor?.trials?.[predictor.name].rmse.toFixed(4),
    ...[events, users, items].map(count),
  ]);
  return table(["Version", "State", "Method", "NDCG@10", "Predictor", "RMSE", "Events", "Users", "Items"], rows);
}

const servedRanker = (auto) => (auto.learned ? "auto" : "fixed weights");

/** A panel for each thing that the live model's build measured. */
export function scores({ auto, predictor }) {
  const rows = (values, chosen, format) =>
    Object.entries(values).map(([label, value]) => ({ label, value, text: format(value), muted: label !== chosen }));
  const fourDigits = (value) => value.toFixed(4);
  const errors = Object.entries(predictor?.trials ?? {}).map(([name, trial]) => [name, trial.rmse]);
  return [
    auto?.ndcg && panel("Lists",
      note(`NDCG@10 on ${count(auto.questions)} held-out events. Longer is better.`),
      bars(rows(auto.ndcg, servedRanker(auto), fourDigits).sort((a, b) => b.value - a.value))),
    auto?.signals && panel("What the ranker goes by",
      note("The strongest signals' shares in its scores."),
      bars(rows(auto.signals, null, percent).slice(0, SIGNALS_SHOWN).map((row) => ({ ...row, muted: false })))),
    errors.length && panel("Predicted ratings",
      note("RMSE on held-out ratings. Shorter is better."),
      bars(rows(Object.fromEntries(errors), predictor.name, fourDigits))),
  ];
}

export async function longTail() {
  const { ranks, counts, head_items, head_share } = (await get("/v1/model")).long_tail;
  if (!head_items || !counts[0]) return empty("Too few items have been liked.");
  return [
    note(`The top fifth of the items have ${percent(head_share)} of the likes.`),
    area(ranks.map((rank, index) => [rank, counts[index]]), {
      width: ranks.at(-1), height: counts[0], strongUntil: head_items,
      label: "Likes per item, most liked first",
      top: `${count(counts[0])} likes`, left: "Most liked", right: `Item ${count(ranks.at(-1))}`,
    }),
  ];
}
