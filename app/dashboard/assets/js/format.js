// Times and amounts as words. Times are milliseconds since 1970, or the API's ISO 8601.

import { state } from "./state.js";

export const MINUTE_MS = 60_000;

export const ms = (time) => new Date(time).getTime();
export const iso = (time) => new Date(time).toISOString().replace(/\.\d+/, "");

const formatter = (parts) => {
  const [local, utc] = [undefined, "UTC"].map(
    (timeZone) => new Intl.DateTimeFormat("en-GB", { ...parts, timeZone }),
  );
  return (time) => (state.zone === "utc" ? utc : local).format(ms(time));
};

export const clock = formatter({ hour: "2-digit", minute: "2-digit" });
export const day = formatter({ day: "numeric", month: "short", year: "numeric" });
export const dayAndClock = (time) => `${day(time)} ${clock(time)}`;
const withZone = formatter({ hour: "2-digit", timeZoneName: "short" });
export const zoneName = (time) => withZone(time).split(" ").at(-1);

export function duration(minutes) {
  const whole = Math.max(0, Math.floor(minutes));
  if (whole >= 72 * 60 + 1) return `${Math.floor(whole / 1440)} days`;
  if (whole < 120 && whole !== 60) return `${whole} min`;
  return `${Math.floor(whole / 60)} h${whole % 60 ? ` ${whole % 60} min` : ""}`;
}

export const signedMinutes = (minutes) => `${minutes < 0 ? "−" : "+"}${Math.abs(minutes)} min`;

/** Unknown is said in words, and a trace is not rounded to dry. */
export function amount(value, unit = "mm") {
  if (value == null) return "unknown";
  if (value > 0 && value < 0.05) return `<0.1 ${unit}`;
  return `${value >= 100 || value === 0 ? Math.round(value) : value.toFixed(1)} ${unit}`;
}

export const atLeast = (value, isPartial) =>
  `${isPartial && value != null ? "at least " : ""}${amount(value)}`;

export const percent = (share) => (share == null ? "unknown" : `${Math.round(100 * share)}%`);

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const position = (lat, lon) =>
  `${Math.abs(lat).toFixed(2)}°${lat < 0 ? "S" : "N"} ${Math.abs(lon).toFixed(2)}°${lon < 0 ? "W" : "E"}`;
