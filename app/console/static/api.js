// The public HTTP API, which is all that the console uses.

import { credentials } from "./key.js";

export class ApiError extends Error {
  /** A problem has a `message` where its `detail` ends in advice on writing HTTP requests. */
  constructor({ detail, message = detail, code }) {
    super(message);
    this.code = code;
  }
}

export const modelPath = (id) => `models/${encodeURIComponent(id)}`;
export const PENDING = ["queued", "running"];
export const isPending = (job) => PENDING.includes(job.status);

/** `query` is an object, or a list of pairs. Entries without a value are left out. */
export function urlOf(path, query = {}) {
  const url = new URL(path, document.baseURI);
  const pairs = Array.isArray(query) ? query : Object.entries(query);
  url.search = new URLSearchParams(pairs.filter(([, value]) => value != null));
  return url;
}

/** A successful response. It asks for the key, and tries again, for as long as that is what is wrong. */
export async function send(method, path, options = {}) {
  const { query, json, body = JSON.stringify(json), signal } = options;
  const { key, askForKey } = credentials();
  const headers = {
    ...(json && { "Content-Type": "application/json" }),
    ...(key && { Authorization: `Bearer ${key}` }),
    ...options.headers,
  };
  const response = await fetch(urlOf(path, query), {
    method,
    headers,
    body,
    signal,
    cache: "no-store",
  }).catch((error) => {
    if (error.name === "AbortError") throw error;
    const file = body instanceof File ? ", or the file has changed since it was chosen" : "";
    throw new ApiError({ code: "unreachable", detail: `The service does not answer${file}.` });
  });
  if (response.ok || response.status === 304) return response;

  const problem = await response.json().catch(() => ({}));
  problem.detail ??= `Something other than the service answered, with status ${response.status}.`;
  const needsKey = response.status === 401 || (response.status === 403 && key);
  if (needsKey && (await askForKey(problem.message ?? problem.detail))) return send(method, path, options);
  throw new ApiError(problem);
}

export const read = async (response) => parse(await response.text());
export const call = async (...request) => read(await send(...request));

/** A model's versions, oldest first, or none if there is no such model. */
export const versionsOf = (id, signal) =>
  call("GET", `${modelPath(id)}/versions`, { signal }).then(
    ({ versions }) => versions,
    (error) => (error.code === "not_found" ? [] : Promise.reject(error)),
  );

/** The latest fits with any of these statuses, of one model or of all. */
export async function fitsThatAre(statuses, { model, signal }) {
  const pageOf = (status) => call("GET", "jobs", { query: { status, model, kind: "fit" }, signal });
  const jobs = (await Promise.all(statuses.map(pageOf))).flatMap((page) => page.jobs);
  return [...new Map(jobs.map((job) => [job.id, job])).values()]; // One may have moved on between the pages.
}

/** A job's states until it ends. This reads the stream itself because EventSource cannot send a key. */
export async function* watch(id, signal) {
  for (;;) {
    const response = await send("GET", `jobs/${encodeURIComponent(id)}/events`, { signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    const next = () => reader.read().catch(() => ({ done: true }));
    for (let piece, pending = ""; !(piece = await next()).done;) {
      const events = (pending + piece.value).split("\n\n");
      pending = events.pop();
      if (!events.length) continue;
      const job = parse(events.at(-1).slice("data:".length)); // Each event is the whole job.
      yield job;
      if (!isPending(job)) return;
    }
    await new Promise((resolve) => setTimeout(resolve, 1000)); // The stream broke: connect again.
  }
}

/** A label of more digits than a float holds stays text, instead of being shown rounded. */
const parse = (text) =>
  JSON.parse(text, (_, value, context) =>
    Math.abs(typeof value === "number" && value) > Number.MAX_SAFE_INTEGER && /^-?\d+$/.test(context?.source)
      ? context.source
      : value,
  );
