// The choice of domain, page, layer and comparison.

import { byId, fill, fillSelect, html, options, tabs } from "./dom.js";
import { duration } from "./format.js";
import { LAYERS, variant, variants } from "./layers.js";
import { on, set, state } from "./state.js";

const PAGES = [
  ["map", "Map"],
  ["skill", "Skill"],
];

export const chooseLayer = (layer) => set({ layer, variant: "" });

function drawPages() {
  const page = state.page === "skill" ? "skill" : "map";
  set({ page });
  fill(
    byId("pages"),
    tabs(PAGES, page, (page) => set({ page })),
  );
  for (const [name] of PAGES) byId(`${name}-page`).hidden = name !== page;
}

function drawLayers() {
  fill(byId("layers"), tabs(LAYERS, state.layer, chooseLayer));
  const choices = variants().map(({ name, label }) => [name, label]);
  fillSelect(byId("variant"), choices, variant().name);
  byId("variant").hidden = choices.length < 2;
}

function drawComparisons() {
  const earlier = [30, 60, 90, 120]
    .filter((minutes) => minutes <= (state.about?.horizon_min ?? 0))
    .map((minutes) => [`earlier:${minutes}`, `Nowcast of ${duration(minutes)} ago`]);
  const models = (state.models?.on_demand ?? [])
    .filter((model) => model !== "auto")
    .map((model) => [`model:${model}`, model]);
  fill(
    byId("compare"),
    options([["", state.compare ? "Stop comparing" : "Compare with…"]]),
    html("optgroup", { label: "What fell, against" }, options(earlier)),
    html("optgroup", { label: "Another model" }, options(models)),
  );
  byId("compare").value = state.compare;
}

export function startToolbar() {
  for (const key of ["variant", "compare"]) {
    byId(key).addEventListener("change", ({ target }) => set({ [key]: target.value }));
  }
  byId("domain").addEventListener("change", ({ target }) =>
    set({ domain: target.value, centre: "", selected: "" }),
  );
  for (const [id, key] of Object.entries({
    "show-gauges": "showGauges",
    "show-watches": "showWatches",
  })) {
    byId(id).addEventListener("change", ({ target }) => set({ [key]: target.checked }));
    on([key], () => (byId(id).checked = state[key]));
  }
  on(["domains", "domain"], () =>
    fillSelect(
      byId("domain"),
      state.domains.map((name) => [name, name]),
      state.domain,
    ),
  );
  on(["page"], drawPages);
  on(["layer", "variant", "legends"], drawLayers);
  on(["about", "models", "compare"], drawComparisons);
}
