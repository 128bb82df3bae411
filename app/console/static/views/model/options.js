// A request's options as fields. Those that are seldom needed appear when a refusal or a warning names them.

import { fill, h } from "../../dom.js";
import { takes } from "../../files.js";
import { warnings } from "../../widgets.js";
import { optionsIn } from "../../wording.js";
import { optionField, readingFields } from "../reading.js";
import { TYPING_PAUSE_MS } from "./panel.js";

const COLUMNS = ["target", "weight", "group"].map((name) => ({
  name,
  input: { placeholder: "as at the fit" },
}));
const SHEET = { name: "sheet", input: { placeholder: "its name" } };

/** The option that turns a model's scores into decisions, if it has one. */
export function decisionOptions({ classes, threshold, has_intervals }) {
  const input = { inputmode: "decimal", placeholder: threshold ?? 0.5 };
  if (classes?.length === 2) return [{ name: "threshold", input }];
  return has_intervals
    ? [{ name: "interval", values: ["0.5", "0.8", "0.9", "0.95", "0.99"], blank: "none" }]
    : [];
}

export class Options {
  element = h("div.fields");
  #usual;
  #onChange;

  /**
   * `usual` are the options that always show. `query` holds the values, and may start with some.
   * `onChange` is given a pause to wait for, while the user is still typing.
   */
  constructor(usual, query, onChange) {
    this.query = query;
    let last = JSON.stringify(query);
    this.#onChange = (pause) => {
      const isNew = last !== JSON.stringify(query);
      last = JSON.stringify(query);
      if (isNew) onChange(pause);
    };
    this.#usual = usual.map((option) => optionField(option, query, this.#onChange));
    fill(this.element, this.#usual).addEventListener("input", ({ target }) => {
      query[target.name] = target.value || null;
      this.#onChange(target.matches("select") ? 0 : TYPING_PAUSE_MS);
    });
  }

  /** Hold ready the options for reading this file. Those that have a value show at once. */
  prepare(file) {
    const [query, onChange] = [this.query, this.#onChange];
    for (const name in query) if (!takes(file, name)) delete query[name]; // They were for the last file.
    const columns = [SHEET, ...COLUMNS].map((option) => optionField(option, query, onChange));
    const spare = [...readingFields(file, query, onChange), ...columns];
    for (const field of spare) field.hidden = query[field.querySelector("[name]").name] == null;
    fill(this.element, this.#usual, spare);
  }

  reveal(...messages) {
    for (const name of messages.flatMap(optionsIn))
      this.#control(name)?.parentElement.removeAttribute("hidden");
  }

  /** An answer's warnings, with the fields that they name. */
  warnings(texts = []) {
    this.reveal(...texts);
    return warnings(texts);
  }

  set(name, value) {
    this.#control(name).value = this.query[name] = value;
    this.#onChange();
  }

  #control(name) {
    return this.element.querySelector(`[name="${CSS.escape(name)}"]`);
  }
}
