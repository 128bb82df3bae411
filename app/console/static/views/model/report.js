// The cards that show how a fit went.

import { calibrationPlot, lossCurve, residualPlot } from "../../charts.js";
import { h } from "../../dom.js";
import { capital } from "../../format.js";
import { card } from "../../widgets.js";
import { named } from "./pieces.js";

export function curveCard(signal, { history, params }) {
  if (!history.train_loss.length) return null;
  const curve = lossCurve(signal);
  curve.draw(history);
  const loss = params.loss?.replace("_", " ");
  const note = loss && `${capital(loss)}${loss.includes(" ") ? "" : " loss"}, round by round.`;
  return card("Learning curve", note, curve.element);
}

export function diagnosticCard(signal, { validation, positive_class }) {
  const { calibration, residuals } = validation ?? {};
  if (residuals)
    return card("Residuals", "The errors on a sample of held-out rows.", residualPlot(signal, residuals));
  if (!calibration) return null;
  const subject = positive_class == null ? "the likeliest class" : named(positive_class);
  const note = ["How often the probabilities of ", subject, " come true. The diagonal is perfect."];
  return card("Calibration", note, calibrationPlot(signal, calibration));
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
