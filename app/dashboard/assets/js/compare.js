// Puts the latest nowcast on show, with the right-hand map's: an earlier one, or another model's.

import { domainPath, get, newestOnly, pause, resultOf, send } from "./api.js";
import { MINUTE_MS, iso, ms } from "./format.js";
import { rivalAgeMin } from "./layers.js";
import { domainNow } from "./live.js";
import { on, set, state } from "./state.js";

const WAITING = { problem: "Working on it…" };
// The two maps move on together, unless that holds the latest back for longer than this.
const PATIENCE_MS = 8000;

async function findRival(latest) {
  const path = `${domainPath()}/nowcasts`;
  const issue_time = iso(ms(latest.issue_time) - rivalAgeMin() * MINUTE_MS);
  if (rivalAgeMin()) {
    const { nowcasts } = await get(path, { start: issue_time, end: issue_time, role: "served" });
    if (!nowcasts.length) throw new Error("None was issued at that time");
    return nowcasts.find(({ revision }) => revision === 1) ?? nowcasts[0];
  }
  const model = state.compare.replace(/^model:/, "");
  const { nowcast_id } = await resultOf(await send("POST", path, { model, issue_time }));
  return get(`${path}/${nowcast_id}`);
}

async function pairLatest() {
  const { latest, compare } = state;
  if (!(compare && latest)) return null;
  // One that has turned stale does not wait, or it would pass for current beside a fresh latest.
  if (!state.nowcast || domainNow() > ms(state.nowcast.stale_after)) set({ nowcast: latest });
  pause(PATIENCE_MS).then(() => {
    if (state.nowcast?.id !== state.latest?.id) set({ nowcast: state.latest, rival: WAITING });
  });
  return findRival(latest);
}

export function startComparing() {
  const update = newestOnly(pairLatest, (nowcast, error) =>
    set({ nowcast: state.latest, rival: error ? { problem: error.message } : { nowcast } }),
  );
  on(["compare", "domain"], () => set({ rival: WAITING }));
  on(["compare", "latest", "failure"], update);
}
