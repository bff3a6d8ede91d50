// What stands on a map over the rain: gauges, watches, and the place that is selected.

import { html } from "./dom.js";
import { findGauge, lastHour } from "./gauges.js";
import { hideCrowdedLabels } from "./labels.js";
import * as L from "./leaflet.js";
import { colourOf } from "./legend.js";
import { watchShape } from "./live.js";
import { SEVERITIES, selected, set, state } from "./state.js";

// They differ in more than colour. A sound gauge is filled by its last hour's rain.
const GAUGES = {
  ok: { radius: 3.5, color: "#27313f", weight: 1, opacity: 0.8, fillOpacity: 1 },
  dry: {
    radius: 2,
    color: "#27313f",
    weight: 1,
    opacity: 0.55,
    fillColor: "#fff",
    fillOpacity: 0.7,
  },
  silent: { radius: 4.5, color: "#5a6675", weight: 1.5, dashArray: "1 3", fillOpacity: 0 },
  flagged: { radius: 5, color: "#e07000", weight: 3, fillColor: "#fff", fillOpacity: 1 },
  blocked: { radius: 4.5, color: "#fff", weight: 1, fillColor: "#000", fillOpacity: 1 },
};

/** A sound gauge with a long period may have no amount in the last hour, and that is not dry. */
function lookOf(gauge, fillColor) {
  if (gauge.state !== "ok" || fillColor) return gauge.state;
  return gauge.last_hour_mm === null ? "silent" : "dry";
}

const northernmost = (coordinates) =>
  Array.isArray(coordinates[0])
    ? coordinates.map(northernmost).reduce((best, each) => (each[1] > best[1] ? each : best))
    : coordinates;

export const shapeOnMap = (geometry, options) =>
  L.geoJSON(geometry, { coordsToLatLng: (position) => L.latLng(L.onMap(position)), ...options });

export class Marks {
  constructor(map) {
    this.map = map;
    this.gaugeRenderer = L.canvas({ tolerance: 3 });
    this.areaRenderer = L.svg();
    [this.gauges, this.watches, this.selection] = [0, 1, 2].map(() => L.layerGroup().addTo(map));
  }

  drawGauges() {
    this.gauges.clearLayers();
    for (const { geometry, properties: gauge } of state.showGauges ? state.gauges : []) {
      const fillColor = colourOf("total", gauge.last_hour_mm);
      const look = { fillColor, ...GAUGES[lookOf(gauge, fillColor)], renderer: this.gaugeRenderer };
      const hint = () =>
        html(
          "span",
          null,
          html("b", null, gauge.name),
          ` ${gauge.state === "ok" ? `${lastHour(gauge)} in the last hour` : gauge.state}`,
        );
      L.circleMarker(L.onMap(geometry.coordinates), { ...look, bubblingMouseEvents: false })
        .bindTooltip(hint)
        .on("click", () => set({ selected: `gauge:${gauge.name}` }))
        .addTo(this.gauges);
    }
  }

  drawWatches() {
    // Their totals change with each nowcast, and their looks seldom do.
    const unheard = new Set(
      state.alerts.filter((alert) => !alert.acknowledged).map((alert) => alert.watch_id),
    );
    const looks = (state.showWatches ? state.watches : []).map(({ id, name, severity, blind }) => {
      const classes = [
        severity,
        severity && "alerting",
        blind && "blind",
        unheard.has(id) && "unacknowledged",
      ];
      return {
        id,
        name,
        classes: classes.filter(Boolean).join(" "),
        zIndexOffset: 1000 * (SEVERITIES.indexOf(severity) + 1),
      };
    });
    const described = JSON.stringify([looks, state.watchesRevision]);
    if (described === this.watchLooks) return;
    this.watchLooks = described;
    this.watches.clearLayers();
    for (const look of looks) this.#drawWatch(look);
    hideCrowdedLabels(this.map);
  }

  #drawWatch({ id, name, classes, zIndexOffset }) {
    const geometry = watchShape(id);
    if (!geometry) return;
    for (const part of geometry.type === "Point" ? [] : ["casing", "outline"]) {
      const className = `watch-area ${part} ${classes}`;
      shapeOnMap(geometry, { className, renderer: this.areaRenderer, interactive: false }).addTo(
        this.watches,
      );
    }
    const icon = L.divIcon({
      className: `watch-mark ${classes}`,
      iconSize: [15, 15],
      html: html("div", null, html("i", { class: `watch ${classes}` }), html("span", null, name)),
    });
    // At an area's northern tip, where it hides none of the area's rain.
    L.marker(L.onMap(northernmost(geometry.coordinates)), {
      icon,
      zIndexOffset,
      keyboard: false,
      riseOnHover: true,
      riseOffset: 1000 * (SEVERITIES.length + 1),
    })
      .on("click", () => set({ selected: `watch:${id}` }))
      .addTo(this.watches);
  }

  drawSelection() {
    this.selection.clearLayers();
    const position =
      selected("point")?.split(",").map(Number).reverse() ??
      findGauge(selected("gauge"))?.geometry.coordinates;
    if (position?.length !== 2 || !position.every(Number.isFinite)) return;
    const icon = L.divIcon({ className: "selection", iconSize: [18, 18] });
    L.marker(L.onMap(position), { icon, interactive: false, keyboard: false }).addTo(
      this.selection,
    );
  }
}
