// Which classes a model takes for which, on held-out rows.

import { h } from "../../dom.js";
import { finder } from "../../finder.js";
import { percent, weighed } from "../../format.js";
import { breakable, card, table } from "../../widgets.js";
import { named } from "./pieces.js";

const MOST_DRAWN_CLASSES = 60; // Beyond this, only the list of mistakes can be read.
const MOST_WITHOUT_LIST = 5;
const MOST_TITLE_LETTERS = 36; // Of all the columns together. Longer labels give way to numbers.
const SHOWN_MISTAKES = 5;

export function confusionCard({ classes, validation }) {
  const matrix = validation?.confusion_matrix;
  if (!matrix) return null;
  const labels = classes.map(String);
  const totals = matrix.map((row) => row.reduce((sum, rows) => sum + rows));
  const parts = [
    labels.length <= MOST_DRAWN_CLASSES && grid(labels, matrix, totals),
    labels.length > MOST_WITHOUT_LIST && mistakes(labels, matrix, totals),
  ];
  const note = "Held-out rows, by their actual class and the predicted one.";
  return card("Confusion matrix", note, h("div.halves.uneven", {}, parts));
}

function grid(labels, matrix, totals) {
  const isNumbered = labels.join("").length > MOST_TITLE_LETTERS;
  const cell = (rows, actual, predicted) => {
    const strength = `${Math.round(8 + 32 * Math.sqrt(rows / totals[actual]))}%`;
    const colour = actual === predicted ? "--good" : "--against";
    const style = { background: `color-mix(in srgb, var(${colour}) ${strength}, transparent)` };
    const title = `${labels[actual]} → ${labels[predicted]}`;
    return rows ? h("span", { style, title }, weighed(rows)) : "·";
  };
  const rows = matrix.map((row, actual) => [
    [isNumbered && h("span.muted", {}, `${actual + 1} `), h("bdi", {}, breakable(labels[actual]))],
    ...row.map((each, predicted) => cell(each, actual, predicted)),
  ]);
  const titles = labels.map((label, k) =>
    isNumbered ? h("abbr", { title: label }, k + 1) : h("bdi", {}, label),
  );
  const size = labels.length > MOST_WITHOUT_LIST ? "div.matrix.dense" : "div.matrix";
  return h(size, {}, table("Counts", ["Actual ↓ Predicted →", ...titles], rows));
}

function mistakes(labels, matrix, totals) {
  const found = matrix
    .flatMap((row, actual) =>
      row.flatMap((rows, predicted) => (rows && actual !== predicted ? { actual, predicted, rows } : [])),
    )
    .sort((a, b) => b.rows - a.rows);
  if (!found.length) return null;
  const entry = ({ actual, predicted, rows }) =>
    h(
      "li",
      {},
      h("span", {}, named(labels[actual]), " taken for ", named(labels[predicted])),
      h("span.muted", {}, `${weighed(rows)} · ${percent(rows / totals[actual])}`),
    );
  const list = finder(found, {
    noun: "mistakes",
    most: SHOWN_MISTAKES,
    nameOf: ({ actual, predicted }) => `${labels[actual]} ${labels[predicted]}`,
    render: (some) => h("ol.lines", {}, some.map(entry)),
  });
  return h(
    "div.stack.tight",
    {},
    h("h3", {}, "The commonest mistakes, and their share of the class"),
    list.element,
  );
}
