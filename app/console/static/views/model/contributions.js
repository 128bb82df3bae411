// What each of a row's values adds to its score.

import { fill, h } from "../../dom.js";
import { numberTo, signedBeside } from "../../format.js";
import { hasLogLink, named } from "./pieces.js";

/** A bar for each feature, drawn only where the feature is on show. */
export function contributions(model) {
  const { classes, positive_class } = model;
  const legend = h("p.muted.footnote.reasons");
  const places = new Map();
  let draw = () => null;

  function redraw(how) {
    draw = how;
    for (const [index, place] of places) fill(place, draw(index));
  }

  function show(explanation, predicted) {
    let [base, [amounts], [raw]] = [explanation.base_value, explanation.contributions, explanation.raw];
    if (classes?.length > 2)
      [base, amounts, raw] = [base, amounts, raw].map((each) => each[classes.indexOf(predicted)]);
    // Amounts that are all far smaller than the model's errors must look small.
    const notable = classes ? 1 : hasLogLink(model) ? 0.1 : (model.validation?.mae ?? 0);
    const largest = Math.max(notable, ...amounts.map(Math.abs)) || 1;
    const signed = signedBeside(largest);
    redraw((index) => {
      const amount = amounts[index];
      const push = h(amount < 0 ? "span.down" : "span.up", {
        style: { width: `${(50 * Math.abs(amount)) / largest}%` },
      });
      return [h("span.push", {}, push), h("span", {}, signed(amount))];
    });
    const format = numberTo(largest);
    const subject = classes
      ? ["the raw score for ", named(positive_class ?? predicted)]
      : hasLogLink(model)
        ? "the logarithm of the prediction"
        : "the prediction";
    fill(
      legend,
      "Each bar is that value's contribution. Together they move ",
      subject,
      ` from ${format(base)} to ${format(raw)}.`,
    );
    legend.classList.remove("stale");
  }

  function clear() {
    redraw(() => null);
    legend.classList.add("stale");
  }

  const place = (index) => places.set(index, h("span.effect", {}, draw(index))).get(index);
  return { legend, place, show, clear };
}
