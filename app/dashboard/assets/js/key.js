// The API key. It lives in the browser's storage and travels only in the Authorization header.

import { byId } from "./dom.js";

// Services behind different path prefixes share an origin, and so its storage.
const NAME = `rainfront key ${location.pathname}`;

export const storedKey = () => sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME);

export function forgetKey() {
  sessionStorage.removeItem(NAME);
  localStorage.removeItem(NAME);
}

export function askForKey() {
  if (byId("key-dialog").open) return;
  byId("key-refused").hidden = !storedKey();
  byId("key-dialog").showModal();
}

export function startKey(whenEntered) {
  byId("key").form.addEventListener("submit", () => {
    forgetKey();
    const storage = byId("remember-key").checked ? localStorage : sessionStorage;
    storage.setItem(NAME, byId("key").value.trim());
    byId("key").value = "";
    whenEntered();
  });
  byId("forget-key").addEventListener("click", () => {
    forgetKey();
    location.reload();
  });
}
