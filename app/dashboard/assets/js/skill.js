// The skill page: live scores of the served model beside the baselines, and why it is served.

import { domainPath, get, newestOnly } from "./api.js";
import { chart, keyEntry, line, roundAxis } from "./chart.js";
import { byId, fill, html, options, table } from "./dom.js";
import { MINUTE_MS, dayAndClock, duration, iso } from "./format.js";
import { domainNow } from "./live.js";
import { on, set, state } from "./state.js";

const PERIODS = [1, 7, 30, 365].map((days) => [days, days > 1 ? `Last ${days} days` : "Last day"]);
const TRUTHS = [
  ["grid", "Against the observed grid"],
  ["gauges", "Against the gauges"],
];
// Okabe and Ito's colours, each with dashes of its own.
const PENS = [
  ["#0072b2", "none"],
  ["#d55e00", "7 3"],
  ["#555555", "2 3"],
  ["#009e73", "10 3 2 3"],
  ["#cc79a7", "4 4"],
  ["#e69f00", "12 5"],
];
const CURVES = {
  ets: "Equitable threat score (higher is better)",
  frequency_bias: "Frequency bias (1 is best)",
  rmse: "RMSE in mm/h (lower is better)",
};
const COLUMNS = {
  ets: "ETS",
  pod: "POD",
  far: "FAR",
  frequency_bias: "Bias",
  brier_skill: "Brier skill",
  rmse: "RMSE, mm",
};

const score = (value) => value?.toFixed(2) ?? "–";
const distinct = (rows, key) => [...new Set(rows.map((row) => row[key]))];

function pen(index) {
  const [stroke, dashes] = PENS[index % PENS.length];
  return { stroke, "stroke-dasharray": dashes };
}

async function loadScores() {
  if (state.page !== "skill" || !state.about) return null;
  const start = iso((domainNow() ?? Date.now()) - state.days * 1440 * MINUTE_MS);
  const [{ rows }, { watches }] = await Promise.all([
    get(`${domainPath()}/scores`, { start, truth: state.truth }),
    get(`${domainPath()}/alert-scores`, { start }),
  ]);
  return { rows, watches };
}

function choice(key, label, choices, chosen = state[key]) {
  const onchange = ({ target }) => set({ [key]: choices[target.selectedIndex][0] });
  return html("select", { "aria-label": label, onchange }, options(choices, chosen));
}

function curves(rows, models, [key, title]) {
  const horizon = state.about.horizon_min;
  const ticks = [0, 1, 2, 3, 4].map((quarters) => (quarters * horizon) / 4);
  const marks = (x, y) =>
    models.map((model, index) => {
      const own = rows.filter((row) => row.model === model).sort((a, b) => a.lead_min - b.lead_min);
      return line(
        own.map((row) => [x(row.lead_min), row[key] === null ? null : y(row[key])]),
        pen(index),
      );
    });
  const x = { range: [0, horizon], ticks, label: (minutes) => (minutes ? `+${minutes}` : "min") };
  return chart({ title, height: 210, x, y: roundAxis(rows.map((row) => row[key] ?? 0)), marks });
}

function scores(all) {
  if (!all.length) {
    const horizon = duration(state.about.horizon_min);
    return html(
      "p",
      null,
      `No scores in this period. A nowcast is scored once its ${horizon} are observed and have settled.`,
    );
  }
  const served = state.models?.served.model;
  const models = distinct(all, "model").sort(
    (a, b) => (b === served) - (a === served) || a.localeCompare(b),
  );
  const rates = all.filter((row) => row.quantity === "rate");
  const thresholds = distinct(rates, "threshold").sort((a, b) => a - b);
  const threshold = thresholds.includes(state.threshold) ? state.threshold : thresholds[0];
  const chosen = rates.filter((row) => row.threshold === threshold);
  const hourly = all
    .filter((row) => row.quantity === "hourly" && row.events > 0)
    .sort(
      (a, b) =>
        a.lead_min - b.lead_min ||
        a.threshold - b.threshold ||
        models.indexOf(a.model) - models.indexOf(b.model),
    );
  return [
    html(
      "h3",
      null,
      "Rain rate by lead, at ",
      choice(
        "threshold",
        "Threshold",
        thresholds.map((each) => [each, `≥ ${each} mm/h`]),
        threshold,
      ),
    ),
    html(
      "div",
      { class: "key" },
      models.map((model, index) => keyEntry(model, pen(index))),
    ),
    html(
      "div",
      { class: "curves" },
      Object.entries(CURVES).map((curve) => curves(chosen, models, curve)),
    ),
    html("h3", null, "Hourly totals"),
    html(
      "p",
      { class: "quiet" },
      "Models compare fairly only where their cases are the same. Few events give a noisy score.",
    ),
    table(
      ["Hour, total", "Model", ...Object.values(COLUMNS), "Cases", "Events"],
      hourly.map((row, i) => [
        row.lead_min === hourly[i - 1]?.lead_min && row.threshold === hourly[i - 1].threshold
          ? ""
          : html("b", null, `Hour ${row.lead_min / 60}, ≥ ${row.threshold} mm`),
        row.model,
        ...Object.keys(COLUMNS).map((key) => score(row[key])),
        row.cases.toLocaleString("en-GB"),
        row.events.toLocaleString("en-GB"),
      ]),
    ),
  ];
}

function standings({ served, candidates, history }) {
  return [
    html("h2", null, `Serving ${served.model}`),
    html("p", null, served.reason),
    html(
      "ul",
      null,
      candidates.map(({ model, verdict }) =>
        html("li", null, html("b", null, model), `: ${verdict}`),
      ),
    ),
    history
      .slice(0, 5)
      .map(({ time, action, model, reason }) =>
        html(
          "p",
          { class: "quiet" },
          `${time ? `${dayAndClock(time)}: ` : ""}${action} ${model}. ${reason}`,
        ),
      ),
  ];
}

const alertScores = (watches) => [
  html("h2", null, "Alerts in the same period"),
  table(
    ["Watch", "Median warning", "Hits", "Of those, ahead", "Misses", "False alarms", "Unverified"],
    watches.map((watch) => [
      watch.name ?? watch.watch_id,
      watch.median_warning_min === null ? "–" : `${Math.round(watch.median_warning_min)} min`,
      ...["hits", "hits_ahead", "misses", "false_alarms", "unverified"].map(
        (count) => watch[count],
      ),
    ]),
  ),
];

function draw(found, error) {
  fill(
    byId("skill-page"),
    state.models && html("section", null, standings(state.models)),
    html(
      "section",
      null,
      html(
        "h2",
        null,
        "Live scores",
        choice("days", "Period", PERIODS),
        choice("truth", "Truth", TRUTHS),
      ),
      error && html("p", { class: "bad" }, error.message),
      found && state.about && scores(found.rows),
    ),
    found?.watches.length > 0 && html("section", null, alertScores(found.watches)),
  );
}

export function startSkill() {
  on(
    ["page", "about", "latest", "models", "days", "truth", "threshold", "zone"],
    newestOnly(loadScores, draw),
  );
}
