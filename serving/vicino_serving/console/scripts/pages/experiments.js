// The results of experiments.

import { get } from "../api.js";
import { aroundZero, bars } from "../charts.js";
import { empty, h, note, panel, table } from "../dom.js";
import { change, count, moment, percent } from "../format.js";
import { Region } from "../region.js";

export function experiments() {
  const region = new Region();
  const load = () => region.show(() => get("/v1/experiments"), ({ experiments: results }) =>
    results.length
      ? [results.map(result), h("button", { onclick: load }, "Count again")]
      : empty("There is no experiment yet. Declare one under [experiment] in the home's vicino.toml."));
  load();
  return panel("Experiments", region.element);
}

function result({ name, declared, first, last, summary, crediting, split_is_off, variants }) {
  const period = first ? `${moment(first)} to ${moment(last)}. ` : "";
  const chart = (title, measure, draw, format) => {
    const rows = variants.filter((variant) => variant[measure]).map((variant) => ({
      ...variant[measure],
      label: variant.name,
      text: format(variant[measure].value),
      muted: !["better", "worse"].includes(variant.outcome),
    }));
    return rows.length && h("div", {}, h("h4", {}, title), draw(rows));
  };
  const range = (estimate, format) => (estimate ? `${format(estimate.low)} to ${format(estimate.high)}` : "");
  return h("article", { class: "experiment" },
    h("h3", {}, name, !declared && " (ended)"),
    h("p", { class: split_is_off && "fault" }, summary),
    note(period, crediting, " Lines are 95% intervals, by user."),
    h("div", { class: "columns" },
      chart("Conversion", "conversion", bars, percent),
      chart(`Lift over ${variants[0].name}`, "lift", aroundZero, change)),
    table(["Variant", "Settings", "Weight", "Users", "Converted", "Conversion", "Lift", "Outcome"], variants.map((one) => [
      one.name,
      Object.entries(one.settings).map((pair) => pair.join(" = ")).join(", ") || "the defaults",
      percent(one.share),
      count(one.users),
      count(one.converted),
      range(one.conversion, percent),
      range(one.lift, change),
      one.outcome,
    ])));
}
