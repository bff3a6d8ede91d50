// Runs the loop. It waits for each picture, so a slow network slows it and never tears it.

import { pause } from "./api.js";
import { shownMinutes } from "./layers.js";
import { drawn } from "./maps.js";
import { on, set, state } from "./state.js";

const SPEEDS = [0.5, 1, 2];

const LOOP_MS = 7000;
const STEP_MS = { least: 150, most: 900 };
const REST_MS = 900;

export const togglePlaying = () => set({ playing: !state.playing });

export const changeSpeed = () =>
  set({ speed: SPEEDS[(SPEEDS.indexOf(state.speed) + 1) % SPEEDS.length] });

const nearest = (wanted) =>
  shownMinutes().reduce((best, minute) =>
    Math.abs(minute - wanted) < Math.abs(best - wanted) ? minute : best,
  );

export const goTo = (minute) => set({ minute: nearest(minute), playing: false });

function following(steps) {
  const minutes = shownMinutes();
  return minutes.at((minutes.indexOf(state.minute) + steps) % minutes.length);
}

export const step = (steps) => goTo(following(steps));

/** Longer on the last observation and on the last picture, so that the eye finds both. */
function dwellMs() {
  const minutes = shownMinutes();
  const stepMs = Math.min(Math.max(LOOP_MS / minutes.length, STEP_MS.least), STEP_MS.most);
  const rests = state.minute === 0 || state.minute === minutes.at(-1);
  return (stepMs + (rests ? REST_MS : 0)) / (SPEEDS.includes(state.speed) ? state.speed : 1);
}

export async function startPlayer() {
  on(["about", "legends", "layer", "variant", "compare", "minute"], () => {
    if (state.about && state.legends) set({ minute: nearest(state.minute) });
  });
  for (;;) {
    await pause(state.about ? dwellMs() : REST_MS);
    if (state.playing && state.about && state.page === "map" && !document.hidden) {
      set({ minute: following(1) });
      await pause(0);
      await drawn();
    }
  }
}
