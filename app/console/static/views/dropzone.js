// Where a table comes in: dropped, chosen, or the sample.

import { send } from "../api.js";
import { h } from "../dom.js";
import { attempt } from "../widgets.js";

export function dropzone(onFile, { withSample = true } = {}) {
  const faults = h("div");
  const take = ([file]) => file && onFile(file);
  const input = h("input", { type: "file", hidden: true, onchange: () => take(input.files) });
  const sample = async () =>
    onFile(new File([await (await send("GET", "console/churn.csv")).blob()], "churn.csv"));
  const hover = (isOver) => zone.classList.toggle("over", isOver);
  const zone = h(
    "div.dropzone",
    {
      ondragover: () => hover(true),
      ondragleave: () => hover(false),
      ondrop(event) {
        hover(false);
        take(event.dataTransfer.files);
      },
    },
    h("span.sheet", { "aria-hidden": "true" }),
    h("h2", {}, "Drop a table here"),
    h(
      "p.muted",
      {},
      "CSV, a workbook, Parquet, Arrow or JSON Lines, with a row for each example and a column to predict.",
    ),
    h(
      "div.actions",
      {},
      h("button.primary", { onclick: () => input.click() }, "Choose a file"),
      withSample && h("button", { onclick: attempt(faults, sample) }, "Try the sample"),
    ),
    input,
  );
  return [zone, faults];
}
