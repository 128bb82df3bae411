// From a file to a started fit: a new model or, given its id, a model's next version.

import { call, modelPath } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { Draft } from "../draft.js";
import { counted } from "../format.js";
import { go, toJob, toTraining } from "../routes.js";
import { ask, attempt, card, fault, field, heading, select, warnings } from "../widgets.js";
import { columnChoices } from "./columns.js";
import { dropzone } from "./dropzone.js";

const TASKS = [
  ["", "From the target"],
  ["classification", "Classification"],
  ["regression", "Regression"],
  ["ranking", "Ranking"],
];
const PRESETS = [
  ["auto", "auto: needs no tuning"],
  ["classic", "classic: as scikit-learn"],
  ["leafwise", "leafwise: as LightGBM"],
  ["depthwise", "depthwise: as XGBoost"],
  ["symmetric", "symmetric: as CatBoost"],
];
const hasLayout = (draft) => draft.isCsv || draft.isWorkbook;
const READING = [
  {
    name: "separator",
    title: "Separator",
    choices: ["comma", "semicolon", "tab", "pipe", "space"],
    fits: (draft) => draft.isCsv,
  },
  { name: "header", title: "First row is a header", choices: ["true", "false"], fits: hasLayout },
  { name: "decimal", title: "Decimal mark", choices: ["point", "comma"] },
  { name: "date_order", title: "Date order", choices: ["dmy", "mdy", "ymd"] },
];

export async function trainingView(signal, model) {
  // For a new model too there is a request, so that a key is asked for before a file is uploaded.
  const known = await (model
    ? call("GET", modelPath(model), { signal })
    : call("GET", "models", { query: { limit: 1 }, signal }));
  const title = model ? `Retrain ${model}` : "Train a model";
  const choose = (file) => {
    Draft.current = file && new Draft(file, model);
    go(toTraining(model));
  };
  const draft = Draft.current;
  if (!draft || draft.model !== model) {
    const note = model && `Version ${known.version} keeps serving until the new one is ready.`;
    return h("div.narrow", {}, heading(title, note), dropzone(choose, { withSample: !model }));
  }
  return [
    heading(title, draft.file.name, h("button", { onclick: () => choose(null) }, "Use another file")),
    workbench(signal, draft, model && known),
  ];
}

function workbench(signal, draft, previous) {
  const columns = h("div.stack");
  const sheets = h("div.stack", { hidden: true });
  const submit = h("button.primary.wide");
  const retitle = () =>
    fill(submit, h("span", {}, draft.preview ? `Train to predict ${draft.target}` : "Train"));
  let reading = new AbortController();

  function showColumns() {
    const { n_rows, columns: all, warnings: notes } = draft.preview;
    const size = `${counted(n_rows, "row")} and ${counted(all.length, "column")}`;
    fill(
      columns,
      warnings(notes),
      card("Columns", `${size}. Pick the one to predict.`, columnChoices(draft, retitle)),
    );
    if (sheets.hidden && draft.preview.sheets?.length > 1) {
      fill(sheets, sheetChoice(draft, read));
      sheets.hidden = false;
    }
    options.open ||= all.some(({ error }) => error);
    announce(`Read ${size}.`);
    submit.disabled = false;
    retitle();
  }

  async function read() {
    reading.abort();
    reading = new AbortController();
    submit.disabled = true;
    fill(columns, h("div.card.waiting", {}, h("span.spinner"), "Reading the table…"));
    const { file: body, headers, reading: query } = draft;
    try {
      const request = { body, headers, query, signal: AbortSignal.any([signal, reading.signal]) };
      draft.adopt(await call("POST", "tables/preview", request), previous);
      showColumns();
    } catch (error) {
      if (error.name === "AbortError") return;
      draft.preview = null;
      options.open = true;
      retitle();
      fill(columns, fault(error, h("button", { onclick: read }, "Try again")));
    }
  }

  const options = readingOptions(draft, read);
  retitle();
  if (draft.preview) showColumns();
  else read();
  return h("div.split", {}, h("div.stack", {}, sheets, columns, options), settings(draft, submit));
}

function sheetChoice(draft, read) {
  const onchange = (event) => {
    draft.reading.sheet = event.target.value;
    read();
  };
  const names = draft.preview.sheets.map((name) => [name, name]);
  return h("div.card", {}, field("Sheet", select({ onchange }, names, draft.preview.sheet)));
}

function readingOptions(draft, read) {
  const change = (name) => (event) => {
    draft.reading[name] = event.target.value || null;
    read();
  };
  const choice = ({ name, title, choices }) => {
    const all = [["", "detect"], ...choices.map((value) => [value, value])];
    return field(title, select({ onchange: change(name) }, all, draft.reading[name]));
  };
  const typed = (name, attributes) =>
    h("input", { ...attributes, spellcheck: "false", value: draft.reading[name], onchange: change(name) });
  return h(
    "details.card",
    {},
    h("summary", {}, "How to read the file"),
    h(
      "div.fields",
      {},
      READING.filter(({ fits }) => fits?.(draft) ?? true).map(choice),
      hasLayout(draft) &&
        field("Rows to skip", typed("skip_rows", { type: "number", min: 0, placeholder: "detect" })),
      draft.isCsv && field("Encoding", typed("encoding", { placeholder: "such as windows-1250" })),
      field("Also missing", typed("missing", { placeholder: "such as -999, unknown" })),
    ),
  );
}

function settings(draft, submit) {
  const { settings, model, file } = draft;
  settings.id ??= model ?? idFrom(file.name);
  const kept = (name) => ({ oninput: (event) => (settings[name] = event.target.value) });
  const id = h("input", {
    ...kept("id"),
    value: settings.id,
    required: true,
    readonly: !!model,
    spellcheck: "false",
  });
  const presets = [["", model ? "As in the last fit" : "Default"], ...PRESETS];
  const placeholder = "n_estimators = 300\nlearning_rate = 0.05";
  const parameters = h(
    "textarea",
    { ...kept("parameters"), rows: 3, placeholder, spellcheck: "false" },
    settings.parameters,
  );
  const hint = model
    ? "Left alone, the preset and parameters are the last fit's."
    : "The default preset is auto, or classic once you tune the model here.";
  const faults = h("div");
  return card(
    "Model",
    null,
    h(
      "form.stack",
      { onsubmit: attempt(faults, () => start(draft)) },
      field("Name", id),
      field("Task", select(kept("task"), TASKS, settings.task)),
      field("Preset", select(kept("preset"), presets, settings.preset)),
      field("Parameters", parameters, hint),
      faults,
      submit,
    ),
  );
}

async function start(draft) {
  const id = draft.settings.id.trim();
  const request = {
    body: draft.file,
    query: draft.query(),
    headers: { ...draft.headers, Prefer: "respond-async" },
  };
  // A name that is taken must not silently replace the model that others are calling.
  const isTaken =
    !draft.model &&
    (await call("GET", `${modelPath(id)}/versions`).then(
      () => true,
      () => false,
    ));
  if (isTaken) {
    const text = `There is already a model called ${id}. This fit would serve in its place, and keep its parameters unless you gave any.`;
    if (!(await ask("Add a version?", h("p", {}, text), "Add a version"))) return;
  } else if (!draft.model) {
    request.headers["If-None-Match"] = "*";
  }
  draft.job = (await call("PUT", modelPath(id), request)).id;
  go(toJob(draft.job));
}

function idFrom(fileName) {
  const stem = fileName
    .replace(/(\.\w+)?(\.gz)?$/, "")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "");
  return (stem.toLowerCase().match(/[a-z0-9]+/g) ?? ["model"]).join("-").slice(0, 64);
}
