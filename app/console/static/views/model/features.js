// How much a model relies on each feature, and how its prediction moves with the chosen one.

import { call, modelPath } from "../../api.js";
import { effectPlot } from "../../charts.js";
import { fill, h } from "../../dom.js";
import { finder } from "../../finder.js";
import { apart, numberTo, percent } from "../../format.js";
import { latestWithin } from "../../latest.js";
import { bar, card, field, select } from "../../widgets.js";
import { answerPanel } from "./panel.js";
import { absent, named, ranked, share } from "./pieces.js";

const SHOWN = 8;

export function featuresCard(signal, model) {
  const features = ranked(model);
  const panel = answerPanel(signal);
  let chosen = features.find(({ type }) => type !== "text") ?? features[0];

  function choose(feature) {
    chosen = feature;
    for (const button of list.element.querySelectorAll("[aria-pressed]"))
      button.ariaPressed = Number(button.value) === feature.index;
    return panel.ask(async (signal) => [
      h("h3", {}, "The effect of ", named(feature.name)),
      await effect(signal, model, feature),
    ]);
  }

  function entry(feature) {
    const onclick = async () => {
      await choose(feature);
      panel.element.scrollIntoView({ block: "nearest" });
    };
    const content = share(
      feature.name,
      bar(feature.share / (features[0].share || 1)),
      percent(feature.share),
    );
    return h(
      "button.choice",
      { value: feature.index, "aria-pressed": String(feature === chosen), onclick },
      content,
    );
  }

  const list = finder(features, { noun: "features", most: SHOWN, render: (some) => some.map(entry) });
  choose(chosen);
  const note = "Each feature's share of the total gain. Choose one to see its effect.";
  return card("Features", note, h("div.halves.effects", {}, list.element, panel.element));
}

async function effect(signal, model, { name, type }) {
  const { id, version, classes, positive_class, target } = model;
  if (type === "text") return absent("A text has no scale to move along. Type some examples under Try it.");
  const query = { feature: name, version };
  const { values, predictions } = await call("GET", `${modelPath(id)}/effects`, { query, signal });
  const draw = (signal, heights) => {
    const [low, high] = [Math.min(...heights), Math.max(...heights)];
    const format = classes ? apart([low, high], percent) : numberTo(high - low);
    return type === "categorical"
      ? levels(values, heights, format)
      : effectPlot(signal, values, heights, { isShare: Boolean(classes), format });
  };
  const subject = classes
    ? ["probability of ", positive_class == null ? "this class" : named(positive_class)]
    : ["prediction", target != null && [" of ", named(target)]];
  return [
    classes?.length > 2 ? byClass(signal, classes, predictions, draw) : draw(signal, predictions),
    h("p.muted.footnote", {}, "The average ", subject, ", had every training row held that value."),
  ];
}

/** One class at a time, starting with the one that the feature moves most. */
function byClass(signal, classes, predictions, draw) {
  const curves = classes.map((_, k) => predictions.map((row) => row[k]));
  const spans = curves.map((curve) => Math.max(...curve) - Math.min(...curve));
  const place = h("div.stack");
  const nextSignal = latestWithin(signal);
  const show = (k) => fill(place, draw(nextSignal(), curves[k]));
  const first = spans.indexOf(Math.max(...spans));
  show(first);
  const choices = classes.map((label, k) => [k, String(label)]);
  return [field("Class", select({ onchange: (event) => show(event.target.value) }, choices, first)), place];
}

/** Categories, highest first, as dots between the lowest and the highest prediction. */
function levels(values, heights, format) {
  const found = values.map((name, k) => ({ name, height: heights[k] })).sort((a, b) => b.height - a.height);
  const [high, low] = [found[0].height, found.at(-1).height];
  const dot = (height) =>
    h(
      "span.track",
      {},
      h("span", { style: { left: `${high > low ? (100 * (height - low)) / (high - low) : 50}%` } }),
    );
  const entry = ({ name, height }) => share(name, dot(height), format(height));
  return finder(found, { noun: "categories", most: SHOWN, render: (some) => some.map(entry) }).element;
}
