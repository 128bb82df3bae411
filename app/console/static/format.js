// Numbers, dates and labels as people read them.

const significant = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 4 });
const threeDecimals = new Intl.NumberFormat("en", { minimumFractionDigits: 3, maximumFractionDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function number(value) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size >= 1e12 || (size && size < 1e-4)) return value.toExponential(2).replace("-", "−");
  const format = size >= 1000 ? whole : size >= 0.1 && size < 10 ? threeDecimals : significant;
  return format.format(value || 0).replace("-", "−");
}

/** A format for signed amounts that are read together, at the precision that suits the largest. */
export function signedBeside(largest) {
  const decimals = Math.max(0, 2 - Math.floor(Math.log10(largest)));
  const isExtreme = largest < 0.01 || largest >= 1e4;
  const digits = isExtreme
    ? { notation: largest < 1 ? "scientific" : "compact", maximumSignificantDigits: 2 }
    : { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  const { format } = new Intl.NumberFormat("en", { signDisplay: "exceptZero", ...digits });
  return (amount) => (amount ? format(amount).replaceAll("-", "−") : "0");
}

/** A share never rounds to a certainty that it is not. */
export function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share < 1 && share >= 0.9995) return ">99.9%";
  return `${(100 * share).toFixed(1)}%`;
}

const fixed = (value) => threeDecimals.format(Number(value.toFixed(3)) || 0).replace("-", "−");
export const count = (value) => (value == null ? "–" : whole.format(value));
export const counted = (value, noun) => `${count(value)}\u00a0${noun}${value === 1 ? "" : "s"}`;
export const moment = (text) => moments.format(new Date(text));
export const capital = (text) => text[0].toUpperCase() + text.slice(1);

/** Each metric's title, and whether more of it is better. */
export const METRICS = {
  loss: { title: "Loss" },
  log_loss: { title: "Log loss" },
  accuracy: { title: "Accuracy", rising: true, format: percent },
  auc: { title: "AUC", rising: true },
  average_precision: { title: "Avg. precision", rising: true },
  brier: { title: "Brier score" },
  ndcg: { title: "NDCG@10", rising: true },
  deviance: { title: "Deviance" },
  rmse: { title: "RMSE" },
  mae: { title: "MAE" },
  r2: {
    title: "R²",
    rising: true,
    format: (value) => (Math.abs(value) < 0.1 ? fixed(value) : number(value)),
  },
};

export const metric = (name, value) => (value == null ? "–" : (METRICS[name].format ?? number)(value));

/** The one held-out figure that stands for a model in a list. */
export function headline({ validation }) {
  const name = ["log_loss", "ndcg", "deviance"].find((each) => each in (validation ?? {})) ?? "rmse";
  return validation?.[name] == null ? "–" : `${METRICS[name].title} ${metric(name, validation[name])}`;
}
