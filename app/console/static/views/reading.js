// The controls that say how a file is written.

import { h } from "../dom.js";
import { takes } from "../files.js";
import { field, select } from "../widgets.js";
import { CHOICES, CONTROLS } from "../wording.js";

const OPTIONS = [
  { name: "separator", values: ["comma", "semicolon", "tab", "pipe", "space"] },
  { name: "header", values: ["true", "false"] },
  { name: "decimal", values: ["point", "comma"] },
  { name: "date_order", values: ["dmy", "mdy", "ymd"] },
  { name: "skip_rows", input: { type: "number", min: 0, placeholder: "detect" } },
  { name: "encoding", input: { placeholder: "such as cp1250" }, cleared: "" },
  { name: "missing", input: { placeholder: "such as -999, n/k" }, cleared: "" },
];

/**
 * The field of an option, with a choice of `values` or an `input`. A change is written into `query`.
 * `kept` is the last fit's value, which applies until another is chosen or the option is sent as `cleared`.
 */
export function optionField({ name, values, input, blank = "detect", hint, kept, cleared }, query, onChange) {
  const onchange = (event) => {
    query[name] = event.target.value || (kept == null ? null : cleared);
    onChange();
  };
  const title = (value) => CHOICES[name]?.[value] ?? value;
  const unchosen = ["", kept == null ? blank : `as before: ${title(kept)}`];
  const control = values
    ? select({ name, onchange }, [unchosen, ...values.map((value) => [value, title(value)])], query[name])
    : h("input", { ...input, name, spellcheck: "false", value: query[name] ?? kept, onchange });
  return field(CONTROLS[name], control, hint);
}

export const readingFields = (file, reading, onChange, inherited = {}) =>
  OPTIONS.filter(({ name }) => takes(file, name)).map((option) =>
    optionField({ ...option, kept: inherited[option.name] }, reading, onChange),
  );

/** A closed card. A change is written into `reading`, which is a request's query, and `onChange` is called. */
export const readingOptions = (file, reading, onChange, inherited) =>
  h(
    "details.card",
    {},
    h("summary", {}, "How to read the file"),
    h("div.fields", {}, readingFields(file, reading, onChange, inherited)),
  );
