// What must always be in view: the data's age, the model, and a banner when either is in doubt.

import { byId, fill, html } from "./dom.js";
import { MINUTE_MS, clock, dayAndClock, duration, ms, zoneName } from "./format.js";
import { domainNow, lastContact } from "./live.js";
import { on, set, state } from "./state.js";

const ageOf = (time) => duration((domainNow() - ms(time)) / MINUTE_MS);

const chip = (kind, text, title) => html("span", { class: `chip ${kind}`, title }, text);

function drawStatus() {
  const { about, nowcast, frames, stale, failure } = state;
  const sources = { both: "radar and gauges", radar: "radar", gauges: "gauges" };
  fill(
    byId("status"),
    about?.synthetic && chip("mark", "Synthetic", "Made-up rain"),
    about?.replay && chip("mark", "Replay", "Past rain, on its own clock"),
    nowcast && [
      chip(
        `age ${stale || failure ? "bad" : "good"}`,
        `Issued ${clock(nowcast.issue_time)}, ${ageOf(nowcast.issue_time)} ago`,
        frames[0] && `The newest frame is of ${dayAndClock(frames[0].time)}`,
      ),
      chip("model", [nowcast.model, html("small", null, ` on ${sources[nowcast.observed_by]}`)]),
      nowcast.fallback_reason &&
        chip("fallback", `Fallback: ${nowcast.fallback_reason}`, nowcast.fallback_reason),
    ],
  );
  byId("zone").textContent = state.zone === "utc" ? "UTC" : "Local";
}

/** A heading and its explanation, or null if all is well. */
function trouble() {
  const { about, nowcast, failure, stale } = state;
  if (failure) {
    const since = lastContact() ? ` since ${clock(lastContact())} ${zoneName(lastContact())}` : "";
    const heading =
      { 401: "A key is needed", 403: "Refused", 404: "Not found" }[failure.status] ??
      "Disconnected";
    return [heading, `No update${since}: ${failure.message}. There may be new rain and alerts.`];
  }
  if (!about || !stale) return null;
  if (!nowcast) return ["No forecast", "This domain has no nowcast yet. That is not an all clear."];
  return [
    "Stale",
    `The last nowcast is from ${dayAndClock(nowcast.issue_time)}. Treat it as no forecast.`,
  ];
}

function drawTrouble() {
  const [heading, text] = trouble() ?? [];
  byId("trouble").hidden = !heading;
  fill(byId("trouble"), html("b", null, heading), html("span", null, text));
  document.body.classList.toggle("in-doubt", Boolean(heading));
  set({ trouble: heading ?? null });
}

export const toggleZone = () => set({ zone: state.zone === "utc" ? "local" : "utc" });

export function startStatus() {
  byId("zone").addEventListener("click", toggleZone);
  const keys = ["about", "nowcast", "stale", "failure", "zone"];
  on([...keys, "frames", "second"], drawStatus);
  on(keys, drawTrouble);
}
