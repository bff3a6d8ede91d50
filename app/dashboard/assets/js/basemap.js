// What gives a map its bearings: land and water under the rain, borders and towns over it.

import { html } from "./dom.js";
import { hideCrowdedLabels } from "./labels.js";
import * as L from "./leaflet.js";

const UNDER = {
  water: { stroke: false, fillColor: "#dbe7f2", fillOpacity: 1 },
  land: { stroke: false, fillColor: "#fbfaf7", fillOpacity: 1 },
  river: { color: "#b5cde3", weight: 1 },
};
const COAST = { color: "#5d6b78", weight: 0.8, opacity: 0.6, fill: false };
const OVER = {
  land: COAST,
  state: { color: "#4a4f57", weight: 0.8, opacity: 0.45, dashArray: "5 3" },
  border: { color: "#3a3f47", weight: 1.2, opacity: 0.5 },
};
const BEYOND = { color: "#7d8792", weight: 1, fillColor: "#c9ced4", fillOpacity: 0.55 };
const PX_PER_TOWN = 25_000;

export function drawBasemap(map, { features, edge, tiles, credit }) {
  if (tiles) L.tileLayer(tiles.url).addTo(map);
  else drawOutlines(map, features, UNDER, L.canvas({ pane: "ground", padding: 0.3 }));
  const ring = edge.map(L.onMap);
  const world = L.corners(L.latLngBounds(ring).pad(50));
  const renderer = L.canvas({ pane: "lines", padding: 0.3 });
  L.polygon([world, ring], { ...BEYOND, renderer, interactive: false }).addTo(map);
  drawOutlines(map, features, OVER, renderer);
  const credits = html("span", null, [tiles?.credit, credit].filter(Boolean).join(" "));
  map.attributionControl.addAttribution(credits.outerHTML);
  labelTowns(
    map,
    features.filter(({ properties }) => properties.kind === "town"),
  );
}

function drawOutlines(map, features, styles, renderer) {
  L.geoJSON(features, {
    renderer,
    interactive: false,
    filter: ({ properties }) => properties.kind in styles,
    style: ({ properties }) => styles[properties.kind],
    coordsToLatLng: (position) => L.latLng(L.onMap(position)),
  }).addTo(map);
}

/** The largest towns in view that leave each other room. */
function labelTowns(map, towns) {
  const labels = L.layerGroup().addTo(map);
  const label = () => {
    labels.clearLayers();
    const [size, view, taken] = [map.getSize(), map.getBounds(), []];
    const most = Math.ceil((size.x * size.y) / PX_PER_TOWN);
    const inView = towns.filter(({ geometry }) => view.contains(L.onMap(geometry.coordinates)));
    for (const { geometry, properties } of inView.slice(0, 3 * most)) {
      if (taken.length >= most) break;
      const place = L.onMap(geometry.coordinates);
      const { x, y } = map.latLngToContainerPoint(place);
      const room = L.bounds([x - 10, y - 15], [x + 16 + 6.5 * properties.name.length, y + 15]);
      if (taken.some((other) => other.intersects(room))) continue;
      taken.push(room);
      const icon = L.divIcon({
        className: "town",
        iconSize: [5, 5],
        html: html("span", null, properties.name),
      });
      L.marker(place, { icon, pane: "towns", interactive: false, keyboard: false }).addTo(labels);
    }
    hideCrowdedLabels(map);
  };
  map.on("moveend", label);
  label();
}
