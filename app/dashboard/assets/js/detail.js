// The top of the side panel: whatever is selected.

import { newestOnly } from "./api.js";
import { byId, fill, html } from "./dom.js";
import { gaugeDetail } from "./gauges.js";
import { timeAt } from "./layers.js";
import { pointDetail } from "./point.js";
import { on, selected, set, state } from "./state.js";
import { watchDetail } from "./watches.js";

const KINDS = { point: pointDetail, gauge: gaugeDetail, watch: watchDetail };

let shown = "";

async function load() {
  const kind = Object.keys(KINDS).find((kind) => selected(kind));
  return kind && state.about ? KINDS[kind](selected(kind)) : null;
}

function draw(detail, error) {
  // A chart stays through an outage, under the banner that says so, until it is stale.
  if (error && !error.status && !state.stale && shown === state.selected) return;
  const { title, body } = error
    ? { title: "No chart", body: html("p", { class: "bad" }, error.message) }
    : (detail ?? {});
  const close = html(
    "button",
    { "aria-label": "Close", onclick: () => set({ selected: "" }) },
    "×",
  );
  byId("detail").hidden = !title;
  fill(byId("detail"), title && [html("h2", null, html("span", null, title), close), body]);
  const showing = title ? state.selected : "";
  // On a phone the panel lies below the map.
  if (showing !== shown) byId(title ? "detail" : "display").scrollIntoView({ block: "nearest" });
  shown = showing;
  moveCursor();
}

/** Marks the step of the chart that the map shows. */
function moveCursor() {
  const time = `${timeAt(state.minute)}`;
  for (const step of byId("detail").querySelectorAll(".cursor")) {
    step.classList.toggle("current", step.dataset.time === time);
  }
}

export function startDetail() {
  const keys = [
    "selected",
    "about",
    "nowcast",
    "rival",
    "stale",
    "gauges",
    "watches",
    "alerts",
    "zone",
    "basemap",
  ];
  on(keys, newestOnly(load, draw));
  on(["minute"], moveCursor);
}
