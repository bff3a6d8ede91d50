// One map, with the stamp that says what its picture is.

import { drawBasemap } from "./basemap.js";
import { fill, html } from "./dom.js";
import { clock, day, signedMinutes, zoneName } from "./format.js";
import * as L from "./leaflet.js";
import { legend } from "./legend.js";
import { Marks } from "./marks.js";
import { RainLayer } from "./rain.js";
import { set, state } from "./state.js";

// Among Leaflet's own: its tiles at 200, gauges and areas at 400, and markers at 600.
const STACK = { ground: 210, rain: 220, lines: 230, towns: 450 };

export class Pane {
  /** `pictureAt` gives this map's picture for a minute of the timeline. */
  constructor(parent, pictureAt, whenResized) {
    this.pictureAt = pictureAt;
    this.stamp = html("div", { class: "stamp" }, html("b", null, "No picture yet"));
    this.legend = html("div", { class: "legend" });
    const surface = html("div", { class: "surface", role: "application", "aria-label": "Map" });
    this.element = html("div", { class: "pane" }, surface, this.stamp, this.legend);
    parent.append(this.element);
    this.map = createMap(surface);
    this.rain = new RainLayer(this.map);
    this.marks = new Marks(this.map);
    this.resizes = new ResizeObserver(whenResized);
    this.resizes.observe(surface);
  }

  drawBasemap() {
    if (this.hasBasemap || state.basemap?.version !== state.about.version) return;
    drawBasemap(this.map, state.basemap);
    this.hasBasemap = true;
  }

  /** Fetches the picture for a minute, and gives the function that shows it with its stamp. */
  async load(minute) {
    const picture = this.pictureAt(minute);
    const { whole, paint } = await this.rain.load(picture);
    return () => {
      paint();
      this.lacksTiles = !whole;
      this.element.dataset.kind = picture.kind;
      fill(this.stamp, stampOf(picture, whole));
      fill(this.legend, legend(picture.product));
    };
  }

  remove() {
    this.resizes.disconnect();
    this.map.remove();
    this.element.remove();
  }
}

function createMap(surface) {
  const map = L.map(surface, {
    zoomControl: false,
    trackResize: false,
    zoomSnap: 0.25,
    minZoom: 2,
    maxZoom: 15,
    keyboard: false, // the arrows step through time
    maxBounds: L.latLngBounds(L.domainBounds()).pad(1.5),
  }).fitBounds(L.domainBounds());
  for (const [name, height] of Object.entries(STACK)) map.createPane(name).style.zIndex = height;
  map.attributionControl.setPrefix(false);
  L.control.zoom({ position: "topright" }).addTo(map);
  L.control.scale({ position: "bottomright", imperial: false }).addTo(map);
  map.on("click", ({ latlng }) => selectPoint(latlng));
  return map;
}

export function selectPoint(place) {
  const { lat, lng } = place.wrap();
  set({ selected: `point:${lat.toFixed(4)},${lng.toFixed(4)}` });
}

function stampOf({ kind, time, tiles, nowcast, lead, problem }, whole) {
  const forecast = `${state.stale ? "Old forecast" : "Forecast"} ${signedMinutes(lead)}`;
  const headings = {
    observed: ["No observation", "Observed"],
    forecast: ["No forecast", forecast],
  };
  return [
    html("b", null, headings[kind][tiles ? 1 : 0]),
    html("div", null, html("time", null, clock(time)), ` ${zoneName(time)}`),
    html(
      "small",
      null,
      nowcast ? `${nowcast.model}, issued ${clock(nowcast.issue_time)}` : day(time),
    ),
    [
      problem,
      nowcast?.role === "on_demand" && nowcast.fallback_reason,
      !whole && "Could not be loaded",
    ]
      .filter(Boolean)
      .map((text) => html("small", { class: "bad" }, text)),
  ];
}
