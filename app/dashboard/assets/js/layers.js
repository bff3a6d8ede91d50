// The layers on offer, and which picture a map shows at a time.

import { domainPath, withQuery } from "./api.js";
import { MINUTE_MS, duration, iso, ms } from "./format.js";
import { state } from "./state.js";

export const LAYERS = [
  ["rate", "Rate"],
  ["total", "Total"],
  ["chance", "Chance"],
];

const RATE = { title: "Rain rate", query: { layer: "rate" } };

const total = (minutes) => ({
  title: `Rain in ${duration(minutes)}`,
  query: { layer: "total", minutes },
});

/** Each has a `forecast` product, and the `observed` one that stands for it in the past. */
function variantsOf(layer) {
  const totals = [60, 180, 360, 1440].map((minutes) => ({
    name: `${minutes}`,
    label: `Running ${duration(minutes)}`,
    forecast: total(minutes),
    observed: total(minutes),
  }));
  const toCome = {
    name: "to-come",
    label: "Still to come",
    forecast: { title: "Rain since issue", query: { layer: "total" } },
    observed: total(60),
    futureOnly: true,
  };
  const chances = (layer, unit, observed, everyMin) =>
    (state.legends?.layers[layer].thresholds ?? []).map((threshold) => ({
      name: `${threshold}${everyMin ? "mm" : "mmh"}`,
      label: `≥ ${threshold} ${unit}`,
      forecast: { title: `Chance of ≥ ${threshold} ${unit}`, query: { layer, threshold } },
      observed,
      futureOnly: true,
      everyMin,
    }));
  if (layer === "total") return [...totals, toCome];
  if (layer === "chance" && state.legends) {
    return [
      ...chances("rate-probability", "mm/h", RATE),
      ...chances("total-probability", "mm in the hour", total(60), 60),
    ];
  }
  return [{ name: "", forecast: RATE, observed: RATE }];
}

export const variants = () => variantsOf(state.layer);

export function variant() {
  const all = variants();
  return (
    all.find(({ name }) => name === state.variant) ??
    all[state.layer === "chance" ? 1 : 0] ??
    all[0]
  );
}

/** The time at minute 0: the latest issue, or the newest frame where nowcasts have stopped. */
export function anchorTime() {
  const issued = state.nowcast && ms(state.nowcast.issue_time);
  const observed = state.frames[0] && ms(state.frames[0].time);
  return issued && !state.stale ? issued : Math.max(issued ?? 0, observed ?? 0) || null;
}

export const timeAt = (minute) => anchorTime() + minute * MINUTE_MS;

/** How long before the latest the right-hand map's nowcast was issued; 0 for another model. */
export function rivalAgeMin() {
  const [kind, minutes] = state.compare.split(":");
  const step = state.about.step_min;
  return kind === "earlier" && minutes > 0 ? step * Math.ceil(Math.min(minutes, 360) / step) : 0;
}

/** Every minute on the timeline, a step apart. */
export function timelineMinutes() {
  const { step_min: step, horizon_min: horizon } = state.about;
  const first = -Math.max(60, rivalAgeMin());
  return Array.from({ length: (horizon - first) / step + 1 }, (_, index) => first + index * step);
}

/** Those for which the chosen layer has something to show. */
export function shownMinutes() {
  const { futureOnly, everyMin } = variant();
  const age = rivalAgeMin();
  const shown = timelineMinutes().filter((minute) => {
    const lead = minute + age;
    if (lead <= 0) return !futureOnly && (!age || lead === 0);
    return lead <= state.about.horizon_min && lead % (everyMin ?? 1) === 0;
  });
  return shown.length ? shown : [0];
}

/** `kind` is observed or forecast. `tiles` is a URL template, or null where there is nothing. */
export function pictureAt(minute, nowcast, observedUntilMin = 0) {
  const time = timeAt(minute);
  return minute <= observedUntilMin ? observedAt(time) : forecastAt(time, nowcast);
}

function observedAt(time) {
  const product = variant().observed;
  const after = time - (product.query.minutes ?? 1) * MINUTE_MS;
  const used = state.frames.filter((frame) => ms(frame.time) > after && ms(frame.time) <= time);
  // Late data revise a frame. The sum changes the URL when they do.
  const revision = used.reduce((sum, frame) => sum + frame.revision, 0);
  const exists = used.some((frame) => ms(frame.time) === time);
  const tiles = exists
    ? tilesOf(`frames/${iso(time)}/tiles`, { ...product.query, revision })
    : null;
  return { kind: "observed", time, product, tiles };
}

function forecastAt(time, nowcast) {
  const product = variant().forecast;
  const lead = nowcast && (time - ms(nowcast.issue_time)) / MINUTE_MS;
  const exists = nowcast?.leads_min.includes(lead);
  const tiles = exists ? tilesOf(`nowcasts/${nowcast.id}/tiles/${lead}`, product.query) : null;
  return { kind: "forecast", time, product, tiles, nowcast, lead };
}

const tilesOf = (path, query) =>
  withQuery(`${domainPath()}/${path}/{z}/{x}/{y}.png`, { ...query, outside: "clear" });
