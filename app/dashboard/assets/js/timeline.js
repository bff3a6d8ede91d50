// The bar under the maps: the past and the future, and where the loop is between them.

import { byId, fill, html, svg } from "./dom.js";
import { clock, signedMinutes } from "./format.js";
import { anchorTime, shownMinutes, timeAt, timelineMinutes } from "./layers.js";
import { changeSpeed, goTo, togglePlaying } from "./player.js";
import { on, state } from "./state.js";

const ICONS = { Play: "M7 4l13 8-13 8z", Pause: "M6 5h4v14H6zM14 5h4v14h-4z" };

function drawButtons() {
  const action = state.playing ? "Pause" : "Play";
  byId("play").ariaLabel = action;
  fill(byId("play"), svg("svg", { viewBox: "0 0 24 24" }, svg("path", { d: ICONS[action] })));
  byId("speed").textContent = `${state.speed}×`;
}

function drawSlots() {
  const scrubber = byId("scrubber");
  scrubber.disabled = !(state.about && anchorTime());
  if (scrubber.disabled) return fill(byId("slots"));
  const [minutes, shown] = [timelineMinutes(), shownMinutes()];
  const slot = (minute) => {
    const marks = [minute === state.minute && "current", !shown.includes(minute) && "empty"];
    const isLabelled = minute % 30 === 0;
    const label =
      isLabelled && html("time", { class: minute % 60 ? "half" : null }, clock(timeAt(minute)));
    return html("i", { class: marks.filter(Boolean).join(" ") }, label);
  };
  const part = (kind, title, own) =>
    html(
      "div",
      { class: kind, style: { flexGrow: own.length } },
      html("b", null, title),
      own.map(slot),
    );
  fill(
    byId("slots"),
    part(
      "observed",
      "Observed",
      minutes.filter((minute) => minute <= 0),
    ),
    part(
      "forecast",
      state.stale ? "Old forecast" : "Forecast",
      minutes.filter((minute) => minute > 0),
    ),
  );
  Object.assign(scrubber, { min: minutes[0], max: minutes.at(-1), step: state.about.step_min });
  scrubber.value = state.minute;
  scrubber.ariaValueText = `${clock(timeAt(state.minute))}, ${signedMinutes(state.minute)}`;
  byId("track").style.setProperty("--slots", minutes.length);
}

export function startTimeline() {
  byId("play").addEventListener("click", togglePlaying);
  byId("speed").addEventListener("click", changeSpeed);
  byId("scrubber").addEventListener("input", ({ target }) => goTo(target.valueAsNumber));
  on(["playing", "speed"], drawButtons);
  on(
    [
      "about",
      "nowcast",
      "frames",
      "stale",
      "layer",
      "variant",
      "legends",
      "compare",
      "minute",
      "zone",
    ],
    drawSlots,
  );
}
