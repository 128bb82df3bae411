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

/** A closed card. A change is written into `reading`, which is a request's query, and `onChange` is called. */
export function readingOptions(file, reading, onChange) {
  function control({ name, values, input }) {
    const onchange = (event) => {
      reading[name] = event.target.value || null;
      onChange();
    };
    if (input) return h("input", { ...input, name, spellcheck: "false", value: reading[name], onchange });
    const choices = values.map((value) => [value, CHOICES[name]?.[value] ?? value]);
    return select({ name, onchange }, [["", "detect"], ...choices], reading[name]);
  }
  return h(
    "details.card",
    {},
    h("summary", {}, "How to read the file"),
    h(
      "div.fields",
      {},
      optionsFor(file).map((option) => field(CONTROLS[option.name], control(option))),
    ),
  );
}
