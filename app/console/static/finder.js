// A long list, shown a part at a time, with a box that narrows it down.

import { fill, h } from "./dom.js";
import { count } from "./format.js";

const GROWTH = 4; // Each press of the button shows this many times as many.
const folded = (text) => text.toLowerCase().replaceAll("_", " ");

/**
 * `render` turns the items on show into elements, and `noun` is plural. A short list gets no box.
 * `update` replaces the items, and keeps what was typed.
 */
export function finder(items, { noun, most, render, nameOf = ({ name }) => name }) {
  const [list, tally] = [h("div.found"), h("span.muted", { role: "status" })];
  const box = h("input", {
    type: "search",
    "aria-label": `Search ${noun}`,
    autocomplete: "off",
    spellcheck: "false",
    oninput: () => show(most),
  });
  const more = h("button.quiet.small", { type: "button", onclick: showMore }, "Show more");
  const foot = h("div.finder-foot", {}, tally, more);
  let limit = most;

  function show(atMost) {
    limit = atMost;
    const isShort = (box.hidden = foot.hidden = items.length <= most + 2);
    const words = folded(box.value).split(" ");
    const matches = (item) => words.every((word) => folded(nameOf(item)).includes(word));
    const found = isShort ? items : items.filter(matches);
    const shown = isShort ? items : found.slice(0, limit);
    box.placeholder = `Search ${count(items.length)} ${noun}`;
    fill(list, shown.length > 0 && render(shown));
    fill(tally, shown.length ? `${count(shown.length)} of ${count(found.length)}` : `No ${noun} match.`);
    more.hidden = shown.length === found.length;
  }

  function showMore() {
    const controls = () => list.querySelectorAll("a, input, select, textarea, button");
    const before = controls().length;
    show(GROWTH * limit);
    // The keyboard goes on from the first new item.
    (controls()[before] ?? (more.hidden ? box : more)).focus({ preventScroll: true });
  }

  function update(others) {
    items = others;
    show(limit);
  }

  show(most);
  return { element: h("div.finder", {}, box, list, foot), update };
}
