// From a file to a started fit: a new model or, given its id, a model's next version.

import { call, modelPath } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { Draft } from "../draft.js";
import { takes } from "../files.js";
import { counted } from "../format.js";
import { latestWithin, pause } from "../latest.js";
import { go, toTraining } from "../routes.js";
import { attempt, card, fault, field, heading, select } from "../widgets.js";
import { CONTROLS, optionsIn } from "../wording.js";
import { dropzone } from "./dropzone.js";
import { readingOptions } from "./reading.js";
import { columnsCard } from "./training/columns.js";
import { refitCard } from "./training/refit.js";
import { settingsFields } from "./training/settings.js";
import { nameField, start } from "./training/start.js";

const PAUSE_MS = 150; // Each check uploads the file, so a run of changes gets only one.

export async function trainingView(signal, model) {
  // For a new model too there is a request, so that a key is asked for before a file is uploaded.
  const known = await (model
    ? call("GET", `${modelPath(model)}/versions`, { signal })
    : call("GET", "models", { query: { limit: 1 }, signal }));
  const title = model ? `Retrain ${model}` : "Train a model";
  const begin = (file) => {
    Draft.current = file && new Draft(file, model);
    go(toTraining(model));
  };
  const draft = Draft.current;
  if (!draft || draft.model !== model) {
    const serving = known.versions?.find(({ active }) => active);
    const note = serving && `Version ${serving.version} keeps serving until the new one is ready.`;
    return h("div.narrow", {}, heading(title, note), dropzone(begin, { withSample: !model }));
  }
  const replace = () => {
    if (!input.files.length) return;
    draft.replaceFile(input.files[0]);
    go(toTraining(model));
  };
  const input = h("input", { type: "file", hidden: true, onchange: replace });
  return [
    heading(
      title,
      draft.file.name,
      h("button.quiet", { onclick: () => begin(null) }, "Start over"),
      h("button", { onclick: () => input.click() }, "Use another file"),
      input,
    ),
    workbench(signal, draft),
  ];
}

/** Every choice asks the service for a new preview. Each part then updates itself in place, keeping the focus. */
function workbench(signal, draft) {
  const [unread, sheet, refit, reading, refusal] = [h("div"), h("div"), h("div"), h("div"), h("div")];
  const nextSignal = latestWithin(signal);
  const columns = columnsCard(draft, change);
  const settings = settingsFields(draft, change);
  const label = h("span");
  const submit = h("button.primary.wide", {}, label);
  const form = h(
    "form.stack",
    { onsubmit: attempt(refusal, train) },
    nameField(signal, draft),
    settings.element,
    refusal,
    submit,
  );
  const bench = h(
    "div.split",
    {},
    h("div.stack", {}, sheet, unread, refit, columns.element, reading),
    card("Model", null, form),
  );
  let checked; // Resolves to the reason why the fit would be refused, if there is one.
  let isRefused = false;
  let inherited; // The reading options of the last fit, as their card shows them.

  function change(delay = PAUSE_MS) {
    draft.failure = null;
    settings.update();
    check(delay);
  }

  function reread() {
    draft.forgetRead();
    change();
  }

  function check(delay) {
    const latest = nextSignal();
    showTable();
    bench.ariaBusy = true;
    isRefused = false;
    checked = previews(delay, latest).catch((error) => error);
    checked.then((error) => latest.aborted || conclude(error));
  }

  async function previews(delay, latest) {
    await pause(delay, latest);
    for await (const isFinal of draft.check(latest)) {
      columns.update(isFinal);
      settings.update();
      showTable();
    }
    return draft.preview.error && new Error(draft.preview.error);
  }

  function showTable() {
    const { isRead, preview } = draft;
    const target = isRead && draft.option("target");
    label.textContent = target ? `Train to predict ${target}` : "Train";
    submit.disabled = columns.element.hidden = refit.hidden = !isRead;
    fill(unread, !isRead && h("div.card.waiting", {}, h("span.spinner"), "Reading the table…"));
    if (isRead) fill(refit, refitCard(draft));
    if (isRead && !sheet.querySelector("select"))
      fill(sheet, preview.sheets?.length > 1 && sheetChoice(draft, reread));
    const kept = preview?.last_fit?.reading ?? {};
    if (inherited === JSON.stringify(kept)) return;
    inherited = JSON.stringify(kept);
    fill(reading, readingOptions(draft.file, draft.reading, reread, kept));
  }

  function conclude(error) {
    bench.ariaBusy = false;
    isRefused = Boolean(error);
    const shown = error || draft.failure;
    fill(refusal, draft.isRead && shown && fault(shown));
    if (draft.isRead) {
      const { n_rows, columns: all } = draft.preview;
      announce(`Read ${counted(n_rows, "row")} and ${counted(all.length, "column")}.`);
    } else {
      fill(unread, fault(error, h("button", { onclick: reread }, "Try again")));
      reading.firstChild.open = true;
      if (takes(draft.file, "sheet") && !sheet.firstChild) fill(sheet, sheetChoice(draft, reread));
    }
    const faults = [shown?.message, ...(draft.preview?.columns ?? []).map((column) => column.error)];
    for (const name of faults.filter(Boolean).flatMap(optionsIn)) {
      bench.querySelector(`details:has([name="${CSS.escape(name)}"])`)?.setAttribute("open", "");
    }
  }

  async function train() {
    if (isRefused) check(0); // The cause may have passed, as a lost connection does.
    let awaited, error;
    while (awaited !== checked) error = await (awaited = checked); // A choice made meanwhile counts too.
    if (error) throw error;
    await start(signal, draft).catch((refused) => {
      if (refused.code !== "precondition_failed" || !draft.model) throw refused;
      draft.failure = new Error(
        `${refused.message} This page now shows its latest settings. Check them, and train.`,
      );
      check(0);
    });
  }

  if (draft.isRead) columns.update(true);
  settings.update();
  check(0);
  return bench;
}

/** A workbook that could not be read has not told its sheets, so then the name is typed. */
function sheetChoice(draft, onChange) {
  const onchange = (event) => {
    draft.reading.sheet = event.target.value || null;
    onChange();
  };
  const control = draft.isRead
    ? select(
        { onchange },
        draft.preview.sheets.map((name) => [name, name]),
        draft.preview.sheet,
      )
    : h("input", { onchange, value: draft.reading.sheet, placeholder: "the first with a table" });
  return h("div.card", {}, field(CONTROLS.sheet, control));
}
