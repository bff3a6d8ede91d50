// Leaflet, from its Python package. It reads a string as HTML, so give it elements.

import { state } from "./state.js";

export * from "../leaflet/leaflet-src.esm.js";

/** The [lat, lon] of a GeoJSON position, on the domain's side of the antimeridian. */
export function onMap([lon, lat]) {
  const [west, , east] = state.about.bbox;
  const middle = (west + east + (east < west ? 360 : 0)) / 2;
  return [lat, lon + 360 * Math.round((middle - lon) / 360)];
}

export const corners = (box) => [
  box.getSouthWest(),
  box.getNorthWest(),
  box.getNorthEast(),
  box.getSouthEast(),
];

export function domainBounds() {
  const [west, south, east, north] = state.about.bbox;
  return [
    [south, west],
    [north, east < west ? east + 360 : east],
  ];
}
