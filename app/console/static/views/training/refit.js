// Before a retrain: how this table's columns stand to the last fit's.

import { h } from "../../dom.js";
import { count } from "../../format.js";
import { breakable, card } from "../../widgets.js";

const NAMED = 8;

export function refitCard({ preview }) {
  const { last_fit: last, columns, options } = preview;
  if (!last) return null;
  // While a fit would be refused, `is_feature` is null.
  const used = new Set(columns.filter(({ is_feature }) => is_feature !== false).map(({ name }) => name));
  const before = last.kept.map(({ name }) => name);
  const kept = before.filter((name) => used.has(name));
  const leftOut = before.filter((name) => !used.has(name));
  // A column that the last fit left out is new to callers too.
  const isAdded = ({ name, is_feature }) => (is_feature ?? last.new.includes(name)) && !before.includes(name);
  const added = columns.filter(isAdded).map(({ name }) => name);
  return card(
    "Since the last fit",
    "Its settings are filled in, and its features are matched by name.",
    h(
      "dl.changes",
      {},
      change("Kept", kept),
      change("New", added, "Callers will have to send these."),
      change("Absent", last.absent, "The new version will do without these."),
      leftOut.length > 0 && change("Left out", leftOut),
      last.target && h("div", {}, h("dt", {}, "Target"), h("dd", {}, targetChange(last, options.target))),
    ),
  );
}

function targetChange({ target, target_now }, chosen) {
  const name = (text) => h("bdi.strong", {}, text);
  if (chosen === target) return [name(target), target_now ? ", as before" : ", which this table lacks"];
  return [name(chosen), chosen === target_now ? ", which was spelt " : ", in place of ", name(target)];
}

function change(title, names, consequence) {
  const listing = (some) => some.map((name, k) => [k > 0 && ", ", h("bdi", {}, breakable(name))]);
  const rest = names.slice(NAMED);
  return h(
    "div",
    {},
    h("dt", {}, title),
    h(
      "dd",
      {},
      names.length ? listing(names.slice(0, NAMED)) : h("span.muted", {}, "none"),
      rest.length > 0 && h("details", {}, h("summary", {}, `and ${count(rest.length)} more`), listing(rest)),
      names.length > 0 && consequence && h("small", {}, consequence),
    ),
  );
}
