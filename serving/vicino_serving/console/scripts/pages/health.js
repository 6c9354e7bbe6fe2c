// Health: the three tiers, traffic and lag as they happen, the models, and experiments.

import { get } from "../api.js";
import { area, bars } from "../charts.js";
import { empty, fill, h, note, panel } from "../dom.js";
import { bytes, count, duration, percent, round } from "../format.js";
import { loading } from "../region.js";
import { experiments } from "./experiments.js";
import { longTail, scores, versionTable } from "./models.js";

const POLL_MILLISECONDS = 2000;
const SPAN_SECONDS = 120;

export async function healthPage() {
  const first = await get("/v1/status");
  const [now, models] = [h("div", { class: "stack" }), h("div", { class: "stack" })];
  const samples = [];
  let drawnModels;

  const draw = (status) => {
    samples.push({ at: performance.now() / 1000, ...status });
    while (samples[0].at < samples.at(-1).at - SPAN_SECONDS) samples.shift();
    fill(now, verdict(status.health), tiers(status), overTime(samples), totals(status.traffic));
    const { versions, health } = status;
    const stored = [health.model, ...versions.map((one) => one.version)].join();
    if (stored === drawnModels) return;
    drawnModels = stored;
    fill(models,
      panel("Model versions", versionTable(versions, health.model)),
      health.model && h("div", { class: "columns pairs" },
        scores(versions.find((one) => one.version === health.model)?.notes ?? {}),
        panel("The long tail", loading(longTail))));
  };
  const poll = async () => {
    if (!now.isConnected) return;
    try {
      if (!document.hidden) draw(await get("/v1/status"));
    } catch (error) {
      fill(now, h("p", { class: "fault", role: "alert" }, error.message));
    }
    setTimeout(poll, POLL_MILLISECONDS);
  };
  draw(first);
  setTimeout(poll, POLL_MILLISECONDS);
  return [h("div", { class: "intro" }, h("h1", {}, "Health")), h("div", { class: "stack" }, now, models, experiments())];
}

function verdict({ problems, notes }) {
  const said = problems.map((problem) => h("p", { class: "fault" }, problem));
  return [said.length ? said : h("p", { class: "fine" }, "All is well."), notes.map((one) => note(one))];
}

function tiers({ health, traffic, versions }) {
  const known = (value, format) => (value === null ? "unknown" : format(value));
  const tier = (name, job, isUp, facts) => panel(name,
    h("span", { class: isUp ? "state up" : "state down" }, isUp ? "Up" : "Down"),
    note(job),
    h("dl", {}, Object.entries(facts).map(([term, value]) => [h("dt", {}, term), h("dd", {}, value)])));
  return h("div", { class: "columns" },
    tier("Offline", "Builds models from the log.", health.model !== null, {
      "Model age": known(health.model_age_seconds, duration),
      "Versions kept": count(versions.length),
      "Free disk": bytes(health.disk_free_bytes),
    }),
    tier("Nearline", "Keeps each profile fresh in Redis.", health.redis_up && health.worker_up, {
      "Lag to profiles": known(health.nearline_lag_seconds, duration),
      "Lag to the log": known(health.archive_lag_seconds, duration),
      "Backlog": known(health.backlog_entries, count),
      "Dead letters": known(health.dead_letters, count),
      "Redis memory": known(health.redis_memory_bytes, bytes),
    }),
    tier("Online", "Answers requests.", health.api_up, {
      "Requests": count(requestsIn(traffic)),
      "Server errors": count(traffic.errors),
      "Lists that fell back": traffic.lists ? percent(traffic.fallbacks / traffic.lists) : "none yet",
    }));
}

const requestsIn = (traffic) => Object.values(traffic.requests).reduce((sum, some) => sum + some, 0);

function overTime(samples) {
  const [later, end] = [samples.slice(1), samples.at(-1).at];
  const span = Math.max(end - (later[0]?.at ?? end), 10);
  const chart = (title, values, least, format) => {
    const height = Math.max(least, ...values);
    const points = values.map((value, index) => [later[index].at - end + span, value]);
    return panel(title, area(points, {
      width: span, height, label: title, top: format(height), left: `${round(span, 0)} s ago`,
      right: values.length ? `now ${format(values.at(-1))}` : "measuring…",
    }));
  };
  const rates = later.map(({ at, traffic }, index) =>
    Math.max(requestsIn(traffic) - requestsIn(samples[index].traffic), 0) / (at - samples[index].at));
  return h("div", { class: "columns" },
    chart("Requests per second", rates, 1, (rate) => round(rate)),
    chart("Lag to profiles", later.map(({ health }) => health.nearline_lag_seconds ?? 0), 0.1, duration));
}

function totals({ requests, durations, bounds_seconds: bounds }) {
  const total = requestsIn({ requests });
  const routes = Object.entries(requests).map(([label, value]) => ({ label, value, text: count(value) }));
  const edges = ["0", ...bounds.map(duration), "any time"];
  const times = durations.map((value, bucket) => ({
    label: `${edges[bucket]} to ${edges[bucket + 1]}`, value, text: percent(value / total),
  }));
  const orEmpty = (rows) => (total ? bars(rows.filter((row) => row.value)) : empty("No request has come yet."));
  return h("div", { class: "columns" }, panel("Requests by route", orEmpty(routes)), panel("Time to answer", orEmpty(times)));
}
