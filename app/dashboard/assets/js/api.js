// Requests to the service. Paths are relative, so that they work behind a path prefix.

import { askForKey, storedKey } from "./key.js";
import { state } from "./state.js";

const TIMEOUT_MS = 15_000;

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const domainPath = () => `v1/domains/${encodeURIComponent(state.domain)}`;

export const withQuery = (path, query) => (query ? `${path}?${new URLSearchParams(query)}` : path);

/** The reply. A refusal is thrown, with the service's own words and its `status`. */
export async function request(path, options = {}) {
  const key = storedKey();
  const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const reply = await fetch(path, { ...options, headers, signal }).catch(() => {
    throw new Error("the service does not answer");
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && key === storedKey()) askForKey();
  const problem = await reply.json().catch(() => ({}));
  const error = new Error(problem.detail ?? `the service answers ${reply.status}`);
  throw Object.assign(error, { status: reply.status });
}

export const get = async (path, query) => (await request(withQuery(path, query))).json();

export async function send(method, path, body) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method, headers, body: JSON.stringify(body) })).json();
}

/** The result of a job, once it has run. */
export async function resultOf(job) {
  while (job.state !== "succeeded") {
    if (job.state === "failed") throw new Error(job.error);
    await pause(400);
    job = await get(`v1/jobs/${job.id}`);
  }
  return job.result;
}

/** Wraps a load so that only its newest call is shown, with its result or its error. */
export function newestOnly(load, show) {
  let calls = 0;
  return async () => {
    const call = ++calls;
    const [result, error] = await load().then(
      (result) => [result, null],
      (error) => [null, error],
    );
    if (call === calls) show(result, error);
  };
}
