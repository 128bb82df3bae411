// The settings of a fit. Each control shows the user's choice or else what the service says will apply.

import { fill, h } from "../../dom.js";
import { capital } from "../../format.js";
import { field, offer } from "../../widgets.js";
import { CHOICES, CONTROLS, prose } from "../../wording.js";

const TASKS = ["classification", "regression", "ranking"];
const PRESET_NOTES = {
  auto: "needs no tuning",
  best: "slower, for a lower loss",
  classic: "as scikit-learn",
  leafwise: "as LightGBM",
  depthwise: "as XGBoost",
  symmetric: "as CatBoost",
};
const HELD_OUT = { random: "random rows", time: "the latest rows by ", group: "whole groups of " };
const UNMEASURED =
  "This preset fits all rows, so the model will not be measured. To measure it, choose `preset=auto`, " +
  "or give a `validation_fraction` in `params`.";
const TYPING_MS = 600;

const plain = (values = []) => values.map((value) => [String(value), String(value)]);

/** `onChange` is told how long to wait for more, if text is being typed. */
export function settingsFields(draft, onChange) {
  const updates = [];

  /** `get` gives the value and `set` takes it. A select has `choices`, and `when` says if it applies. */
  function control(name, { tag = "input", attributes, choices, get, set, when, hint }) {
    get ??= () => draft.option(name);
    set ??= (value) => (draft.options[name] = value);
    const oninput = () => {
      set(element.value);
      onChange(choices ? undefined : TYPING_MS);
    };
    const element = h(choices ? "select" : tag, { ...attributes, name, oninput });
    const whole = field(CONTROLS[name], element, hint);
    updates.push(() => {
      const [preview, value] = [draft.preview ?? {}, get()];
      whole.hidden = Boolean(when) && !when(preview) && !value && document.activeElement !== element;
      if (choices) offer(element, including(value, choices(preview)), value);
      else if (document.activeElement !== element) element.value = value;
    });
    return whole;
  }

  const param = (name, rest) =>
    control(name, { get: () => draft.param(name), set: (value) => (draft.params[name] = value), ...rest });
  const column = (name, { blank = () => "None", ...rest } = {}) =>
    control(name, {
      choices: ({ columns }) => [["", blank()], ...plain(columns?.map((each) => each.name))],
      ...rest,
    });
  const ordering = (name, hint) =>
    column(name, {
      hint,
      blank: () => (["split", "time", "group"].some(draft.option) ? "None" : "Detect"),
      set: (value) => Object.assign(draft.options, { [name]: value, split: "" }),
    });
  const isBinary = ({ classes }) => classes?.length === 2;

  const [heldOut, reason] = [h("span"), h("p.muted.footnote")];
  const element = [
    control("task", {
      choices: ({ task }) => [
        ["", task && !draft.options.task ? `${capital(task)}, as detected` : "Detect"],
        ...TASKS.map((each) => [each, capital(each)]),
      ],
    }),
    control("positive", {
      when: isBinary,
      get: () => draft.options.positive || String(draft.preview?.positive_class ?? draft.option("positive")),
      choices: (preview) => (isBinary(preview) ? plain(preview.classes) : [["", "None"]]),
    }),
    h(
      "div.pair",
      {},
      param("preset", { choices: ({ presets = [] }) => presets.map(presetChoice) }),
      param("time_budget", { attributes: { inputmode: "decimal", placeholder: "seconds" } }),
    ),
    h(
      "details.part",
      {},
      h("summary", {}, heldOut),
      h(
        "div.stack",
        {},
        reason,
        control("split", {
          choices: () => [["", "By time or group, if any"], ...Object.entries(CHOICES.split)],
          set: (split) => Object.assign(draft.options, { split }, split && { time: "", group: "" }),
        }),
        ordering("time", "The model will be asked about later rows."),
        ordering("group", "It will be asked about new groups. For a ranking, the query."),
      ),
    ),
    h(
      "details.part",
      { open: Boolean(draft.model) },
      h("summary", {}, "More settings"),
      h(
        "div.stack",
        {},
        h(
          "div.fields",
          {},
          param("loss", { choices: ({ losses }) => [["", "Default"], ...plain(losses)] }),
          column("weight"),
          column("exposure", { when: ({ task }) => task !== "classification" }),
          control("threshold", { when: isBinary, attributes: { inputmode: "decimal", placeholder: "0.5" } }),
          control("activate", {
            get: () => draft.activate,
            set: (value) => (draft.activate = value),
            choices: () => [["", "Once trained"], ...Object.entries(CHOICES.activate)],
          }),
        ),
        control("params", {
          tag: "textarea",
          attributes: { rows: 3, spellcheck: "false" },
          get: () => draft.typedParams,
          set: (value) => (draft.typed = value),
          hint: "One a line, as in learning_rate = 0.05.",
        }),
      ),
    ),
  ];

  function update() {
    for (const each of updates) each();
    const { split, holds_out } = draft.preview ?? {};
    const rows = holds_out
      ? [HELD_OUT[split.kind], split.column != null && h("bdi", {}, split.column)]
      : "no rows";
    fill(heldOut, "Held out", split && h("span.choice", {}, ": ", rows));
    fill(reason, split && prose(holds_out ? split.reason : UNMEASURED));
  }
  return { element, update };
}

const presetChoice = (name) => [name, PRESET_NOTES[name] ? `${name}: ${PRESET_NOTES[name]}` : name];

/** A value that this table no longer allows stays on show, since it is what a refusal will be about. */
const including = (value, choices) =>
  choices.some(([each]) => each === value) ? choices : [...choices, [value, value]];
