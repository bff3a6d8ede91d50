// Fetches tiles ahead of the loop and keeps them. An <img> alone could not send the key.

import { request } from "./api.js";

// Fewer than a browser's six connections, so that polling never waits behind tiles.
const AT_ONCE = 4;

const images = new Map();
const awaited = [];
let ahead = [];
let fetching = 0;

async function fetchImage(url) {
  const image = new Image();
  image.src = URL.createObjectURL(await (await request(url)).blob());
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  return image;
}

function start(url) {
  const forget = () => (images.delete(url), null);
  if (!images.has(url)) images.set(url, fetchImage(url).catch(forget));
  return images.get(url);
}

async function fetchInTurn() {
  fetching += 1;
  while (awaited.length || ahead.length) {
    const { url, resolve } = awaited.pop() ?? { url: ahead.pop() };
    const image = await start(url);
    resolve?.(image);
  }
  fetching -= 1;
}

function wake() {
  while (fetching < AT_ONCE && (awaited.length || ahead.length)) fetchInTurn();
}

/** The tile's image, or null if it cannot be had; the next call tries again. Newest first. */
export const tile = (url) =>
  images.get(url) ??
  new Promise((resolve) => {
    awaited.push({ url, resolve });
    wake();
  });

/** Fetches these in the background, in order, and lets go of all others. */
export function keepTiles(urls) {
  const wanted = new Set(urls);
  for (const url of images.keys()) if (!wanted.has(url)) images.delete(url);
  for (const { resolve } of awaited.splice(0)) resolve(null);
  ahead = urls.toReversed();
  wake();
}
