// The one or two maps: keeps them on one place and one time.

import { byId } from "./dom.js";
import { anchorTime, pictureAt, rivalAgeMin, shownMinutes } from "./layers.js";
import * as L from "./leaflet.js";
import { Pane } from "./pane.js";
import { on, set, state } from "./state.js";
import { keepTiles } from "./tiles.js";

const PICTURES = [
  (minute) => pictureAt(minute, state.nowcast),
  (minute) => {
    const picture = pictureAt(minute, state.rival?.nowcast, -rivalAgeMin());
    return picture.kind === "forecast" ? { ...picture, problem: state.rival?.problem } : picture;
  },
];

const AT_ONCE = { animate: false };
const RETRY_S = 5;

const panes = [];
let drawnDomain = null;
let syncing = false;
let latestDraw = Promise.resolve();
let draws = 0;

export const mainMap = () => panes[0]?.map;

const isShown = () => state.about && panes.length > 0 && state.page === "map";

/** Settles once the newest picture is on the screen. */
export const drawn = () => latestDraw;

function arrange() {
  const wanted = state.about && state.legends ? (state.compare ? 2 : 1) : 0;
  const domain = `${state.about?.name} ${state.about?.version}`;
  const kept = domain === drawnDomain ? wanted : 0;
  for (const pane of panes.splice(kept)) pane.remove();
  drawnDomain = domain;
  while (state.page === "map" && panes.length < wanted) {
    const pane = new Pane(byId("panes"), PICTURES[panes.length], frameView);
    pane.map.on({ move: mirror, moveend: remember });
    panes.push(pane);
  }
  frameView();
}

/** Moves maps without their taking it for the user's doing. */
function quietly(move) {
  syncing = true;
  for (const { map } of panes) move(map);
  syncing = false;
}

function mirror({ target }) {
  if (syncing) return;
  quietly((map) => map === target || map.setView(target.getCenter(), target.getZoom(), AT_ONCE));
}

const describe = (map) => {
  const { lat, lng } = map.getCenter();
  return `${lat.toFixed(4)},${lng.toFixed(4)},${map.getZoom()}`;
};

function remember({ target }) {
  if (syncing) return;
  set({ centre: describe(target) });
  refresh();
}

/** Goes to the state's `centre`, or without one to the whole domain. */
function frameView() {
  if (!isShown()) return;
  const [lat, lon, zoom] = state.centre.split(",").map(Number);
  quietly((map) => {
    map.invalidateSize();
    if (![lat, lon, zoom].every(Number.isFinite)) map.fitBounds(L.domainBounds(), AT_ONCE);
    else if (describe(map) !== state.centre) map.setView([lat, lon], zoom, AT_ONCE);
  });
  refresh();
}

function draw() {
  const turn = ++draws;
  if (!isShown() || !anchorTime()) return;
  latestDraw = Promise.all(panes.map((pane) => pane.load(state.minute))).then((shows) => {
    if (turn === draws) for (const show of shows) show();
  });
}

/** After any change but that of the minute: other tiles are needed. */
function refresh() {
  if (!isShown() || !anchorTime()) return;
  const minutes = shownMinutes();
  const next = minutes.filter((minute) => minute >= state.minute);
  const inOrder = document.hidden ? [state.minute] : [...new Set([...next, ...minutes])];
  keepTiles(
    inOrder.flatMap((minute) => panes.flatMap((pane) => pane.rain.urls(pane.pictureAt(minute)))),
  );
  draw();
}

export function startMaps() {
  const layout = ["about", "legends", "compare", "page"];
  on(layout, arrange);
  on(["centre"], frameView);
  const onEachPane = (keys, redraw) =>
    on([...layout, ...keys], () => state.about && panes.forEach(redraw));
  onEachPane(["basemap"], (pane) => pane.drawBasemap());
  onEachPane(["gauges", "showGauges"], ({ marks }) => marks.drawGauges());
  onEachPane(["watches", "watchesRevision", "alerts", "showWatches"], ({ marks }) =>
    marks.drawWatches(),
  );
  onEachPane(["selected", "gauges"], ({ marks }) => marks.drawSelection());
  on(
    [...layout, "layer", "variant", "nowcast", "frames", "rival", "stale", "failure", "zone"],
    refresh,
  );
  on(["minute"], draw);
  on(
    ["second"],
    () => state.second % RETRY_S === 0 && panes.some((pane) => pane.lacksTiles) && draw(),
  );
  document.addEventListener("visibilitychange", refresh);
}
