// Keeps the view in the address after the #, which browsers do not send to any server.

import { DEFAULT_VIEW, on, set, state } from "./state.js";

const KEYS = Object.keys(DEFAULT_VIEW);

function parse(text, fallback) {
  if (text === null) return fallback;
  if (typeof fallback === "boolean") return text === "true";
  if (typeof fallback === "number") return Number.isFinite(+text) ? +text : fallback;
  return text;
}

function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  const view = Object.fromEntries(
    KEYS.map((key) => [key, parse(given.get(key), DEFAULT_VIEW[key])]),
  );
  set({ ...view, domain: view.domain || state.domain });
}

function write() {
  const kept = KEYS.filter((key) => state[key] !== DEFAULT_VIEW[key]);
  const pairs = kept
    .filter((key) => key !== "minute" || !state.playing)
    .map((key) => [key, state[key]]);
  const hash = `#${new URLSearchParams(pairs)}`.replaceAll("%2C", ",").replaceAll("%3A", ":");
  if (hash !== location.hash) history.replaceState(null, "", hash);
}

export function startLink() {
  read();
  addEventListener("hashchange", read);
  // Safari throws after 100 changes of address in half a minute, which scrubbing would reach.
  let pending = null;
  on(KEYS, () => {
    pending ??= setTimeout(() => {
      pending = null;
      write();
    }, 350);
  });
}
