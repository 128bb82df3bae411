// The controls that say how a file is written.

import { h } from "../dom.js";
import { isCsv, isWorkbook } from "../files.js";
import { field, select } from "../widgets.js";
import { CHOICES, CONTROLS } from "../wording.js";

const hasLayout = (file) => isCsv(file) || isWorkbook(file);
const OPTIONS = [
  { name: "separator", fits: isCsv, values: ["comma", "semicolon", "tab", "pipe", "space"] },
  { name: "header", fits: hasLayout, values: ["true", "false"] },
  { name: "decimal", values: ["point", "comma"] },
  { name: "date_order", values: ["dmy", "mdy", "ymd"] },
  { name: "skip_rows", fits: hasLayout, input: { type: "number", min: 0, placeholder: "detect" } },
  { name: "encoding", fits: isCsv, input: { placeholder: "such as cp1250" } },
  { name: "missing", input: { placeholder: "such as -999, n/k" } },
];

const optionsFor = (file) => OPTIONS.filter(({ fits }) => fits?.(file) ?? true);

/** The field of an option, with a choice of `values` or an `input`. A change is written into `query`. */
export function optionField({ name, values, input, blank = "detect", hint }, query, onChange) {
  const onchange = (event) => {
    query[name] = event.target.value || null;
    onChange();
  };
  const choices = values?.map((value) => [value, CHOICES[name]?.[value] ?? value]);
  const control = choices
    ? select({ name, onchange }, [["", blank], ...choices], query[name])
    : h("input", { ...input, name, spellcheck: "false", value: query[name], onchange });
  return field(CONTROLS[name], control, hint);
}

export const readingFields = (file, reading, onChange) =>
  optionsFor(file).map((option) => optionField(option, reading, onChange));

/** A closed card. A change is written into `reading`, which is a request's query, and `onChange` is called. */
export const readingOptions = (file, reading, onChange) =>
  h(
    "details.card",
    {},
    h("summary", {}, "How to read the file"),
    h("div.fields", {}, readingFields(file, reading, onChange)),
  );
