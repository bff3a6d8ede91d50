// The rain at one place: what fell, what is coming, when it starts and ends, and how likely it is.

import { domainPath, get } from "./api.js";
import { UNKNOWN_FILL, box, chart, hatchPattern, keyEntry, line, timeAxis } from "./chart.js";
import { facts, html, svg } from "./dom.js";
import { amount, atLeast, clock, ms, percent, position } from "./format.js";
import { rivalAgeMin, timelineMinutes } from "./layers.js";
import * as L from "./leaflet.js";
import { colourOf } from "./legend.js";
import { state } from "./state.js";

// On a square-root axis, drizzle and a cloudburst can both be read.
const RATE_AXES = [
  [0, 1, 2, 5],
  [0, 1, 5, 10, 20],
  [0, 1, 10, 25, 50],
  [0, 5, 20, 50, 100],
  [0, 10, 50, 100, 200],
];
const LEAST_CHANCE = 0.05;
const NEAR_KM = 10;

function outlook({ rain, series }) {
  if (state.stale) return "No current forecast";
  const firstUnknown = series.find(({ rate_mm_h }) => rate_mm_h === null);
  if (rain.outlook === "dry") return `No rain expected by ${clock(series.at(-1).end)}`;
  if (rain.outlook === "unknown") {
    return firstUnknown === series[0]
      ? "Unknown here"
      : `Dry until ${clock(firstUnknown.start)}, then unknown`;
  }
  const wetFrom = series.findIndex(({ start }) => start === rain.start);
  const isSureStart = series.slice(0, wetFrom).every(({ rate_mm_h }) => rate_mm_h !== null);
  const start = wetFrom ? `Rain ${isSureStart ? "from" : "by"} ${clock(rain.start)}` : "Rain now";
  const lastKnown = series.slice(wetFrom).find(({ rate_mm_h }) => rate_mm_h === null)?.start;
  return `${start}, ${rain.end ? `ending ${clock(rain.end)}` : `lasting past ${clock(lastKnown ?? series.at(-1).end)}`}`;
}

/** The place, and the nearest town if there is one close by. */
function placeName(lat, lon) {
  const kmTo = ({ geometry }) =>
    L.latLng(L.onMap(geometry.coordinates)).distanceTo(L.onMap([lon, lat])) / 1000;
  const near = state.basemap?.features.filter(
    (each) => each.properties.kind === "town" && kmTo(each) < NEAR_KM,
  );
  const town = near?.sort((a, b) => kmTo(a) - kmTo(b))[0];
  return town
    ? [`Near ${town.properties.name} `, html("small", null, position(lat, lon))]
    : position(lat, lon);
}

function rateChart({ observed, series, issue_time }, rival) {
  const steps = [...observed, ...series];
  const x = timeAxis(ms(steps[0].start), ms(series.at(-1).end));
  const rivalSteps = (rival?.series ?? []).filter(({ end }) => ms(end) <= x.range[1]);
  const peak = Math.max(...[...steps, ...rivalSteps].map(({ rate_mm_h }) => rate_mm_h));
  const ticks = RATE_AXES.find((ticks) => ticks.at(-1) >= peak) ?? [
    0,
    10,
    50,
    100,
    Math.ceil(peak),
  ];
  const marks = (px, py) => {
    const [top, bottom, issued] = [py(ticks.at(-1)), py(0), px(ms(issue_time))];
    const bar =
      (kind) =>
      ({ start, end, rate_mm_h }) => {
        const hint = `${clock(start)}–${clock(end)}: ${amount(rate_mm_h, "mm/h")}`;
        const [left, right] = [px(ms(start)), px(ms(end))];
        if (rate_mm_h === null) return box(left, right, top, bottom, { fill: UNKNOWN_FILL }, hint);
        return box(left + 0.5, right - 0.5, py(rate_mm_h), bottom, { class: kind }, hint);
      };
    const rivalPoints = rivalSteps.flatMap(({ start, end, rate_mm_h }) =>
      [start, end].map((time) => [px(ms(time)), rate_mm_h === null ? null : py(rate_mm_h)]),
    );
    return [
      hatchPattern(),
      box(issued, px(x.range[1]), top, bottom, { class: "future" }),
      steps.map(({ start, end }) =>
        box(px(ms(start)), px(ms(end)), top, bottom, { class: "cursor", "data-time": ms(end) }),
      ),
      observed.map(bar("observed")),
      series.map(bar("forecast")),
      line(rivalPoints, { class: "line rival" }),
      svg("path", { class: "issue", d: `M${issued} ${top - 20}V${bottom}` }),
      svg("text", { class: "observed", x: issued - 5, y: 10, "text-anchor": "end" }, "Observed"),
      svg("text", { class: "forecast", x: issued + 5, y: 10 }, "Forecast"),
    ];
  };
  const y = { range: [0, ticks.at(-1)], ticks, label: String, scale: Math.sqrt };
  return chart({ title: "mm/h", height: 140, x, y, marks });
}

/** A row for each threshold, under the steps of the rate chart and in the map's colours. */
function chanceChart({ observed, series, rate_thresholds_mm_h: thresholds }) {
  const x = timeAxis(ms((observed[0] ?? series[0]).start), ms(series.at(-1).end));
  const marks = (px, py) =>
    thresholds.map((threshold, row) => {
      const most = Math.max(...series.map(({ probabilities }) => probabilities?.[row] ?? -1));
      const cells = series.map(({ start, end, probabilities }) => {
        const chance = probabilities?.[row];
        const fill =
          chance == null ? UNKNOWN_FILL : (colourOf("rate-probability", chance) ?? "#f3f5f8");
        return box(
          px(ms(start)),
          px(ms(end)),
          py(row + 0.92),
          py(row),
          { fill },
          `${clock(end)}: ${percent(chance)}`,
        );
      });
      const label = (text, attributes) => svg("text", { y: py(row + 0.22), ...attributes }, text);
      return [
        cells,
        label(`≥ ${threshold} mm/h`, { x: 0 }),
        label(most < 0 ? "" : percent(most), {
          class: "title",
          x: px(ms(series[0].start)) - 5,
          "text-anchor": "end",
        }),
      ];
    });
  const y = { range: [0, thresholds.length], ticks: [] };
  return chart({
    title: "Chance, and its highest",
    height: 42 + 14 * thresholds.length,
    x,
    y,
    marks,
  });
}

function hourFact(total, thresholds) {
  const chances = thresholds
    .map((threshold, index) => [threshold, total.probabilities?.[index]])
    .filter(([, chance]) => chance >= LEAST_CHANCE)
    .slice(-2)
    .map(([threshold, chance]) => `≥ ${threshold} mm: ${percent(chance)}`);
  return [
    `${clock(total.start)}–${clock(total.end)}`,
    [
      html("b", null, atLeast(total.amount_mm, total.at_least)),
      html("small", { class: "chances" }, chances.join(", ")),
    ],
  ];
}

function observedFact(steps) {
  const known = steps.filter(({ amount_mm }) => amount_mm !== null);
  const sum = known.length ? known.reduce((sum, { amount_mm }) => sum + amount_mm, 0) : null;
  const period = `${clock(steps[0].start)}–${clock(steps.at(-1).end)}`;
  return [
    period,
    [html("b", null, atLeast(sum, known.length < steps.length)), html("small", null, " observed")],
  ];
}

export async function pointDetail(place) {
  const [lat, lon] = place.split(",").map(Number);
  if (!state.nowcast) throw new Error("There is no nowcast yet.");
  const at = ({ id }, more) => get(`${domainPath()}/nowcasts/${id}/point`, { lat, lon, ...more });
  const other = state.compare && state.rival?.nowcast;
  const [point, rival] = await Promise.all([
    at(state.nowcast, { start: timelineMinutes()[0] }),
    other ? at(other) : null,
  ]);
  const rivalName =
    rival && (rivalAgeMin() ? `Nowcast of ${clock(rival.issue_time)}` : rival.model);
  const body = [
    html("p", { class: "headline" }, outlook(point)),
    rateChart(point, rival),
    rival && html("div", { class: "key" }, keyEntry(rivalName, { class: "line rival" })),
    point.series.some(({ probabilities }) => probabilities) && chanceChart(point),
    facts(
      observedFact(point.observed),
      ...point.hourly_totals.map((total) => hourFact(total, point.total_thresholds_mm)),
    ),
  ];
  return { title: placeName(lat, lon), body };
}
