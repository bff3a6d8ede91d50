// Gauges in the side panel: the network's health, and one gauge with its readings.

import { domainPath, get, resultOf, send } from "./api.js";
import { UNKNOWN_FILL, box, chart, hatchPattern, roundAxis, timeAxis } from "./chart.js";
import { byId, facts, fill, html, notify } from "./dom.js";
import { MINUTE_MS, amount, atLeast, capital, clock, iso, ms, position } from "./format.js";
import { domainNow, pollAll } from "./live.js";
import { on, set, state } from "./state.js";

const STATES = ["ok", "flagged", "silent", "blocked"];
const LISTED = 5;
const CHART_MIN = 180;

export const lastHour = ({ last_hour_mm, known_fraction }) =>
  atLeast(last_hour_mm, known_fraction < 1);

export const findGauge = (name) => state.gauges.find(({ id }) => id === name);

const row = (gauge, note) =>
  html(
    "button",
    { class: "row", onclick: () => set({ selected: `gauge:${gauge.name}` }) },
    html("i", { class: `gauge ${gauge.state}` }),
    html("span", null, gauge.name),
    html("small", null, note),
  );

function drawList() {
  const gauges = state.gauges.map(({ properties }) => properties);
  const inState = (wanted) => gauges.filter((gauge) => gauge.state === wanted);
  const wettest = inState("ok")
    .filter((gauge) => gauge.last_hour_mm > 0)
    .sort((a, b) => b.last_hour_mm - a.last_hour_mm);
  const doubtful = STATES.slice(1).flatMap(inState);
  byId("gauges").hidden = !gauges.length;
  fill(
    byId("gauges"),
    html("h2", null, "Gauges"),
    html(
      "div",
      { class: "key" },
      STATES.map((name) =>
        html(
          "span",
          null,
          html("i", { class: `gauge ${name}` }),
          `${inState(name).length} ${name}`,
        ),
      ),
    ),
    wettest.length > 0 && html("h3", null, "Wettest in the last hour"),
    wettest.slice(0, LISTED).map((gauge) => row(gauge, lastHour(gauge))),
    doubtful.length > 0 && html("h3", null, "Left out"),
    doubtful
      .slice(0, LISTED)
      .map((gauge) => row(gauge, (gauge.flag ?? gauge.state).replaceAll("_", " "))),
    doubtful.length > LISTED &&
      html("p", { class: "quiet" }, `and ${doubtful.length - LISTED} more, on the map`),
  );
}

const gaugePath = (name) => `${domainPath()}/stations/${encodeURIComponent(name)}`;

function readingsChart(readings, start, end) {
  const y = roundAxis([1, ...readings.map(({ rain_mm }) => rain_mm ?? 0)]);
  const known = readings.filter(({ rain_mm }) => rain_mm !== null);
  const marks = (px, py) => {
    const x = (time) => px(Math.max(start, ms(time)));
    const column = (from, to, attributes) => box(x(from), x(to), py(y.range[1]), py(0), attributes);
    const gaps = [...known, { start: end }]
      .map((reading, i) => [ms(known[i - 1]?.end ?? start), ms(reading.start)])
      .filter(([from, to]) => to > from);
    return [
      hatchPattern(),
      gaps.map(([from, to]) => column(from, to, { fill: UNKNOWN_FILL })),
      known.map(({ start, end, rain_mm, flag }) =>
        box(
          x(start),
          x(end),
          py(rain_mm) - (flag ? 2 : 0),
          py(0),
          { class: flag ? "flagged" : "reading" },
          `${clock(end)} ${amount(rain_mm)} ${flag ?? ""}`,
        ),
      ),
    ];
  };
  return chart({
    title: "mm in each reading; orange is left out",
    height: 130,
    x: timeAxis(start, end),
    y,
    marks,
  });
}

function verdictButton(name, verdict, label) {
  const give = () =>
    send("PUT", `${gaugePath(name)}/override`, { verdict, note: "From the dashboard" })
      .then(resultOf)
      .then(pollAll, notify);
  return html("button", { onclick: give, "data-gauge": name }, label);
}

export async function gaugeDetail(name) {
  const feature = findGauge(name);
  if (!feature) return null;
  const [gauge, [lon, lat]] = [feature.properties, feature.geometry.coordinates];
  const end = domainNow() - (domainNow() % MINUTE_MS);
  const start = end - CHART_MIN * MINUTE_MS;
  const { readings } = await get(`${gaugePath(name)}/readings`, {
    start: iso(start),
    end: iso(end),
  });
  const verdicts =
    gauge.override === "auto"
      ? { blocked: "Block", trusted: "Trust" }
      : { auto: "Hand back to the checks" };
  const body = [
    html(
      "p",
      { class: "headline" },
      html("i", { class: `gauge ${gauge.state}` }),
      gauge.state === "ok" ? "OK" : capital(gauge.state),
    ),
    html("p", null, gauge.reason),
    readingsChart(readings, start, end),
    facts(
      ["Last hour", lastHour(gauge)],
      ["Last reading", gauge.last_time && clock(gauge.last_time)],
      ["Place", position(lat, lon)],
    ),
    html(
      "div",
      { class: "actions" },
      html("button", { onclick: () => set({ selected: `point:${lat},${lon}` }) }, "Forecast here"),
      Object.entries(verdicts).map(([verdict, label]) => verdictButton(name, verdict, label)),
    ),
  ];
  return { title: `Gauge ${name}`, body };
}

export const startGauges = () => on(["gauges"], drawList);
