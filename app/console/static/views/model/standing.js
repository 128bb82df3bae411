// What others can change while a model's page is open: which versions exist, and which one serves.

import { ApiError, modelPath, read, send, versionsOf } from "../../api.js";

const POLL_MS = 3000;

export class Standing {
  versions = []; // None once the model is deleted.
  etag = null; // Read before the versions, so that it never vouches for more than the page has seen.
  isOutOfTouch = false;
  #followers = [];
  #signal;
  #model;
  #lastRefresh = Promise.resolve();
  #nextRefresh = null;
  #isLockedOut = false; // The user has declined to give a key, and is not asked every few seconds.

  /** `pinned` is the version that the address names, if it names one. */
  constructor(signal, id, pinned) {
    Object.assign(this, { id, pinned });
    this.#signal = signal;
  }

  /** The version on show, unless it is deleted. A new model of the same name starts its numbers again. */
  get shown() {
    const { version, created_at } = this.#model;
    return this.versions.find((each) => each.version === version && each.created_at === created_at);
  }

  get serving() {
    return this.versions.find(({ active }) => active);
  }

  /** The description of the version to show. From here on, changes are watched for. */
  async open() {
    const signal = this.#signal;
    const response = await send("GET", modelPath(this.id), { query: { version: this.pinned }, signal });
    this.#model = await read(response);
    await this.#readVersions(response);
    const timer = setInterval(() => this.#poll(), POLL_MS);
    signal.addEventListener("abort", () => clearInterval(timer));
    document.addEventListener("visibilitychange", () => this.#poll(), { signal });
    return this.#model;
  }

  /** Call `listener` now, and after each change. */
  follow(listener) {
    this.#followers.push(listener);
    listener(this);
  }

  /** A refresh that is under way may be older than what the caller knows, so another one follows it. */
  refresh() {
    return (this.#nextRefresh ??= this.#lastRefresh.then(() => {
      const refresh = this.#refresh();
      [this.#lastRefresh, this.#nextRefresh] = [refresh.catch(() => {}), null];
      return refresh;
    }));
  }

  /** Send a change, unless the model is no longer as it was at `etag`, when the user was asked. */
  async change(etag, method, path, json) {
    try {
      await send(method, path, { json, headers: { "If-Match": etag } });
    } catch (error) {
      if (error.code !== "precondition_failed") throw error;
      await this.refresh();
      const detail =
        "Someone changed this model in the meantime, so nothing was done. Look at its versions again.";
      throw new ApiError({ code: error.code, detail });
    }
  }

  async #readVersions(description) {
    const versions = await versionsOf(this.id, this.#signal);
    Object.assign(this, { versions, etag: description.headers.get("ETag") });
  }

  async #refresh() {
    const [etag, wasOutOfTouch] = [this.etag, this.isOutOfTouch];
    try {
      const headers = etag ? { "If-None-Match": etag } : {};
      const response = await send("GET", modelPath(this.id), { headers, signal: this.#signal });
      if (response.status !== 304) await this.#readVersions(response);
    } catch (error) {
      if (error.code !== "not_found") throw error;
      Object.assign(this, { versions: [], etag: null });
    }
    this.isOutOfTouch = this.#isLockedOut = false;
    if (this.etag !== etag || wasOutOfTouch) this.#tell();
  }

  #poll() {
    // While a dialog is open, the button that the focus will return to must stay.
    if (document.hidden || document.querySelector("dialog") || this.#isLockedOut) return;
    this.refresh().catch((error) => {
      if (this.#signal.aborted) return;
      this.#isLockedOut = ["unauthorized", "forbidden"].includes(error.code);
      if (this.isOutOfTouch) return;
      this.isOutOfTouch = true;
      this.#tell();
    });
  }

  #tell() {
    for (const listener of this.#followers) listener(this);
  }
}
