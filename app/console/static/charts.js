// The plots, drawn by Chart.js in the page's colours.

import "./vendor/chart.umd.min.js";
import { h } from "./dom.js";
import { counted, level, number, numberTo, percent, weighed } from "./format.js";

const { Chart } = globalThis;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 15 });
const darkness = matchMedia("(prefers-color-scheme: dark)");
const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

Chart.defaults.font = {
  ...Chart.defaults.font,
  family: getComputedStyle(document.body).fontFamily,
  size: 11,
};
Chart.defaults.locale = "en";

const points = (xs, ys) => (ys ?? []).map((y, index) => ({ x: xs[index], y }));
const series = (label, name, data, extra) => ({
  label,
  data,
  borderColor: colour(name),
  backgroundColor: colour(name),
  borderWidth: 2,
  pointRadius: 0,
  showLine: true,
  ...extra,
});
const guide = (data) =>
  series("", "faint", data, { borderWidth: 1, borderDash: [4, 4], pointHoverRadius: 0, order: 1 });
/** Chart.js's own label, except for very large and very small steps, whose digits would crowd the plot. */
function tickLabel(value, index, ticks) {
  const step = ticks[1]?.value - ticks[0].value;
  if (step >= 1000) return compact.format(value);
  if (step < 1e-4 && Math.abs(value) < 1e-3)
    return value ? Number(value.toPrecision(4)).toExponential() : "0";
  return Chart.Ticks.formatters.numeric.call(this, value, index, ticks);
}

const axis = (title, { ticks, ...extra } = {}) => ({
  type: "linear",
  title: { display: true, text: title, color: colour("muted"), padding: 2 },
  ticks: { color: colour("muted"), maxTicksLimit: 6, maxRotation: 0, callback: tickLabel, ...ticks },
  grid: { color: colour("grid"), tickLength: 6, tickColor: "transparent" },
  border: { display: false },
  ...extra,
});

const shareAxis = (title, extra) => axis(title, { ticks: { callback: level }, ...extra });

function plot(signal, description, datasets, scales, label, interaction = { mode: "nearest" }) {
  const canvas = h("canvas", { role: "img", "aria-label": description });
  const element = h("div.plot", {}, canvas);
  const tooltip = {
    filter: (item) => item.dataset.label,
    displayColors: false,
    callbacks: { title: () => "", label },
  };
  const chart = new Chart(canvas, {
    type: "scatter",
    data: { datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { intersect: false, ...interaction },
      plugins: { legend: { display: false }, tooltip },
      scales,
    },
  });
  darkness.addEventListener("change", () => chart.update(), { signal });
  signal.addEventListener("abort", () => chart.destroy());
  return { element, chart };
}

/** A plot of the losses, and the function that draws a history in it. */
export function lossCurve(signal) {
  const datasets = [series("Training", "second", [], { order: 1 }), series("Held out", "accent", [])];
  const scales = {
    x: axis("Round", { min: 0, ticks: { precision: 0, includeBounds: false } }),
    y: axis("Loss"),
  };
  const label = ({ dataset, raw }) => `${dataset.label}, round ${raw.x}: ${number(raw.y)}`;
  const { element, chart } = plot(signal, "The loss after each round", datasets, scales, label, {
    mode: "index",
  });
  const heldOut = h("li.accent", { hidden: true }, "Held out");

  function draw({ train_loss, validation_loss, round = [...train_loss.keys()] }) {
    datasets[0].data = points(round, train_loss);
    datasets[1].data = points(round, validation_loss);
    heldOut.hidden = !validation_loss?.some((loss) => loss != null);
    chart.options.scales.x.max = round.at(-1);
    chart.update();
  }
  return { element: [h("ul.legend", {}, h("li", {}, "Training"), heldOut), element], draw };
}

export function calibrationPlot(signal, { predicted, observed, count }) {
  const most = Math.max(...count);
  const pointRadius = count.map((rows) => 2 + 4 * Math.sqrt(rows / most));
  const datasets = [
    series("Calibration", "accent", points(predicted, observed), {
      pointRadius,
      pointHoverRadius: 7,
      clip: false,
    }),
    guide(points([0, 1], [0, 1])),
  ];
  const share = { min: 0, max: 1, ticks: { callback: level, stepSize: 0.25 } };
  const label = ({ raw, dataIndex }) =>
    `Predicted ${percent(raw.x)}, observed ${percent(raw.y)} (${counted(count[dataIndex], "row")})`;
  const scales = { x: axis("Predicted", share), y: axis("Observed", share) };
  return plot(signal, "Observed frequency against predicted probability", datasets, scales, label).element;
}

export function residualPlot(signal, { predicted, actual }) {
  const errors = actual.map((value, index) => value - predicted[index]);
  const dots = { showLine: false, pointRadius: 2.5, borderWidth: 0, backgroundColor: colour("dot") };
  const datasets = [
    series("Residuals", "accent", points(predicted, errors), dots),
    guide(points([Math.min(...predicted), Math.max(...predicted)], [0, 0])),
  ];
  const format = numberTo(Math.max(...errors.map(Math.abs)));
  const label = ({ raw, dataIndex }) => `Predicted ${format(raw.x)}, actual ${format(actual[dataIndex])}`;
  const scales = { x: axis("Predicted"), y: axis("Actual − predicted") };
  return plot(signal, "Residuals against predictions", datasets, scales, label).element;
}

/** The cost at each threshold, with a dot on the cheapest and one on the `current`, if there is one. */
export function costPlot(signal, outcomes, best, current) {
  const spots = (some) => some.map(({ threshold, cost }) => ({ x: threshold, y: cost }));
  const dot = (name, outcome) =>
    series("", name, spots(outcome ? [outcome] : []), { pointRadius: 5, clip: false });
  const datasets = [
    series("Cost", "accent", spots(outcomes), { order: 1 }),
    dot("good", best),
    dot("against", current),
  ];
  const label = ({ raw }) => `Threshold ${Number(raw.x.toPrecision(4))}: cost ${weighed(raw.y)}`;
  const scales = { x: axis("Threshold", { min: 0, max: 1 }), y: axis("Cost", { min: 0 }) };
  return plot(signal, "The cost at each threshold", datasets, scales, label, { axis: "x" }).element;
}

/** Predictions against a feature's `values`. Dates and times stand evenly spaced, in their order. */
export function effectPlot(signal, values, predictions, { isShare, format }) {
  const areNumbers = values.every((value) => typeof value === "number");
  const days = values.map((value) => String(value).split(" ")[0]);
  const labels = new Set(days).size > values.length / 2 ? days : values; // The hour is noise across months.
  const ticks = { precision: 0, maxTicksLimit: 4, callback: (k) => labels[k] };
  const named = { min: 0, max: values.length - 1, ticks };
  const data = points(areNumbers ? values : [...values.keys()], predictions);
  const datasets = [series("Effect", "accent", data, { pointRadius: 2, clip: false })];
  const label = ({ raw, dataIndex }) => `At ${labels[dataIndex]}: ${format(raw.y)}`;
  const scales = {
    x: axis("Value", areNumbers ? {} : named),
    y: isShare ? shareAxis("Probability") : axis("Prediction"),
  };
  return plot(signal, "The prediction at each value of the feature", datasets, scales, label, { axis: "x" })
    .element;
}
