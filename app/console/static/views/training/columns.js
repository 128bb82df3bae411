// A table's columns as the service read them, with the choice of target and of each column's use.

import { fill, h } from "../../dom.js";
import { finder } from "../../finder.js";
import { count, counted } from "../../format.js";
import { breakable, card, offer, warnings } from "../../widgets.js";
import { CONTROLS, prose } from "../../wording.js";

const SHOWN = 30;
const TITLES = ["Column", "Read as", "First values", "Distinct", "Missing"];
const TYPES = {
  numeric: CONTROLS.numeric,
  categorical: CONTROLS.categorical,
  text: CONTROLS.text,
  datetime: "Date or time",
};

/** `update` shows the draft's preview. It is told whether that is the last of a check. */
export function columnsCard(draft, onChange) {
  const [notes, size] = [h("div"), h("span")];
  const rows = new Map(); // By name, for those that have been on show.
  const list = finder([], { noun: "columns", most: SHOWN, render });
  let byName = new Map();
  let listed, sortedFor;

  function render(columns) {
    const titles = TITLES.map((title) => h("span", {}, title));
    return h(
      "div.columns",
      { role: "radiogroup", "aria-label": CONTROLS.target },
      h("div.column.titles", { "aria-hidden": "true" }, titles),
      columns.map(({ name }) => {
        if (!rows.has(name)) rows.set(name, row(draft, name, onChange));
        return rows.get(name).show(byName.get(name));
      }),
    );
  }

  function update(isFinal) {
    const { n_rows, columns, warnings: all } = draft.preview;
    const names = JSON.stringify(columns.map(({ name }) => name));
    const isWide = columns.length > SHOWN;
    byName = new Map(columns.map((column) => [column.name, column]));
    // In a wide table, the columns that need a look come first. They then stay put while choices are made.
    if (listed !== names || (isWide && isFinal && sortedFor !== names)) {
      const rank = ({ name, error, warnings }) =>
        name === draft.option("target") ? 0 : error ? 1 : warnings.length ? 2 : 3;
      list.update(isWide ? columns.toSorted((a, b) => rank(a) - rank(b)) : columns);
      [listed, sortedFor] = [names, isFinal && names];
    }
    for (const [name, { show }] of rows) if (byName.has(name)) show(byName.get(name));

    const beside = new Set(isWide ? [] : columns.flatMap((column) => column.warnings));
    const unmatched = [...draft.unmatched].map((name) => JSON.stringify(name)).join(", ");
    const unused = unmatched ? [`This table lacks ${unmatched}, so the choices for those do not apply.`] : [];
    fill(notes, warnings([...all.filter((text) => !beside.has(text)), ...unused]));
    size.textContent = `${counted(n_rows, "row")} and ${counted(columns.length, "column")}.`;
  }

  const element = h(
    "div.stack",
    {},
    notes,
    card("Columns", [size, " Pick the one to predict."], list.element),
  );
  return { element, update };
}

function row(draft, name, onChange) {
  const pick = () => {
    draft.setTarget(name);
    onChange();
  };
  const choose = () => {
    draft.setUse(name, use.value);
    onChange();
  };
  const radio = h("input", { type: "radio", name: "target", "aria-label": name, onchange: pick });
  const use = h("select", { "aria-label": `Read ${name} as`, onchange: choose });
  const [tags, facts] = [h("span.tags"), h("div.facts")];
  const element = h(
    "div.column",
    {},
    h("label", {}, radio, h("span", {}, h("bdi", {}, breakable(name)), tags)),
    h("span.use", {}, use, h("span.tag.accent", {}, CONTROLS.target)),
    facts,
  );

  function show(column) {
    radio.checked = name === draft.option("target");
    offer(use, usesOf(column, draft), draft.useOf(name));
    fill(
      tags,
      tagsOf(column, draft).map((text) => h("span.tag", {}, text)),
    );
    fill(facts, factsOf(column));
    return element;
  }
  return { show };
}

const rolesOf = (name, draft) =>
  ["weight", "exposure", "time", "group"].filter((role) => draft.option(role) === name);

/** The first choice leaves the column to the service, and says what that comes to. */
function usesOf({ name, type, unit, is_index, is_feature }, draft) {
  const isChosen = draft.useOf(name) !== "";
  const isUnused = (is_index || is_feature === false) && !rolesOf(name, draft).length;
  const found = isUnused ? "Not used" : unit ? `Amount in ${unit}` : (TYPES[type] ?? "Unclear");
  const first = isChosen ? "Detect" : found;
  const others = ["numeric", "categorical", "text", "drop"].map((use) => [use, CONTROLS[use]]);
  return [["", first], ...others.filter(([, title]) => title !== first)];
}

function tagsOf({ name, type }, draft) {
  const { last_fit: last, split } = draft.preview;
  const kept = last?.kept.find((feature) => feature.name === name);
  const found = split?.column === name ? [split.kind] : [];
  return [
    ...new Set([...rolesOf(name, draft), ...found].map((role) => CONTROLS[role])),
    last?.new.includes(name) && "new",
    kept && kept.was !== name && `was ${kept.was}`,
    kept && type && kept.type !== type && `was ${TYPES[kept.type]}`,
  ].filter(Boolean);
}

function factsOf({ cells, n_distinct, n_missing, error, warnings }) {
  if (error) return h("p.remark.unclear", {}, prose(error));
  const cell = (value) => (value === null ? h("span.blank", {}, "empty") : h("span", {}, String(value)));
  const tally = (value, word) => h("span.tally", {}, count(value), h("span", {}, ` ${word}`));
  return [
    h("span.cells", {}, cells.map(cell)),
    tally(n_distinct, "distinct"),
    tally(n_missing, "missing"),
    warnings.map((text) => h("p.remark", {}, prose(text))),
  ];
}
