// The fit that the user is preparing: a file, and the choices made about it. What follows from them, such as
// which columns match the last fit's, is the service's to say, in a preview. A draft outlives the form, so that
// a failed fit can be mended.

import { ApiError, read, send } from "./api.js";
import { readingFor, upload } from "./files.js";
import { CONTROLS } from "./wording.js";

const COLUMN_OPTIONS = ["target", "weight", "exposure", "time", "group"];
const USES = ["drop", "categorical", "numeric", "text"]; // The options that list columns.
const PARAMS_WITH_CONTROLS = ["preset", "loss", "time_budget"];

export class Draft {
  static current = null;

  // Only what the user has chosen is kept here, and sent. An empty value clears the last fit's.
  name = null;
  reading = {};
  options = {};
  params = {};
  typed = null; // The other parameters, one a line.
  activate = "";

  preview = null; // The latest that succeeded.
  etag = null; // Of the model whose last fit it shows.
  isRead = false; // Whether it is of this file, read in this way.
  unmatched = new Set(); // Columns with a chosen use that this file lacks. The next file may have them.
  job = null;
  failure = null; // Why that job failed.
  #guess = null; // The target, until one is chosen.

  /** `model` is the id to refit, if any. */
  constructor(file, model) {
    this.file = file;
    this.model = model;
  }

  replaceFile(file) {
    this.file = file;
    this.reading = readingFor(file, this.reading);
    this.forgetRead();
  }

  forgetRead() {
    this.isRead = false;
    this.unmatched.clear();
  }

  option = (name) => String(this.options[name] ?? this.preview?.options[name] ?? "");
  param = (name) => this.params[name] ?? this.#lastParams[name] ?? (name === "preset" ? "auto" : "");
  useOf = (column) => USES.find((use) => this.#listed(use).includes(column)) ?? "";

  get typedParams() {
    const others = Object.entries(this.#lastParams).filter(([name]) => !PARAMS_WITH_CONTROLS.includes(name));
    return this.typed ?? others.map(([name, value]) => `${name} = ${value}`).join("\n");
  }

  setUse(column, chosen) {
    for (const use of USES) {
      const listed = this.#listed(use);
      if (listed.includes(column) === (use === chosen)) continue;
      this.options[use] = use === chosen ? [...listed, column] : listed.filter((each) => each !== column);
    }
  }

  setTarget(column) {
    // A target's type is its task, and the class and threshold were another target's.
    if (this.useOf(column) !== "drop") this.setUse(column, "");
    Object.assign(this.options, { target: column, positive: "", threshold: "" });
  }

  /** Ask for previews until one is of the very fit that `query` asks for. Yields whether each is that one. */
  async *check(signal) {
    for (let isFinal = false; !isFinal;) {
      const query = [...this.query(), ["model", this.model], ["partial", true]];
      const response = await send("POST", "tables/preview", { ...upload(this.file), query, signal });
      const preview = await read(response);
      signal.throwIfAborted();
      Object.assign(this, { preview, etag: response.headers.get("ETag"), isRead: true });
      const names = new Set(preview.columns.map(({ name }) => name));
      const changes = [this.#takeSpellings(names), this.#guessTarget(names)];
      yield (isFinal = !changes.includes(true));
    }
  }

  /** The fit's options and parameters, as pairs. */
  query() {
    const { task, ...options } = this.options;
    // The sheet on the screen is named, or the target or the last fit might lead to another.
    const sheet = this.isRead && this.preview.sheets?.length > 1 ? this.preview.sheet : this.reading.sheet;
    const given = { ...this.reading, sheet, task: task || null, target: this.#guess, ...options };
    const values = (value) => {
      const matched = Array.isArray(value) ? value.filter((name) => !this.unmatched.has(name)) : [value];
      return matched.length ? matched : [""];
    };
    return [
      ...Object.entries(given).flatMap(([name, value]) => values(value).map((each) => [name, each])),
      ...this.#changedParams(),
    ];
  }

  get #lastParams() {
    return this.preview?.last_fit?.params ?? {};
  }

  #listed(use) {
    return this.options[use] ?? this.preview?.options[use] ?? [];
  }

  #changedParams() {
    const last = new Map(Object.entries(this.#lastParams));
    const shown = new Map([
      ...[...last.keys()].map((name) => [name, ""]),
      ...PARAMS_WITH_CONTROLS.map((name) => [name, this.param(name)]),
      ...parseLines(this.typedParams),
    ]);
    // Until a refit's first preview, the preset on show is not known to be the one that it would inherit.
    if (this.model && !this.preview && !this.params.preset) shown.delete("preset");
    return [...shown].filter(([name, value]) => value !== (last.get(name) ?? ""));
  }

  /** Name the chosen columns as this file does. Returns whether any were newly found to be absent. */
  #takeSpellings(names) {
    const [settled, before] = [this.preview.options, this.unmatched.size];
    for (const name of COLUMN_OPTIONS) if (this.options[name]) this.options[name] = settled[name];
    for (const use of USES.filter((each) => this.options[each])) {
      const withheld = this.options[use].filter((name) => this.unmatched.has(name));
      this.options[use] = [...new Set([...(settled[use] ?? []), ...withheld])];
      for (const name of this.options[use]) if (!names.has(name)) this.unmatched.add(name);
    }
    return this.unmatched.size > before;
  }

  /** Where nothing names a target, take the last column. Returns whether that has just been done. */
  #guessTarget(names) {
    const { options, task, columns } = this.preview;
    const isInherited = options.target != null && this.#guess === null;
    if (this.options.target || isInherited || task || names.has(options.target)) return false;
    const before = this.#guess;
    return (this.#guess = columns.at(-1).name) !== before;
  }
}

function parseLines(text) {
  const refuse = (detail) => {
    throw new ApiError({ detail });
  };
  const params = new Map();
  for (const line of text.split("\n").filter((each) => each.trim())) {
    const [, name, value] = line.match(/^\s*(\w+)\s*=\s*(\S.*?)\s*$/) ?? [];
    if (!name) refuse(`In \`params\`, write one a line as name = value, unlike ${JSON.stringify(line)}.`);
    if (Object.hasOwn(CONTROLS, name)) refuse(`Take ${name} out of \`params\`, and use \`${name}\`.`);
    if (params.has(name)) refuse(`${name} is in \`params\` twice. Keep one.`);
    params.set(name, value);
  }
  return params;
}
