// All that the page shows: the view that the user chose, and what the service last said.

/** The part that a link restores. */
export const DEFAULT_VIEW = {
  domain: "",
  page: "map",
  layer: "rate",
  variant: "",
  compare: "",
  minute: 0, // of the picture, counted from the latest nowcast's issue time
  playing: !matchMedia("(prefers-reduced-motion: reduce)").matches,
  speed: 1,
  zone: "local",
  centre: "", // lat,lon,zoom
  selected: "", // point:lat,lon or gauge:name or watch:id
  showGauges: true,
  showWatches: true,
  days: 7,
  truth: "grid",
  threshold: 1,
};

/** The part that is about one domain, before its first reply. */
export const NOTHING_YET = {
  about: null, // the domain's description
  latest: null,
  nowcast: null, // the one on show: the latest, once its rival is at hand
  frames: [],
  gauges: [],
  watches: [],
  watchesRevision: null, // changes with their shapes
  alerts: [],
  models: null,
  basemap: null,
};

export const state = {
  ...DEFAULT_VIEW,
  ...NOTHING_YET,
  domains: [],
  legends: null,
  rival: null, // the right-hand map's { nowcast } or { problem }
  failure: null, // why the last poll failed
  stale: false,
  trouble: null, // the heading of the banner
  second: 0,
};

const listeners = [];
const changed = new Set();

export function set(changes) {
  for (const [key, value] of Object.entries(changes)) {
    if (JSON.stringify(state[key]) === JSON.stringify(value)) continue;
    state[key] = value;
    if (!changed.size) queueMicrotask(announce);
    changed.add(key);
  }
}

function announce() {
  const due = listeners.filter(({ keys }) => keys.some((key) => changed.has(key)));
  changed.clear();
  // Each in its own task, so that a fault in one cannot silence the banners.
  for (const { listener } of due) queueMicrotask(listener);
}

/** Calls `listener` now, and after each change to one of the `keys`. */
export function on(keys, listener) {
  listeners.push({ keys, listener });
  listener();
}

export const SEVERITIES = ["minor", "moderate", "severe", "extreme"];

/** What is selected, if it is of this kind. */
export const selected = (kind) =>
  state.selected.startsWith(`${kind}:`) ? state.selected.slice(kind.length + 1) : null;
