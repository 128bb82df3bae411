// The cards that show a model's description.

import { calibrationPlot, lossCurve, residualPlot } from "../charts.js";
import { h } from "../dom.js";
import { METRICS, capital, count, metric, percent } from "../format.js";
import { bar, card, someOf, table } from "../widgets.js";

const SHOWN_FEATURES = 7;
const MOST_CONFUSED_CLASSES = 30;
const UNUSUAL_LOSSES = ["huber", "quantile"]; // No other metric measures what these minimise.

const absent = (text) => h("p.absent", {}, text);
const isImported = (model) => model.fit_seconds == null;
const notHeldOut = (model) =>
  absent(
    isImported(model)
      ? "An imported model comes without measurements."
      : "This fit held no rows out. To measure a model, use the auto preset or set validation_fraction.",
  );

/** The features with their positions, the most important first. */
export const ranked = ({ features, feature_importances }) =>
  features
    .map((feature, index) => ({ ...feature, index, share: feature_importances[index] }))
    .sort((a, b) => b.share - a.share);

export function metricsCard(model) {
  const { validation, baselines, params } = model;
  if (!validation) return card("Metrics", null, notHeldOut(model));
  const scores = [validation, ...Object.values(baselines ?? {})];
  const names = Object.keys(METRICS).filter(
    (name) => name in validation && (name !== "loss" || UNUSUAL_LOSSES.includes(params.loss)),
  );

  function row(name) {
    const values = scores.map((each) => each[name]);
    const best = (METRICS[name].rising ? Math.max : Math.min)(...values.filter((value) => value != null));
    const cell = (value) => h(value === best && baselines ? "strong.best" : "span", {}, metric(name, value));
    return [METRICS[name].title, ...values.map(cell)];
  }
  const titles = ["Metric", "This model", ...Object.keys(baselines ?? {}).map(capital)];
  const note = baselines ? "On held-out rows, beside simpler models." : "On held-out rows.";
  return card("Metrics", note, h("div.numbers", {}, table("Metrics", titles, names.map(row))));
}

export function curveCard(signal, { history, params }) {
  if (!history.train_loss.length)
    return card("Learning curve", null, absent("An imported model comes without its history."));
  const curve = lossCurve(signal);
  curve.draw(history);
  return card(
    "Learning curve",
    params.loss && `${capital(params.loss.replace("_", " "))}, round by round.`,
    curve.element,
  );
}

export function importanceCard(model) {
  const features = ranked(model);
  const top = features[0].share || 1;
  const row = ({ name, share }) =>
    h("div.share", {}, h("bdi", { title: name }, name), bar(share / top), h("span", {}, percent(share)));
  return card(
    "Importances",
    "Each feature's share of the total gain.",
    h("div.shares", {}, someOf(features, SHOWN_FEATURES, row)),
  );
}

export function diagnosticCard(signal, model) {
  const { calibration, residuals } = model.validation ?? {};
  if (model.task === "ranking") return null;
  if (!model.classes) {
    if (!residuals) return card("Residuals", null, notHeldOut(model));
    return card("Residuals", "The errors on a sample of held-out rows.", residualPlot(signal, residuals));
  }
  if (!calibration) return card("Calibration", null, notHeldOut(model));
  const subject =
    model.classes.length === 2 ? h("bdi.strong", {}, String(model.classes[1])) : "the likeliest class";
  return card(
    "Calibration",
    ["For ", subject, ". The diagonal is perfect."],
    calibrationPlot(signal, calibration),
  );
}

export function confusionCard({ classes, validation }) {
  const matrix = validation?.confusion_matrix;
  if (!matrix || classes.length > MOST_CONFUSED_CLASSES) return null;
  const label = (value) => h("bdi", {}, String(value));
  const cell = (rows, isRight) => h(isRight ? "strong.best" : "span.muted", {}, count(rows));
  const rows = matrix.map((row, actual) => [
    label(classes[actual]),
    ...row.map((n, predicted) => cell(n, predicted === actual)),
  ]);
  const titles = ["Actual ↓  Predicted →", ...classes.map(label)];
  return h(
    "details.card",
    {},
    h("summary", {}, "Confusion matrix"),
    h("div.numbers", {}, table("Confusion matrix", titles, rows)),
  );
}

export function parametersCard({ params }) {
  const entries = Object.entries(params).filter(([, value]) => value != null);
  const entry = ([name, value]) =>
    h(typeof value === "object" ? "div.nested" : "div", {}, h("dt", {}, name), h("dd", {}, spelt(value)));
  return (
    entries.length > 0 &&
    h("details.card", {}, h("summary", {}, "Parameters"), h("dl.parameters", {}, entries.map(entry)))
  );
}

/** A parameter's value, with a line for each of auto's members. */
function spelt(value) {
  if (Array.isArray(value)) return value.map(spelt).join(typeof value[0] === "object" ? "\n" : ", ");
  if (value === null || typeof value !== "object") return String(value);
  return Object.entries(value)
    .map(([name, each]) => `${name}=${spelt(each)}`)
    .join(" ");
}
