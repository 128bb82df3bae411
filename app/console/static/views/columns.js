// A table's columns as the service read them, with the choice of target and of each column's use.

import { h } from "../dom.js";
import { count } from "../format.js";
import { select, someOf } from "../widgets.js";

const SHOWN = 200;
const TYPES = { numeric: "Number", categorical: "Category", datetime: "Date or time" };

export function columnChoices(draft, onTarget) {
  const { columns } = draft.preview;
  const titles = ["Column", "Read as", "First values", "Distinct", "Missing"];
  // The target stays in sight in a table that is too wide to list at once.
  const isTarget = ({ name }) => name === draft.target;
  const ordered = columns.length > SHOWN ? columns.toSorted((a, b) => isTarget(b) - isTarget(a)) : columns;
  return h(
    "div.columns",
    { role: "radiogroup", "aria-label": "The column to predict" },
    h(
      "div.column.titles",
      { "aria-hidden": "true" },
      titles.map((title) => h("span", {}, title)),
    ),
    someOf(ordered, SHOWN, (column) => row(draft, column, onTarget)),
  );
}

function row(draft, { name, type, cells, n_distinct, n_missing, is_index, error }, onTarget) {
  const pick = () => {
    draft.target = name;
    onTarget();
  };
  const uses = [
    !is_index && ["", TYPES[type] ?? "Unclear"], // A fit uses a saved row index only if told to.
    (is_index || type !== "categorical") && ["categorical", TYPES.categorical],
    ["drop", "Leave out"],
  ].filter(Boolean);
  const onchange = (event) => draft.uses.set(name, event.target.value);
  const cell = (value) => (value === null ? h("span.blank", {}, "empty") : h("span", {}, String(value)));
  const tally = (value, word) => h("span.tally", {}, count(value), h("span", {}, ` ${word}`));
  return h(
    "div.column",
    {},
    h(
      "label",
      {},
      h("input", { type: "radio", name: "target", checked: name === draft.target, onchange: pick }),
      h("bdi", {}, name),
    ),
    h(
      "span.use",
      {},
      select({ "aria-label": `Read ${name} as`, onchange }, uses, draft.uses.get(name)),
      h("span.tag.accent", {}, "Target"),
    ),
    error
      ? h("p.unclear", {}, error)
      : [h("span.cells", {}, cells.map(cell)), tally(n_distinct, "distinct"), tally(n_missing, "missing")],
  );
}
