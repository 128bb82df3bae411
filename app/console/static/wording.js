// The service's messages in the console's words. The service writes an option as `name` or `name=value`,
// and here that becomes the title of the control that sets it.

import { h } from "./dom.js";

/** By option, its control's title. Forms take their titles from here, so that the two cannot differ. */
export const CONTROLS = {
  target: "Target",
  task: "Task",
  preset: "Preset",
  params: "Parameters",
  loss: "Loss",
  time_budget: "Time budget",
  positive: "Positive class",
  threshold: "Threshold",
  weight: "Weight",
  exposure: "Exposure",
  split: "Hold out",
  time: "Time",
  group: "Group",
  activate: "Serve it",
  drop: "Leave out",
  categorical: "Category",
  numeric: "Number",
  text: "Text",
  sheet: "Sheet",
  separator: "Separator",
  header: "First row",
  skip_rows: "Rows to skip",
  encoding: "Encoding",
  decimal: "Decimal mark",
  date_order: "Date order",
  missing: "Also missing",
  interval: "Interval",
  keep: "Columns to copy",
  record: "Record as",
  metric: "Compare by",
  hours: "Period",
  cost_fp: "Cost of a false positive",
  cost_fn: "Cost of a false negative",
};

/** By option, the titles of its values, where they are not the values themselves. */
export const CHOICES = {
  header: { true: "names the columns", false: "is data" },
  split: { random: "Random rows" },
  activate: { true: "Whatever its skill", false: "Not yet" },
  metric: { log_loss: "Log loss", brier: "Brier score", rmse: "RMSE", mae: "MAE" },
  hours: { 0: "this hour", 168: "the last week" },
  interval: { 0.5: "50%", 0.8: "80%", 0.9: "90%", 0.95: "95%", 0.99: "99%" },
  date_order: { dmy: "day, month, year", mdy: "month, day, year", ymd: "year, month, day" },
};

// What is a list of columns in a request is a choice beside each column here.
const NAMING = /\b([Nn])ame (?:it|them|the column) in (?=`(?:drop|categorical|numeric|text)`)/g;
// A user's own text comes in quotes, and is passed over whatever it holds.
const PIECES = /((?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|`[^`]+`)/;

/** A message as text and elements. */
export const prose = (message) =>
  message
    .replace(NAMING, (_, first) => (first === "N" ? "Choose " : "choose "))
    .split(PIECES)
    .map((piece, k) => (k % 2 && piece[0] === "`" ? option(piece.slice(1, -1)) : piece));

/** The options that a message speaks of. */
export const optionsIn = (message) =>
  message
    .split(PIECES)
    .flatMap((piece, k) => (k % 2 && piece[0] === "`" ? piece.slice(1, -1).split("=")[0] : []));

function option(written) {
  const [name, value] = written.split("=");
  if (!Object.hasOwn(CONTROLS, name)) return h("code", {}, written); // A parameter, or a value.
  const choice = value && value !== "COLUMN" && `: ${CHOICES[name]?.[value] ?? value}`;
  return h("b.control", {}, CONTROLS[name], choice || null);
}
