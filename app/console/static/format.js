// Numbers, dates and labels as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const MOST_DIGITS = 15; // A float holds no more.
const MOST_EXTRA_DIGITS = 4; // Values that differ only beyond these are as good as equal.

const magnitude = (value) => Math.floor(Math.log10(Math.abs(value)));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const needsExponent = (value) => magnitude(value) >= 12 || magnitude(value) < -4;

/** The decimal place of the last digit that `number` shows. */
const lastPlace = (value) =>
  needsExponent(value) || magnitude(value) < -1 ? 2 - magnitude(value) : clamp(3 - magnitude(value), 0, 3);

const fixed = (value, decimals) =>
  value
    .toLocaleString("en", {
      minimumFractionDigits: decimals,
      maximumFractionDigits: decimals,
      signDisplay: "negative",
    })
    .replace("-", "−");

/** Three or four digits, and `extra` more. */
export function number(value, { extra = 0 } = {}) {
  if (!value) return value == null ? "–" : "0";
  if (needsExponent(value)) return value.toExponential(2 + extra).replaceAll("-", "−");
  return fixed(value, lastPlace(value) + extra);
}

/** A format that shows two digits of `step`, however large the values are beside it. */
export const numberTo = (step) => (value) => {
  if (!value || !step) return number(value);
  const finest = MOST_DIGITS - 1 - magnitude(value);
  return number(value, { extra: Math.max(0, Math.min(1 - magnitude(step), finest) - lastPlace(value)) });
};

/** `format` with as many extra digits as it takes to tell these values apart. */
export function apart(values, format = number) {
  const distinct = [...new Set(values)].filter((value) => value != null);
  const suffices = (extra) =>
    new Set(distinct.map((each) => format(each, { extra }))).size === distinct.length;
  const extra = [...Array(MOST_EXTRA_DIGITS + 1).keys()].find(suffices) ?? 0;
  return (value) => (value == null ? "–" : format(value, { extra }));
}

/** A format for signed amounts that are read together, at the precision that suits the largest. */
export function signedBeside(largest) {
  const decimals = clamp(2 - magnitude(largest), 0, 4);
  const isExtreme = largest < 0.001 || largest >= 1e4;
  const digits = isExtreme
    ? { notation: largest < 1 ? "scientific" : "compact", maximumSignificantDigits: 2 }
    : { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  const { format } = new Intl.NumberFormat("en", { signDisplay: "exceptZero", ...digits });
  return (amount) => (amount ? format(amount).replaceAll("-", "−") : "0");
}

/** A share never rounds to a certainty that it is not. */
export function percent(share, { extra = 0 } = {}) {
  const [decimals, least] = [1 + extra, 10 ** -(1 + extra)];
  if (share > 0 && 100 * share < least / 2) return `<${fixed(least, decimals)}%`;
  if (share < 1 && 100 * share >= 100 - least / 2) return `>${fixed(100 - least, decimals)}%`;
  return `${fixed(100 * share, decimals)}%`;
}

/** A level that somebody chose, such as 0.9 or 0.975, with just its own digits. */
export const level = (share) => `${Number((100 * share).toPrecision(12))}%`;

/** A number of rows, which weights can make fractional. */
export const weighed = (rows) => (Number.isInteger(rows) || rows >= 100 ? count(rows) : number(rows));

export const count = (value) => (value == null ? "–" : whole.format(value));
export const counted = (value, noun) => `${count(value)}\u00a0${noun}${value === 1 ? "" : "s"}`;
export const moment = (text) => moments.format(new Date(text));
export const capital = (text) => text[0].toUpperCase() + text.slice(1);

const score = (value, { extra = 0 } = {}) =>
  value > -10 ? fixed(value, 3 + extra) : number(value, { extra });

/** Each metric's title, and its `ideal` value where that is not 0. */
export const METRICS = {
  loss: { title: "Loss" },
  log_loss: { title: "Log loss" },
  accuracy: { title: "Accuracy", ideal: 1, format: percent },
  auc: { title: "AUC", ideal: 1, format: score },
  average_precision: { title: "Avg. precision", ideal: 1, format: score },
  brier: { title: "Brier score" },
  ndcg: { title: "NDCG@10", ideal: 1, format: score },
  deviance: { title: "Deviance" },
  rmse: { title: "RMSE" },
  mae: { title: "MAE" },
  r2: { title: "R²", ideal: 1, format: score },
  actual_over_expected: { title: "Actual / expected", ideal: 1, format: score },
};

/** A format for a metric's values that tells them from each other, and from perfection. */
export const metricFormat = (name, values) => apart([...values, METRICS[name].ideal], METRICS[name].format);
export const metric = (name, value) => metricFormat(name, [value])(value);

/** The one held-out figure that stands for a model in a list. It differs visibly from those of `others`. */
export function headline({ validation }, { others = [] } = {}) {
  const name = ["log_loss", "ndcg", "deviance"].find((each) => each in (validation ?? {})) ?? "rmse";
  if (validation?.[name] == null) return "–";
  const format = metricFormat(name, [validation[name], ...others.map((each) => each.validation?.[name])]);
  return `${METRICS[name].title} ${format(validation[name])}`;
}
