// A file's answers to download and, where it has the target, a measure of them.

import { call, modelPath, send } from "../../api.js";
import { h } from "../../dom.js";
import { upload } from "../../files.js";
import { counted, level, number, percent } from "../../format.js";
import { card, field, select } from "../../widgets.js";
import { Options, decisionOptions } from "./options.js";
import { answerPanel } from "./panel.js";
import { finding, metricsTable, named, withUnit } from "./pieces.js";
import { fileChooser, save } from "./tables.js";

const REASONS = 3;
const KEEP = { name: "keep", input: { placeholder: "such as an id" } };
const RECORD = { name: "record", input: { placeholder: "a name", maxlength: 100 } };

/** `onRecord` is called when a score has been kept with the version. */
export function scoringCard(signal, model, onRecord) {
  const { id, version, classes } = model;
  let file;
  const forget = () => panel.ask(() => null);
  const options = new Options([KEEP, ...decisionOptions(model), RECORD], {}, forget);
  const panel = answerPanel(signal, (error) => options.reveal(error.message));
  const kinds = [
    ["predict", "Predictions"],
    classes && ["predict_proba", "Probabilities"],
    ["explain", `The ${REASONS} main reasons`],
  ].filter(Boolean);
  const kind = select({}, kinds);
  const request = (signal, query) => ({
    ...upload(file),
    query: { ...options.query, ...query, version },
    signal,
  });

  async function download(signal) {
    const route = kind.value;
    const undecided = route !== "predict" && { threshold: null, interval: null };
    const sent = request(signal, {
      ...undecided,
      record: null,
      monitor: false,
      top: route === "explain" ? REASONS : null,
    });
    sent.headers.Accept = "text/csv";
    const response = await send("POST", `${modelPath(id)}/${route}`, sent);
    const name = `${file.name.replace(/\.\w+(\.gz)?$/i, "")}-${id}-v${version}.csv`;
    await save(response, name);
    const text = finding(null, "Saved ", named(name), ", with a row for each of the file's.");
    return [text, options.warnings(JSON.parse(response.headers.get("Boostd-Warnings")))];
  }

  async function measure(signal) {
    const { record, interval } = options.query;
    const answer = await call("POST", `${modelPath(id)}/score`, request(signal, { keep: null }));
    if (record) onRecord();
    const columns = [
      ["This file", answer.metrics],
      model.validation && ["Held out", model.validation],
    ].filter(Boolean);
    return [
      finding(
        null,
        `Measured on ${counted(answer.n_samples, "row")}`,
        record && [", and recorded as ", named(record)],
        ".",
      ),
      metricsTable(model, "Metrics of the file", columns, { marksBest: false }),
      interval &&
        h(
          "p",
          {},
          `The ${level(interval)} intervals hold ${percent(answer.coverage)} of the targets, and are ${withUnit(model, number(answer.mean_width))} wide on average.`,
        ),
      options.warnings(answer.warnings),
    ];
  }

  const form = h(
    "div.stack.tight",
    { hidden: true },
    field("Answers", kind),
    options.element,
    h(
      "div.actions",
      {},
      h("button.primary", { onclick: () => panel.ask(download) }, "Download the answers"),
      h("button", { onclick: () => panel.ask(measure) }, "Measure"),
    ),
  );
  const chooser = fileChooser("Choose a file", (chosen) => {
    options.prepare((file = chosen));
    form.hidden = false;
    forget();
  });
  const note = "Download an answer for each row, or measure this version on labelled rows.";
  return {
    element: card("Score a file", note, h("div.well", {}, chooser.element), form, panel.element),
    set: (name, value) => options.set(name, value),
  };
}
