// A form built from the model's features. It scores one row, and shows each value's contribution beside it.

import { call, modelPath, urlOf } from "../../api.js";
import { fill, h } from "../../dom.js";
import { finder } from "../../finder.js";
import { apart, level, number, percent } from "../../format.js";
import { bar, breakable, card, fault, select } from "../../widgets.js";
import { codeCard } from "./code.js";
import { contributions } from "./contributions.js";
import { Options, decisionOptions } from "./options.js";
import { TYPING_PAUSE_MS, answerPanel } from "./panel.js";
import { named, predictionFormat, ranked, share, withUnit } from "./pieces.js";

const SHOWN_FIELDS = 8;
const SHOWN_CLASSES = 5;

/** Its cards, and a function that sets one of its options. */
export function tryout(signal, model, standing) {
  const { id, version, classes, features } = model;
  // A typed cell stays text, for the service to read as it would in a file.
  const cells = [...model.typical];
  const start = {
    interval: model.has_intervals ? "0.9" : null,
    decimal: model.decimal === "comma" ? "comma" : null,
  };
  const options = new Options(decisionOptions(model), start, score);
  options.prepare({ name: "row.json" });
  const result = answerPanel(signal, (error) => options.reveal(error.message));
  const [notes, reasons, code] = [h("div"), contributions(model), codeCard()];
  const odds = classes?.length > 2 ? classList() : null;
  const record = () => Object.fromEntries(features.map(({ name }, index) => [name, cells[index]]));
  const reading = () => ({ ...options.query, threshold: null, interval: null });
  let latest; // The signal of the answer on show, until the row changes.

  /** The code follows whichever version serves, for as long as that is the one on show. */
  function showCode() {
    const isPinned = standing.pinned || !standing.shown?.active;
    const route = classes && !options.query.threshold ? "predict_proba" : "predict";
    code.show(
      urlOf(`${modelPath(id)}/${route}`, { ...options.query, version: isPinned ? version : null }),
      record(),
    );
  }

  function score(pause) {
    latest = null;
    showCode();
    reasons.clear();
    odds?.clear();
    fill(notes);
    result.ask(async (signal) => {
      const json = { X: record() };
      const post = (route, query) =>
        call("POST", `${modelPath(id)}/${route}`, {
          json,
          query: { ...query, version, monitor: false },
          signal,
        });
      const [answer, chances] = await Promise.all([
        post("predict", options.query),
        classes && post("predict_proba", reading()),
      ]);
      signal.throwIfAborted();
      latest = signal;
      fill(notes, options.warnings(answer.warnings));
      odds?.show(chances);
      // The answer does not wait for its reasons, which take longer.
      const isCurrent = () => latest === signal;
      post("explain", reading()).then(
        (explanation) => isCurrent() && reasons.show(explanation, answer.predictions[0]),
        (error) => isCurrent() && notes.append(fault(error)),
      );
      return classes
        ? decision(model, answer, chances, options.query)
        : prediction(model, answer, options.query);
    }, pause);
  }

  function row(feature) {
    const oninput = ({ target }) => {
      cells[feature.index] = target.value.trim() ? target.value : null;
      score(target.matches("select") ? 0 : TYPING_PAUSE_MS);
    };
    const attributes = { id: `feature-${feature.index}`, oninput };
    const cell = cells[feature.index] ?? "";
    const text =
      typeof cell === "number" && model.decimal === "comma" ? String(cell).replace(".", ",") : String(cell);
    const label = h(
      "label",
      { for: attributes.id },
      h("bdi", {}, breakable(feature.name)),
      feature.unit && h("span.muted", {}, ` (${feature.unit})`),
    );
    return h("div.feature", {}, label, control(feature, attributes, text), reasons.place(feature.index));
  }

  const fields = finder(ranked(model), {
    noun: "fields",
    most: SHOWN_FIELDS,
    render: (some) => h("div.features", {}, some.map(row)),
  });
  standing.follow(showCode);
  score();
  const form = card(
    "Try it",
    "Change a value and the answer follows. Empty means missing.",
    h("div.result", {}, result.element),
    options.element,
    notes,
    fields.element,
    reasons.legend,
  );
  return {
    cards: [form, h("div.stack", {}, odds?.element, code.element)],
    set: (name, value) => options.set(name, value),
  };
}

function control({ type, categories, n_categories }, attributes, value) {
  const isComplete =
    categories && !(n_categories > categories.length) && (!value || categories.includes(value));
  if (isComplete)
    return select(attributes, [...categories.map((each) => [each, each]), ["", "(missing)"]], value);
  if (type === "text") return h("textarea", { ...attributes, rows: 2, placeholder: "missing" }, value);
  const choices = categories?.map((each) => h("option", { value: each }));
  const list = choices && h("datalist", { id: `${attributes.id}-choices` }, choices);
  const placeholder = type === "datetime" ? "YYYY-MM-DD" : "missing";
  const input = {
    ...attributes,
    value,
    placeholder,
    list: list?.id,
    autocomplete: "off",
    spellcheck: "false",
  };
  return [h("input", input), list];
}

const verdict = (value, note) => h("p.verdict", {}, h("strong", {}, value), h("span", {}, note));

function prediction(model, { predictions, lower, upper }, { interval }) {
  const { target, params, task } = model;
  const format = predictionFormat(model);
  const subject = target == null ? "value" : named(target);
  const what =
    params.loss === "quantile"
      ? [`predicted ${level(params.quantile ?? 0.9)} quantile of `, subject]
      : ["predicted ", subject];
  if (task === "ranking")
    return [
      verdict(number(predictions[0]), "score"),
      h("p", {}, "Within a query, higher scores come first."),
    ];
  const range = lower && [
    h("strong", {}, format(lower[0])),
    " and ",
    h("strong", {}, withUnit(model, format(upper[0]))),
  ];
  return [
    verdict(withUnit(model, format(predictions[0])), what),
    range && h("p", {}, `${level(interval)} of such rows fall between `, range, "."),
  ];
}

/** Of two classes it is always the positive one's probability, so that the figure does not flip as one types. */
function decision({ classes, positive_class, threshold }, { predictions }, { probabilities }, query) {
  const subject = positive_class ?? predictions[0];
  const cutOff = query.threshold ?? threshold ?? 0.5;
  return [
    verdict(percent(probabilities[0][classes.indexOf(subject)]), ["probability of ", named(subject)]),
    classes.length === 2 &&
      h("p", {}, "The prediction is ", named(predictions[0]), `, at a threshold of ${cutOff}.`),
  ];
}

function classList() {
  function render(some) {
    const format = apart(
      some.slice(0, 2).map(({ chance }) => chance),
      percent,
    );
    return some.map(({ name, chance }) => share(name, bar(chance), format(chance)));
  }
  const list = finder([], { noun: "classes", most: SHOWN_CLASSES, render });
  const element = card("Probabilities", "Of each class, for the row in Try it.", list.element);

  function show({ classes, probabilities: [row] }) {
    list.update(
      classes
        .map((label, k) => ({ name: String(label), chance: row[k] }))
        .sort((a, b) => b.chance - a.chance),
    );
    list.element.classList.remove("stale");
  }
  return { element, show, clear: () => list.element.classList.add("stale") };
}
