// Watches and their alerts in the side panel.

import { acknowledge, byUrgency, showWatch } from "./alarm.js";
import { byId, facts, fill, html } from "./dom.js";
import { amount, atLeast, clock, duration, percent } from "./format.js";
import { on, state } from "./state.js";

const LISTED = 30;

const blindness = (reason) =>
  reason && html("p", { class: "blindness" }, html("b", null, "Blind: "), reason);

/** A blind or easing alert keeps its last figures, which must not pass for the present ones. */
function presentTotal(alert) {
  const finding = state.watches
    .find((watch) => watch.id === alert.watch_id)
    ?.findings.find((each) => each.alert_id === alert.alert_id);
  if (!finding || finding.total_mm === alert.total_mm) return null;
  return atLeast(finding.total_mm, finding.known_fraction < 1);
}

function alertCard(alert) {
  const basis = { forecast: "Forecast", observed: "Observed", gauges: `Gauge ${alert.gauge}` }[
    alert.basis
  ];
  const peak = alert.peak_time && `${amount(alert.peak_mm_h, "mm/h")} at ${clock(alert.peak_time)}`;
  return html(
    "div",
    { class: `alert ${alert.severity}`, "data-alert": `${alert.alert_id}.${alert.version}` },
    html(
      "button",
      { class: "row", onclick: () => showWatch(alert.watch_id) },
      html("span", null, alert.watch_name),
      html("b", { class: "severity" }, alert.severity),
    ),
    facts(
      [basis, `${amount(alert.total_mm)} in ${duration(alert.rule.window_min)}`],
      [
        "Threshold",
        [`${alert.threshold_mm} mm`, alert.onset_time && `, onset ${clock(alert.onset_time)}`],
      ],
      ["Peak", peak],
      ["Latest", presentTotal(alert)],
    ),
    blindness(alert.blind_reason),
    html(
      "div",
      { class: "actions" },
      !alert.acknowledged && html("button", { onclick: () => acknowledge(alert) }, "Acknowledge"),
      html(
        "small",
        null,
        `Raised ${clock(alert.raised_time)}`,
        alert.acknowledged &&
          `, acknowledged${alert.acknowledged_by ? ` by ${alert.acknowledged_by}` : ""}`,
      ),
    ),
  );
}

/** What was last heard from a service that is out of reach is no all clear. */
const stateOf = (watch) => (state.failure && watch.state === "clear" ? "unknown" : watch.state);

const watchRow = (watch) =>
  html(
    "button",
    { class: "row", "data-watch": watch.id, onclick: () => showWatch(watch.id) },
    html("i", { class: `watch ${stateOf(watch) === "clear" ? "" : "blind"}` }),
    html("span", null, watch.name),
    html("small", { class: watch.blind && "bad" }, stateOf(watch)),
  );

function drawList() {
  const { watches, alerts } = state;
  const quiet = watches
    .filter((watch) => watch.state !== "alert")
    .sort((a, b) => b.blind - a.blind);
  const blind = watches.filter((watch) => watch.blind).length;
  const counts = [
    `${alerts.length} alert${alerts.length === 1 ? "" : "s"}`,
    blind && `${blind} blind`,
  ];
  fill(
    byId("watches"),
    state.about && [
      html(
        "h2",
        null,
        html("span", null, "Watches"),
        watches.length > 0 && html("small", null, counts.filter(Boolean).join(", ")),
      ),
      alerts.toSorted(byUrgency).map(alertCard),
      quiet.slice(0, LISTED).map(watchRow),
      quiet.length > LISTED &&
        html("p", { class: "quiet" }, `and ${quiet.length - LISTED} more, on the map`),
      !watches.length &&
        html(
          "p",
          { class: "quiet" },
          "None is set, so no alert can be raised. Click the map for the rain at a place.",
        ),
    ],
  );
}

function ruleDetail(rule, finding) {
  const rain = { both: "observed and forecast", observed: "observed", forecast: "forecast" }[
    rule.rain
  ];
  const chance = rule.probability ? `, at ${percent(rule.probability)} chance` : "";
  const thresholds = Object.entries(rule.thresholds_mm).map(([severity, mm]) => [
    html("b", { class: `severity ${severity}` }, severity),
    `${mm} mm`,
  ]);
  return [
    html("h3", null, `${duration(rule.window_min)} of ${rain} rain, ${rule.statistic}${chance}`),
    facts(
      ["Largest total", html("b", null, atLeast(finding?.total_mm, finding?.known_fraction < 1))],
      ...thresholds,
    ),
  ];
}

export function watchDetail(id) {
  const watch = state.watches.find((watch) => watch.id === id);
  if (!watch) return { title: id, body: html("p", null, "There is no such watch.") };
  const body = [
    state.alerts
      .filter((alert) => alert.watch_id === id)
      .map(({ headline }) => html("p", null, headline)),
    blindness(watch.blind_reason),
    watch.rules.map((rule) =>
      ruleDetail(
        rule,
        watch.findings.find((finding) => finding.rule === rule.id),
      ),
    ),
  ];
  return { title: watch.name, body };
}

export const startWatches = () => on(["about", "watches", "alerts", "failure", "zone"], drawList);
