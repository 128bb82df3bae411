// Pieces that several views share.

import { fill, h } from "./dom.js";
import { prose } from "./wording.js";

let fields = 0;

/** `title` is a text, or a list of a text and the tags that follow it. */
export function heading(title, subtitle, ...actions) {
  const [text, ...tags] = [title].flat();
  const name = h("h1", { tabindex: -1 }, h("span", {}, breakable(text)), tags);
  return h(
    "header.heading",
    {},
    h("div", {}, name, subtitle && h("p.muted", {}, subtitle)),
    h("div.actions", {}, actions),
  );
}

export const card = (title, note, ...content) =>
  h(
    "section.card",
    { "aria-label": title },
    h("header", {}, h("h2", {}, title), note && h("p.muted", {}, note)),
    content,
  );

export const fault = (error, ...actions) =>
  h("div.notice.fault", { role: "alert" }, h("p", {}, prose(error.message)), actions);

export const warnings = (texts) =>
  texts?.length
    ? h(
        "ul.notice.warning",
        { "aria-label": "Warnings" },
        texts.map((text) => h("li", {}, prose(text))),
      )
    : null;

export function field(title, control, hint) {
  const id = (control.id = `field-${++fields}`);
  if (hint) control.setAttribute("aria-describedby", `${id}-hint`);
  return h(
    "div.field",
    {},
    h("label", { for: id }, title),
    control,
    hint && h("small.muted", { id: `${id}-hint` }, hint),
  );
}

/** `choices` are pairs of a value and its title. */
export const select = (attributes, choices, chosen) => offer(h("select", attributes), choices, chosen);

/** Set a select's choices. Those that it already has are left alone, or an open list would close. */
export function offer(element, choices, chosen) {
  const current = [...element.options].map(({ value, textContent }) => [value, textContent]);
  if (JSON.stringify(current) !== JSON.stringify(choices)) {
    fill(
      element,
      choices.map(([value, title]) => h("option", { value }, title)),
    );
  }
  const index = Math.max(
    0,
    choices.findIndex(([value]) => value === chosen),
  );
  if (element.selectedIndex !== index) element.selectedIndex = index;
  return element;
}

/** A long name wraps after an underscore, rather than in the middle of a word. */
export const breakable = (name) => name.split(/(?<=_)/).map((part, k) => [k > 0 && h("wbr"), part]);

export const bar = (share) => h("span.bar", {}, h("span", { style: { width: `${100 * share}%` } }));

/** Each row's first cell is its header. Wide tables scroll sideways, by keyboard too. */
export function table(label, titles, rows) {
  const row = ([first, ...rest]) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, first),
      rest.map((cell) => h("td", {}, cell)),
    );
  return h(
    "div.scroller",
    { tabindex: 0, role: "group", "aria-label": label },
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          titles.map((title) => h("th", { scope: "col" }, title)),
        ),
      ),
      h("tbody", {}, rows.map(row)),
    ),
  );
}

/** A listener that runs `work` one at a time, marks its button meanwhile, and shows a failure in `place`. */
export function attempt(place, work) {
  let busy = false;
  return async (event) => {
    event.preventDefault();
    if (busy) return;
    const button = event.submitter ?? event.currentTarget;
    button.ariaBusy = busy = true;
    fill(place);
    try {
      await work();
    } catch (error) {
      if (error.name !== "AbortError") fill(place, fault(error)).scrollIntoView({ block: "nearest" });
    } finally {
      button.ariaBusy = busy = false;
    }
  };
}

/** A modal question. Resolves to whether it was accepted. Leaving the view declines it. */
export function ask(title, content, accept, { danger = false } = {}) {
  const form = h(
    "form",
    { method: "dialog" },
    h("h2", {}, title),
    content,
    h(
      "div.actions",
      {},
      h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
      h(danger ? "button.danger" : "button.primary", { value: "yes" }, accept),
    ),
  );
  const dialog = document.body.appendChild(h("dialog", { "aria-label": title }, form));
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
