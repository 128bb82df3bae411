// Whether recent requests, or a file, still look like the training data.

import { call, modelPath } from "../../api.js";
import { h } from "../../dom.js";
import { upload } from "../../files.js";
import { finder } from "../../finder.js";
import { count, counted, percent } from "../../format.js";
import { bar, card } from "../../widgets.js";
import { Options } from "./options.js";
import { answerPanel } from "./panel.js";
import { absent, finding, share } from "./pieces.js";
import { fileChooser } from "./tables.js";

const SHOWN = 5;
const PERIOD = { name: "hours", values: ["0", "168"], blank: "the last day" };
const CHANGES = {
  spread: "another spread",
  levels: "another mix",
  longer: "longer texts",
  shorter: "shorter texts",
  length: "other lengths",
  words: "other words",
};

export function driftCard(signal, { id, version }) {
  const path = `${modelPath(id)}/drift`;
  let file;
  const period = new Options([PERIOD], {}, showLive);
  const reading = new Options([], {}, showFile);
  const panel = answerPanel(signal, (error) => reading.reveal(error.message));
  const chooser = fileChooser("Check a file", (chosen) => {
    reading.prepare((file = chosen));
    showFile();
  });
  const controls = h(
    "div.controls",
    {},
    period.element,
    h("button", { onclick: showLive }, "Check requests"),
    chooser.element,
  );

  function showLive() {
    chooser.clear();
    reading.element.hidden = true;
    panel.ask(async (signal) => {
      try {
        const answer = await call("GET", path, { query: { ...period.query, version }, signal });
        if (answer.n_rows) return report(answer, `${counted(answer.n_rows, "recent row")}`);
        return absent("This version has had no requests in that time. Rows from this page do not count.");
      } catch (error) {
        if (error.code !== "conflict") throw error;
        controls.hidden = true; // The version has no summary of its training data.
        return absent(error.message);
      }
    });
  }

  function showFile(pause) {
    reading.element.hidden = false;
    panel.ask(async (signal) => {
      const answer = await call("POST", path, {
        ...upload(file),
        query: { ...reading.query, version },
        signal,
      });
      return [
        report(answer, `the file's ${counted(answer.n_rows, "row")}`),
        reading.warnings(answer.warnings),
      ];
    }, pause);
  }

  showLive();
  return card(
    "Drift",
    "How far new rows are from those that this version learnt from.",
    controls,
    reading.element,
    panel.element,
  );
}

function report(answer, rows) {
  const features = answer.features.toSorted((a, b) => b.drifted - a.drifted || b.distance - a.distance);
  const moved = features.filter(({ drifted }) => drifted).length;
  const subjects = [
    moved && `${count(moved)} of ${counted(features.length, "feature")}`,
    answer.prediction.drifted && "the prediction",
  ];
  const entry = (feature) =>
    share(
      feature.name,
      bar(feature.distance),
      percent(feature.distance),
      feature.drifted && h("span.tag.drifted", {}, change(feature)),
    );
  return [
    answer.drifted
      ? finding("warning", `Drift in ${subjects.filter(Boolean).join(" and in ")}, over ${rows}.`)
      : finding("good", `No drift found in ${rows}.`),
    finder(features, { noun: "distances", most: SHOWN, render: (some) => some.map(entry) }).element,
    h(
      "p.muted.footnote",
      {},
      "A bar is about the share of rows that have moved. Only a marked one is beyond chance.",
    ),
  ];
}

function change({ change, type, missing, training_missing, unseen }) {
  if (change === "missing") return `${percent(missing)} missing, was ${percent(training_missing)}`;
  if (change === "unseen") return `${percent(unseen)} ${type === "datetime" ? "far ahead" : "new values"}`;
  return CHANGES[change] ?? change;
}
