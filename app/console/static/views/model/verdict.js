// How good a version is, measured how, and against what.

import { h } from "../../dom.js";
import { capital, level, metric, metricFormat, number, percent } from "../../format.js";
import { card } from "../../widgets.js";
import { prose } from "../../wording.js";
import { finding, leadMetric, metricTitle, metricsTable, named, withUnit } from "./pieces.js";

const RIVALS = { linear: "a linear model", forest: "a random forest" };

export function verdictCard(model) {
  const { validation, baselines, split } = model;
  if (!validation)
    return card("Verdict", null, finding("warning", "No held-out figures"), h("p", {}, unmeasured(model)));
  const point = (title, text) => h("div", {}, h("dt", {}, title), h("dd", {}, text));
  const simpler = Object.entries(baselines ?? {}).map(([name, metrics]) => [capital(name), metrics]);
  const words = h(
    "div.stack",
    {},
    grade(model),
    h(
      "dl.points",
      {},
      point("How good", inPlainWords(model)),
      model.skill && point("Against", [againstConstant(model), " ", againstRivals(model)]),
      point("Measured on", [heldOut(split), alternative(model)]),
    ),
    split &&
      h("details.footnote", {}, h("summary", {}, "Why these rows"), h("p.muted", {}, prose(split.reason))),
  );
  const figures = metricsTable(model, "Metrics", [["This model", validation], ...simpler]);
  return card("Verdict", null, h("div.halves", {}, words, figures));
}

function unmeasured({ fit_seconds, params }) {
  const cause =
    fit_seconds == null
      ? `It was imported${params.imported_from ? ` from ${params.imported_from}` : ""}, without measurements.`
      : "Its fit held no rows out, which the preset auto always does.";
  return `${cause} To see how good it is, choose rows that it has not seen under Score a file, and press Measure.`;
}

function grade({ skill, task }) {
  if (!skill) return finding(null, "Measured on held-out rows");
  const guess = task === "ranking" ? "a random order" : "guessing";
  if (skill.is_clear) return finding("good", `Clearly better than ${guess}`);
  return finding("warning", `${skill.model < skill.constant ? "Not clearly" : "No"} better than ${guess}`);
}

function inPlainWords(model) {
  const { validation, classes, positive_class, params, exposure } = model;
  const figure = (name) => h("strong", {}, metric(name, validation[name]));
  const amount = (value) => h("strong", {}, withUnit(model, number(value)));
  if (model.task === "ranking")
    return ["It orders a query's rows with an NDCG@10 of ", figure("ndcg"), ", where 1 is perfect."];
  if (classes) {
    const { precision, recall } = validation;
    const accuracy = ["It gets ", figure("accuracy"), " of the rows right."];
    if (recall == null) return accuracy;
    const finds = [
      " It finds ",
      h("strong", {}, percent(recall)),
      " of those that are ",
      named(positive_class),
    ];
    const rightly = precision != null && [
      ", and is right ",
      h("strong", {}, percent(precision)),
      " of the times that it says so",
    ];
    return [accuracy, finds, rightly, "."];
  }
  if (params.loss === "quantile") {
    const aim = `It predicts the value that ${level(params.quantile ?? 0.9)} of such rows stay under`;
    return [aim, ", with a pinball loss of ", amount(validation.loss), "."];
  }
  const error = ["Its predictions are off by ", amount(validation.mae), " on average."];
  if (validation.deviance == null || validation.actual_over_expected == null) return error;
  const total = [
    " The actual total is ",
    h("strong", {}, percent(Number(validation.actual_over_expected.toFixed(3)))),
    " of the predicted one",
  ];
  return [error, total, exposure != null && [", given each row's ", named(exposure)], "."];
}

function againstConstant(model) {
  const { skill, baselines, classes } = model;
  if (skill.model == null || !skill.constant) return null;
  if (model.task === "ranking") return `A random order gets ${metric("ndcg", 1 - skill.constant)}.`;
  const gain = 1 - skill.model / skill.constant;
  const guess = model.exposure == null ? "one answer for all rows" : "one rate for all rows";
  const accuracy = classes && baselines?.constant?.accuracy;
  return [
    [
      "Its loss is ",
      h("strong", {}, percent(Math.abs(gain))),
      ` ${gain < 0 ? "above" : "below"} that of guessing ${guess}`,
    ],
    accuracy ? `, which gets ${metric("accuracy", accuracy)} right.` : ".",
  ];
}

function againstRivals(model) {
  const name = leadMetric(model);
  const sign = name === "ndcg" ? -1 : 1;
  const rivals = Object.keys(RIVALS).filter((rival) => model.baselines?.[rival]?.[name] != null);
  const ahead = rivals.filter(
    (rival) => sign * model.baselines[rival][name] <= sign * model.validation[name],
  );
  const list = (some) => some.map((rival) => RIVALS[rival]).join(" and ");
  if (ahead.length) return `${capital(list(ahead))} ${ahead.length > 1 ? "do" : "does"} at least as well.`;
  return rivals.length > 0 && `It is also ahead of ${list(rivals)}.`;
}

function heldOut(split) {
  if (split?.kind === "time")
    return ["The latest rows by ", named(split.column), ", predicted from earlier ones."];
  if (split?.kind === "group") return ["Whole groups of ", named(split.column), " that it had not seen."];
  if (split?.kind === "given") return "The validation set that came with the fit.";
  return "Random rows, held out from training.";
}

/** Where the data chose a harder test, what the easier one says. */
function alternative(model) {
  const name = leadMetric(model);
  const [own, other] = [model.validation[name], model.split?.alternative?.validation[name]];
  if (other == null) return null;
  const format = metricFormat(name, [own, other]);
  return ` ${metricTitle(model, name)} is ${format(own)} there, and ${format(other)} on random rows.`;
}
