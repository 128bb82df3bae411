// The table that the user is working with. It outlives the training view, so that a failed fit can be mended.

import { ApiError } from "./api.js";

const MEDIA_TYPES = [
  [/\.(parquet|pq)$/, "application/vnd.apache.parquet"],
  [/\.(arrows?|feather|ipc)$/, "application/vnd.apache.arrow.stream"],
  [/\.json$/, "application/json"],
  [/\.(jsonl|ndjson)$/, "application/x-ndjson"],
  [/\.(xls[xmb]?|ods)$/, "application/vnd.ms-excel"], // The service tells the kinds apart by their bytes.
  [/$/, "text/csv"],
];

export class Draft {
  static current = null;
  /** By model id, a row of the table that this tab fitted it to, for the form to start from. */
  static firstRows = new Map();

  reading = {}; // Options such as `separator`.
  preview = null;
  target = null;
  uses = new Map(); // By column, "categorical" or "drop" where that was chosen.
  settings = {};

  /** `model` is the id to refit, if any. */
  constructor(file, model) {
    this.file = file;
    this.model = model;
    const name = file.name.toLowerCase();
    const type = MEDIA_TYPES.find(([pattern]) => pattern.test(name.replace(/\.gz$/, "")))[1];
    this.isCsv = type === "text/csv";
    this.isWorkbook = type === "application/vnd.ms-excel";
    this.headers = { "Content-Type": type, ...(name.endsWith(".gz") && { "Content-Encoding": "gzip" }) };
  }

  /** Take a preview, and start from the choices of the version that is being replaced, if there is one. */
  adopt(preview, previous) {
    const names = (table) => JSON.stringify(table?.columns.map(({ name }) => name));
    const sameColumns = names(preview) === names(this.preview);
    this.preview = preview;
    if (sameColumns) return;
    const { columns } = preview;
    this.target = (columns.find(({ name }) => name === previous?.target) ?? columns.at(-1)).name;
    this.uses.clear();
    const before = new Map(previous?.features.map(({ name, type }) => [name, type]));
    const isSameTable = columns.some(({ name }) => before.has(name));
    for (const { name, type, is_index } of columns) {
      if (is_index || (isSameTable && !before.has(name) && name !== this.target)) this.uses.set(name, "drop");
      else if (before.get(name) === "categorical" && type !== "categorical")
        this.uses.set(name, "categorical");
    }
  }

  /** The fit's query. Empty lists are sent too, or a refit would inherit ones that are not on the screen. */
  query() {
    const { task, preset, parameters = "" } = this.settings;
    const columns = (use) => {
      const names = [...this.uses.keys()].filter(
        (name) => name !== this.target && this.uses.get(name) === use,
      );
      return (names.length ? names : [""]).map((name) => [use, name]);
    };
    const lines = parameters.split("\n").filter((line) => line.trim());
    // The sheet on the screen is named, or the target or the last fit might lead to another.
    const sheet = this.preview.sheets?.length > 1 ? this.preview.sheet : null;
    return [
      ...Object.entries({ sheet, ...this.reading, target: this.target, task: task || null, preset: preset || null }),
      ...columns("drop"),
      ...columns("categorical"),
      ...lines.map(parameter),
    ];
  }

  firstRow() {
    return new Map(this.preview.columns.map(({ name, cells }) => [name, cells?.[0]]));
  }
}

function parameter(line) {
  const [, name, value] = line.match(/^\s*([^=\s]+)\s*=\s*(\S.*?)\s*$/) ?? [];
  if (!name)
    throw new ApiError({ detail: `Write each parameter on its own line as name = value, unlike “${line}”.` });
  return [name, value];
}
