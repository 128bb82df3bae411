// What several parts of a model's page share.

import { h } from "../../dom.js";
import { METRICS, metricFormat, numberTo } from "../../format.js";
import { breakable, table } from "../../widgets.js";

const LOG_LINK_LOSSES = ["poisson", "gamma", "tweedie"];
const OWN_LOSSES = { quantile: "Pinball loss", huber: "Huber loss" }; // No other metric measures these.

/** A user's name for a column or a class, inside a sentence. */
export const named = (name) => h("bdi.strong", {}, breakable(String(name)));
export const absent = (...text) => h("p.absent", {}, text);
/** A part's main result. `tone` is "good", "warning" or nothing. */
export const finding = (tone, ...text) => h(tone ? `p.finding.${tone}` : "p.finding", {}, text);

/** A line of a list: a name, with any `tags`, then a bar or the like, and a figure. */
export const share = (name, mark, figure, ...tags) =>
  h("span.entry", {}, h("span", {}, h("bdi", {}, breakable(name)), tags), mark, h("span", {}, figure));

export const hasLogLink = ({ params }) => LOG_LINK_LOSSES.includes(params.loss);
export const withUnit = ({ target_unit }, text) => (target_unit ? `${text}\u00a0${target_unit}` : text);

/** The features with their positions, the most important first. */
export const ranked = ({ features, feature_importances }) =>
  features
    .map((feature, index) => ({ ...feature, index, share: feature_importances[index] }))
    .sort((a, b) => b.share - a.share);

/** A format for predictions, as fine as the model's errors. Where those are unknown, it gives seven digits. */
export function predictionFormat({ validation }) {
  const error = validation?.mae;
  return (value) => numberTo(error || value / 1e5)(value);
}

/** The metric that a model's fit minimised. */
export function leadMetric(model) {
  const { loss } = model.params;
  if (model.classes) return "log_loss";
  if (model.task === "ranking") return "ndcg";
  if (hasLogLink(model)) return "deviance";
  return loss in OWN_LOSSES ? "loss" : loss === "absolute_error" ? "mae" : "rmse";
}

export const metricTitle = ({ params }, name) =>
  (name === "loss" && OWN_LOSSES[params.loss]) || METRICS[name].title;

/** A row for each metric, and a column for each pair of a title and its metrics. */
export function metricsTable(model, label, columns, { marksBest = true } = {}) {
  const lead = leadMetric(model);
  const isShown = (name) =>
    columns[0][1][name] != null &&
    (name !== "loss" || lead === "loss") &&
    (name !== "actual_over_expected" || lead === "deviance");

  function row(name) {
    const values = columns.map(([, metrics]) => metrics[name]);
    const gaps = values.map((value) => Math.abs((value ?? Infinity) - (METRICS[name].ideal ?? 0)));
    const isBest = (k) => marksBest && gaps[k] === Math.min(...gaps) && gaps[k] < Math.max(...gaps);
    const format = metricFormat(name, values);
    const cells = values.map((value, k) => h(isBest(k) ? "strong.best" : "span", {}, format(value)));
    return [metricTitle(model, name), ...cells];
  }
  const titles = ["Metric", ...columns.map(([title]) => title)];
  return h("div.numbers", {}, table(label, titles, Object.keys(METRICS).filter(isShown).map(row)));
}
