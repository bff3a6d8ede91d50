// Draws attention to an alert until someone acknowledges it: a banner, the tab's title, a chime.

import { domainPath, send, withQuery } from "./api.js";
import { byId, fill, html, notify } from "./dom.js";
import { ms } from "./format.js";
import { pollAll, watchShape } from "./live.js";
import { mainMap } from "./maps.js";
import { shapeOnMap } from "./marks.js";
import { SEVERITIES, on, set, state } from "./state.js";

const CHIME_EVERY_MS = 20_000;
const SOUND_SETTING = "rainfront sound";

let audio = null;
let chimed = { which: "", ms: 0 };

export const byUrgency = (a, b) =>
  a.acknowledged - b.acknowledged ||
  SEVERITIES.indexOf(b.severity) - SEVERITIES.indexOf(a.severity) ||
  ms(b.raised_time) - ms(a.raised_time);

const unacknowledged = () => state.alerts.filter((alert) => !alert.acknowledged).sort(byUrgency);

/** With the version on screen, so that an escalation is not acknowledged unseen. */
export function acknowledge({ alert_id, version }) {
  const path = withQuery(`${domainPath()}/alerts/${encodeURIComponent(alert_id)}/acknowledge`, {
    version,
  });
  send("POST", path).catch(notify).then(pollAll);
}

export const acknowledgeFirst = () => unacknowledged().slice(0, 1).forEach(acknowledge);

export function showWatch(id) {
  set({ selected: `watch:${id}`, page: "map", showWatches: true });
  const [map, bounds] = [mainMap(), shapeOnMap(watchShape(id)).getBounds()];
  if (map && bounds.isValid() && !map.getBounds().contains(bounds)) map.panTo(bounds.getCenter());
}

function drawBanner() {
  const [first, ...others] = unacknowledged();
  const banner = byId("alarm");
  banner.hidden = !first;
  banner.className = `banner ${first?.severity ?? ""}`;
  fill(
    banner,
    first && [
      html("span", null, first.headline, others.length > 0 && ` (+${others.length} more)`),
      html(
        "button",
        { class: "show", "data-watch": first.watch_id, onclick: () => showWatch(first.watch_id) },
        "Show",
      ),
      html(
        "button",
        { "data-alert": `${first.alert_id}.${first.version}`, onclick: () => acknowledge(first) },
        "Acknowledge",
      ),
    ],
  );
}

function drawTitle() {
  const count = unacknowledged().length;
  const parts = [
    count && `⚠ ${count} new alert${count > 1 ? "s" : ""}`,
    state.trouble,
    state.domain,
    "Rainfront",
  ];
  document.title = parts.filter(Boolean).join(" · ");
}

function chime() {
  audio ??= new AudioContext();
  audio.resume();
  if (audio.state !== "running") return; // until the user has touched the page
  for (const [index, frequency] of [880, 660].entries()) {
    const start = audio.currentTime + 0.25 * index;
    const [tone, volume] = [new OscillatorNode(audio, { frequency }), new GainNode(audio)];
    volume.gain.setValueAtTime(0.25, start).exponentialRampToValueAtTime(0.001, start + 0.6);
    tone.connect(volume).connect(audio.destination);
    tone.start(start);
    tone.stop(start + 0.6);
  }
}

function chimeIfDue() {
  const which = unacknowledged()
    .map(({ alert_id, severity }) => alert_id + severity)
    .join();
  const isDue = which !== chimed.which || Date.now() - chimed.ms > CHIME_EVERY_MS;
  if (!(which && isDue && byId("sound").checked)) return;
  chimed = { which, ms: Date.now() };
  chime();
}

export function startAlarm() {
  byId("sound").checked = localStorage.getItem(SOUND_SETTING) === "true";
  byId("sound").addEventListener("change", ({ target }) => {
    localStorage.setItem(SOUND_SETTING, target.checked);
    if (target.checked) chime();
  });
  on(["alerts"], drawBanner);
  on(["alerts", "trouble", "domain"], drawTitle);
  on(["second"], chimeIfDue);
}
