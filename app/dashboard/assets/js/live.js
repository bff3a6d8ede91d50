// Polls the service, and keeps the domain's clock running between its replies.

import { domainPath, get, pause } from "./api.js";
import { ms } from "./format.js";
import { NOTHING_YET, on, set, state } from "./state.js";

const POLL_MS = 5000;
const SLOW_POLL_MS = 30_000;

// What is remembered of the domain on show. A reply to an earlier visit is dropped.
let visit = {};
let polls = 0;
let published = 0;

export const lastContact = () => visit.contactMs;

/** From the service's clock, as the browser's may be wrong and a replay has its own. */
export const domainNow = () => (visit.nowMs ? visit.nowMs + Date.now() - visit.contactMs : null);

function tick() {
  const { latest } = state;
  const stale = !latest || visit.stale || domainNow() > ms(latest.stale_after);
  set({ second: state.second + 1, stale: Boolean(state.about && stale) });
}

async function fetchService() {
  const [{ domains }, legends] = await Promise.all([get("v1/domains"), get("v1/legends")]);
  const names = domains.map(({ name }) => name);
  if (!names.length) throw new Error("this key opens no domain");
  set({ domains: names, legends, domain: state.domain || names[0] });
}

/** Their states each time, and their shapes only when one has been edited. */
async function fetchWatches(path, own) {
  let { revision, features } = await get(`${path}/watches`, { geometry: Boolean(!own.shapes) });
  if (own.shapes && revision !== own.revision)
    ({ revision, features } = await get(`${path}/watches`));
  if (revision !== own.revision) {
    Object.assign(own, {
      revision,
      shapes: new Map(features.map(({ id, geometry }) => [id, geometry])),
    });
  }
  return features.map(({ id, properties }) => ({ id, ...properties }));
}

export const watchShape = (id) => visit.shapes?.get(id);

async function fetchCurrent(path, own) {
  const noneYet = (error) => (error.status === 404 ? null : Promise.reject(error));
  const [domain, latest, { frames }, watches, alerts] = await Promise.all([
    get(path),
    get(`${path}/nowcasts/latest`).catch(noneYet),
    get(`${path}/frames`, { limit: 130 }),
    fetchWatches(path, own),
    get(`${path}/alerts`),
  ]);
  const { name, version, bbox, step_min, horizon_min, replay, synthetic } = domain;
  return {
    clock: { nowMs: domain.now && ms(domain.now), contactMs: Date.now(), stale: latest?.stale },
    current: {
      about: { name, version, bbox, step_min, horizon_min, replay, synthetic },
      latest,
      frames: frames.map(({ time, revision }) => ({ time, revision })),
      watches,
      watchesRevision: own.revision,
      alerts: alerts.features.map(({ properties }) => properties),
    },
  };
}

async function fetchSlowChanging(path, own) {
  const [gauges, models] = await Promise.all([get(`${path}/stations`), get(`${path}/models`)]);
  if (own === visit) set({ gauges: gauges.features, models });
}

/** Once for each grid. The rain does not wait for it, and the next poll tries again. */
async function fetchBasemap(path, own, version) {
  own.basemapVersion = version;
  const basemap = await get(`${path}/basemap.geojson`).catch(() => null);
  if (!basemap) own.basemapVersion = null;
  else if (own === visit) set({ basemap: { ...basemap, version } });
}

async function poll() {
  const [own, turn] = [visit, ++polls];
  const isNewest = () => own === visit && turn >= published;
  try {
    if (!state.domains.length) await fetchService();
    if (own !== visit || own.domain !== state.domain) return;
    const path = domainPath();
    const { clock, current } = await fetchCurrent(path, own);
    if (!isNewest()) return;
    published = turn;
    const isSlowDue =
      current.latest?.id !== state.latest?.id || !(Date.now() - own.slowMs < SLOW_POLL_MS);
    Object.assign(own, clock);
    set(current);
    tick();
    const { version } = current.about;
    if (own.basemapVersion !== version) fetchBasemap(path, own, version);
    if (isSlowDue) {
      own.slowMs = undefined;
      await fetchSlowChanging(path, own);
      own.slowMs = Date.now();
    }
    if (isNewest()) set({ failure: null });
  } catch ({ message, status }) {
    if (isNewest()) set({ failure: { message, status } });
  }
}

/** After the user has changed something. */
export function pollAll() {
  visit.slowMs = undefined;
  return poll();
}

export async function startPolling() {
  on(["domain"], () => {
    visit = { domain: state.domain };
    set(NOTHING_YET);
    poll();
  });
  setInterval(tick, 1000);
  for (const event of ["online", "offline"]) addEventListener(event, poll);
  document.addEventListener("visibilitychange", () => document.hidden || poll());
  for (;;) {
    await pause(POLL_MS);
    await poll();
  }
}
