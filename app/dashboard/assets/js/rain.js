// The rain on a map: one canvas, repainted only when every tile of a picture is at hand.
// So the loop cannot flicker, or show parts of two times together.

import * as L from "./leaflet.js";
import { state } from "./state.js";
import { tile } from "./tiles.js";

const TILE_PX = 256;
const HATCH_PX = 8;
const NOT_LOADED = { stroke: false, fillColor: "#c9ced4", fillOpacity: 0.7 };

export class RainLayer {
  constructor(map) {
    this.map = map;
    this.canvas = document.createElement("canvas");
    // This overlay takes any element, and keeps it in place through zooms.
    this.overlay = L.svgOverlay(this.canvas, L.domainBounds(), { pane: "rain" }).addTo(map);
    const renderer = L.svg({ pane: "rain", padding: 1 });
    this.veil = L.polygon([], { ...NOT_LOADED, renderer, interactive: false }).addTo(map);
    this.#veilBeyond(null);
  }

  /** What has not been painted, as after a drag of the map, must not look dry. */
  #veilBeyond(painted) {
    const domain = L.latLngBounds(L.domainBounds());
    const clamp = ({ lat, lng }) => [
      Math.min(Math.max(lat, domain.getSouth()), domain.getNorth()),
      Math.min(Math.max(lng, domain.getWest()), domain.getEast()),
    ];
    this.veil.setLatLngs([L.corners(domain), ...(painted ? [L.corners(painted).map(clamp)] : [])]);
  }

  /** The tiles that cover the domain's share of the view, and their place in the mosaic. */
  #cover() {
    const z = Math.max(0, Math.floor(this.map.getZoom() + 0.4));
    const [view, domain] = [this.map.getBounds(), L.latLngBounds(L.domainBounds())].map((box) =>
      L.bounds(this.map.project(box.getNorthWest(), z), this.map.project(box.getSouthEast(), z)),
    );
    const span = (axis) => [
      Math.floor(
        Math.max(view.min[axis], domain.min[axis], axis === "y" ? 0 : -Infinity) / TILE_PX,
      ),
      Math.ceil(Math.min(view.max[axis], domain.max[axis]) / TILE_PX),
    ];
    const [[left, right], [top, bottom]] = [span("x"), span("y")];
    const cells = [];
    for (let y = top; y < bottom; y++) {
      for (let x = left; x < right; x++) {
        cells.push({ z, x: x & (2 ** z - 1), y, at: [(x - left) * TILE_PX, (y - top) * TILE_PX] });
      }
    }
    const corner = (x, y) => this.map.unproject([x * TILE_PX, y * TILE_PX], z);
    return {
      cells,
      size: [right - left, bottom - top].map((tiles) => Math.max(0, tiles) * TILE_PX),
      bounds: L.latLngBounds(corner(left, top), corner(right, bottom)),
    };
  }

  urls(picture) {
    return picture.tiles
      ? this.#cover().cells.map((cell) => L.Util.template(picture.tiles, cell))
      : [];
  }

  /** Fetches a picture. Gives whether it is `whole`, and a function to `paint` it. */
  async load(picture) {
    const cover = this.#cover();
    const images = await Promise.all(this.urls(picture).map(tile));
    return { whole: images.every(Boolean), paint: () => this.#paint(cover, images) };
  }

  #paint({ cells, size, bounds }, images) {
    const [width, height] = size;
    if (this.canvas.width !== width || this.canvas.height !== height) {
      Object.assign(this.canvas, { width, height });
    }
    if (!this.overlay.getBounds().equals(bounds)) {
      this.overlay.setBounds(bounds);
      this.#veilBeyond(bounds);
    }
    const context = this.canvas.getContext("2d");
    context.clearRect(0, 0, width, height);
    for (const [index, { at }] of cells.entries()) {
      if (images[index]) {
        context.drawImage(images[index], ...at);
      } else {
        context.fillStyle = context.createPattern(hatch(), "repeat");
        context.fillRect(...at, TILE_PX, TILE_PX);
      }
    }
  }
}

/** A missing tile is unknown, and must not look dry. */
function hatch() {
  const { colour, hatch_colour } = state.legends.unknown;
  const canvas = new OffscreenCanvas(HATCH_PX, HATCH_PX);
  const context = canvas.getContext("2d");
  context.fillStyle = colour;
  context.fillRect(0, 0, HATCH_PX, HATCH_PX);
  context.fillStyle = hatch_colour;
  for (let x = 0; x < HATCH_PX; x++) context.fillRect(x, HATCH_PX - 1 - x, 1, 1);
  return canvas;
}
