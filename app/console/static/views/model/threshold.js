// For two classes: which threshold costs least, given what each kind of mistake costs.

import { call, modelPath } from "../../api.js";
import { costPlot } from "../../charts.js";
import { announce, h } from "../../dom.js";
import { upload } from "../../files.js";
import { apart, counted, percent, weighed } from "../../format.js";
import { card, table } from "../../widgets.js";
import { Options } from "./options.js";
import { answerPanel } from "./panel.js";
import { absent, finding, named } from "./pieces.js";
import { fileChooser } from "./tables.js";

const COSTS = ["cost_fp", "cost_fn"].map((name) => ({
  name,
  input: { inputmode: "decimal", placeholder: 1 },
}));

export function thresholdCard(signal, model, onUse) {
  const { id, version, classes, positive_class, validation } = model;
  if (classes?.length !== 2) return null;
  let file = null;
  const options = new Options(COSTS, { cost_fp: 1, cost_fn: 1 }, price);
  const panel = answerPanel(signal, (error) => options.reveal(error.message));
  const chooser = fileChooser("Use labelled rows", (chosen) => {
    options.prepare((file = chosen));
    price();
  });

  function price(pause) {
    panel.ask(async (signal) => {
      const { cost_fp, cost_fn } = options.query;
      const query = { ...options.query, cost_fp: cost_fp ?? 1, cost_fn: cost_fn ?? 1, version };
      if (!file && !validation?.mistakes)
        return absent("This version has no count of its mistakes. Use labelled rows that it has not seen.");
      const answer = file
        ? await call("POST", `${modelPath(id)}/score`, { ...upload(file), query, signal })
        : await call("GET", `${modelPath(id)}/thresholds`, { query, signal });
      const rows = counted(answer.n_samples, file ? "row" : "held-out row");
      return [
        tradeOff(signal, answer, model.threshold ?? 0.5, rows, onUse),
        options.warnings(answer.warnings),
      ];
    }, pause);
  }

  price();
  const note = [
    "The least probability at which it predicts ",
    named(positive_class),
    ". A false positive is a wrong ",
    named(positive_class),
    ", and a false negative a missed one.",
  ];
  return card("Threshold", note, h("div.controls", {}, options.element, chooser.element), panel.element);
}

function tradeOff(signal, { best_threshold, thresholds }, own, rows, onUse) {
  const at = (value) => thresholds.find(({ threshold }) => threshold === value);
  const [best, current] = [at(best_threshold), at(own)];
  const isOwnBest = current?.cost === best.cost;
  const cheapest = Number(best_threshold.toPrecision(6));
  const saving = current ? `, ${percent(1 - best.cost / current.cost)} less than this version's ${own}` : "";
  const use = () => {
    onUse(cheapest);
    announce(`Try it and Score a file now use a threshold of ${cheapest}.`);
    button.textContent = "Set in Try it and Score a file";
  };
  const button = h("button.small", { onclick: use }, `Use ${cheapest} on this page`);

  const columns = [current && ["This version", current], !isOwnBest && ["Cheapest", best]].filter(Boolean);
  const line = (title, name, format) => {
    const values = columns.map(([, outcome]) => outcome[name]);
    return [title, ...values.map(format ?? apart(values, percent))];
  };
  const lines = [
    line("Threshold", "threshold", (value) => String(Number(value.toPrecision(6)))),
    line("False positives", "false_positives", weighed),
    line("False negatives", "false_negatives", weighed),
    line("Precision", "precision"),
    line("Recall", "recall"),
    line("Cost", "cost", weighed),
  ];
  const titles = columns.map(([title, outcome]) =>
    h(outcome === current ? "span.key.current" : "span.key", {}, title),
  );
  return [
    isOwnBest
      ? finding(null, `No threshold costs less than this version's ${own} on ${rows}.`)
      : finding(null, `A threshold of ${cheapest} costs least on ${rows}${saving}.`),
    h(
      "div.halves.uneven.level",
      {},
      costPlot(signal, thresholds, !isOwnBest && best, current),
      h("div.numbers", {}, table("Outcomes", ["Outcome", ...titles], lines)),
    ),
    !isOwnBest &&
      h(
        "div.chooser",
        {},
        button,
        h("span.muted.footnote", {}, "To store it, give it as the Threshold when you retrain."),
      ),
  ];
}
