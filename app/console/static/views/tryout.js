// A form built from the model's features. It scores one row, and shows each value's contribution beside it.

import { call, modelPath, urlOf } from "../api.js";
import { fill, h } from "../dom.js";
import { Draft } from "../draft.js";
import { number, percent, signedBeside } from "../format.js";
import { bar, card, fault, select, someOf, warnings } from "../widgets.js";
import { codeCard } from "./code.js";
import { ranked } from "./report.js";

const SHOWN_FIELDS = 10;
const SHOWN_CLASSES = 5;
const TYPING_PAUSE_MS = 300;

/** With `isPinned`, the code to copy names this version, instead of following whichever serves. */
export function tryout(signal, model, isPinned) {
  const { id, version, classes, features } = model;
  const path = `${modelPath(id)}/${classes ? "predict_proba" : "predict"}`;
  const firstRow = Draft.firstRows.get(id);
  const values = features.map(({ name, categories }) => String(firstRow?.get(name) ?? categories?.[0] ?? ""));
  const effects = features.map(() => h("span.effect"));
  const [result, notes, legend] = [h("div.result", { role: "status" }), h("div"), h("p.muted.footnote")];
  const code = codeCard(urlOf(path, { version: isPinned ? version : null }));
  let [scoring, timer] = [new AbortController(), null];

  async function score() {
    clearTimeout(timer);
    scoring.abort();
    scoring = new AbortController();
    const X = Object.fromEntries(
      features.map((feature, index) => [feature.name, toCell(feature, values[index])]),
    );
    const request = { json: { X }, query: { version }, signal: AbortSignal.any([signal, scoring.signal]) };
    code.show(X);
    let answer;
    try {
      answer = await call("POST", path, request);
      fill(result, classes ? probabilities(answer) : prediction(model, answer));
      fill(notes, warnings(answer.warnings));
      showEffects(model, answer, await call("POST", `${modelPath(id)}/explain`, request), effects, legend);
    } catch (error) {
      if (error.name === "AbortError") return;
      // What is on show belongs to other values, and must go.
      result.style.minHeight = `${result.offsetHeight}px`; // The field being typed in stays where it is.
      for (const stale of [notes, legend, ...effects]) fill(stale);
      fill(answer ? notes : result, fault(error));
    }
  }

  function row(feature) {
    const oninput = (event) => {
      values[feature.index] = event.target.value;
      clearTimeout(timer);
      timer = setTimeout(score, event.target.type === "text" ? TYPING_PAUSE_MS : 0);
    };
    const attributes = { id: `feature-${feature.index}`, oninput };
    const label = h("label", { for: attributes.id, title: feature.name }, h("bdi", {}, feature.name));
    return h(
      "div.feature",
      {},
      label,
      control(feature, attributes, values[feature.index]),
      effects[feature.index],
    );
  }

  const onsubmit = (event) => {
    event.preventDefault();
    score();
  };
  const fields = h(
    "form.features",
    { onsubmit },
    someOf(ranked(model), SHOWN_FIELDS, row),
    h("button", { hidden: true }),
  );
  score();
  return [
    card(
      "Try it",
      "Change a value and the answer follows. Empty means missing.",
      result,
      fields,
      notes,
      legend,
    ),
    code.element,
  ];
}

function control({ type, categories, n_categories }, attributes, value) {
  const isComplete =
    categories && !(n_categories > categories.length) && (!value || categories.includes(value));
  if (isComplete)
    return select(attributes, [...categories.map((each) => [each, each]), ["", "(missing)"]], value);
  const list =
    categories &&
    h(
      "datalist",
      { id: `${attributes.id}-choices` },
      categories.map((each) => h("option", { value: each })),
    );
  const placeholder = type === "datetime" ? "YYYY-MM-DD" : "missing";
  return [
    h("input", {
      ...attributes,
      value,
      placeholder,
      list: list?.id,
      autocomplete: "off",
      spellcheck: "false",
    }),
    list,
  ];
}

/** Anything but a plain number goes as it was typed, for the service to read or refuse. */
function toCell({ type }, text) {
  if (!text.trim()) return null;
  return type === "numeric" && /^-?\d{1,15}(\.\d+)?$/.test(text.trim()) ? Number(text) : text;
}

const verdict = (value, note) => h("p.verdict", {}, h("strong", {}, value), h("span", {}, note));

const prediction = ({ target }, { predictions }) =>
  verdict(number(predictions[0]), ["predicted ", h("bdi.strong", {}, target)]);

/** The classes' positions, likeliest first. */
const byProbability = ({ probabilities: [row] }) => [...row.keys()].sort((a, b) => row[b] - row[a]);

function probabilities(answer) {
  const [order, [row]] = [byProbability(answer), answer.probabilities];
  const label = (index) => String(answer.classes[index]);
  const share = (index) =>
    h(
      "div.share",
      {},
      h("bdi", { title: label(index) }, label(index)),
      bar(row[index]),
      h("span", {}, percent(row[index])),
    );
  return [
    verdict(percent(row[order[0]]), ["probability of ", h("bdi.strong", {}, label(order[0]))]),
    h("div.shares", {}, someOf(order, SHOWN_CLASSES, share)),
  ];
}

/** For a classifier, towards the likeliest class, which is the one in the headline. */
function showEffects({ classes, params }, answer, explanation, effects, legend) {
  let [base, [amounts], [raw]] = [explanation.base_value, explanation.contributions, explanation.raw];
  const top = classes && byProbability(answer)[0];
  if (classes?.length > 2) [base, amounts, raw] = [base[top], amounts[top], raw[top]];
  else if (top === 0) [base, amounts, raw] = [-base, amounts.map((amount) => -amount), -raw];

  const largest = Math.max(...amounts.map(Math.abs)) || 1;
  const signed = signedBeside(classes ? Math.max(largest, 1) : largest);
  amounts.forEach((amount, index) => {
    const push = h(amount < 0 ? "span.down" : "span.up", {
      style: { width: `${(50 * Math.abs(amount)) / largest}%` },
    });
    fill(effects[index], h("span.push", {}, push), h("span", {}, signed(amount)));
  });

  const subject = classes
    ? ["the raw score for ", h("bdi.strong", {}, String(classes[top]))]
    : "the raw score";
  const isLogarithm = ["poisson", "gamma", "tweedie"].includes(params.loss);
  const scale = isLogarithm ? ", the logarithm of the prediction" : "";
  fill(
    legend,
    "Each bar is that value's contribution. Together they move ",
    subject,
    ` from ${number(base)} to ${number(raw)}${scale}.`,
  );
}
