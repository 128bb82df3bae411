// The first page: the models and the latest fits or, while there are none, a way to start.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { Draft } from "../draft.js";
import { capital, count, counted, headline, moment } from "../format.js";
import { latestWithin, pause } from "../latest.js";
import { go, toModel, toTraining } from "../routes.js";
import { breakable, fault, heading, table } from "../widgets.js";
import { dropzone } from "./dropzone.js";
import { fitNotices } from "./fits.js";

const PAGE = 50;
const LARGEST_PAGE = 1000;
const PAUSE_MS = 150;
const TITLES = ["Model", "Task", "Held out", "Rows", "Features", "Trained"];
const STEPS = [
  ["Check the columns", "See how each one was read, and pick the one to predict."],
  ["Watch it train", "The model is measured on rows that it has not seen."],
  ["Call it", "Try a row, see why it scores as it does, and copy the request."],
];

export async function modelsView(signal) {
  const list = listing(signal);
  const [notices] = await Promise.all([fitNotices(signal, list.refresh), list.load()]);
  if (list.isEmpty() && !notices.length) return welcome();
  return [
    heading("Models", list.tally, h("a.button.primary", { href: toTraining() }, "Train a model")),
    notices,
    list.element,
  ];
}

function welcome() {
  const start = (file) => {
    Draft.current = new Draft(file);
    go(toTraining());
  };
  return h(
    "div.narrow.welcome",
    {},
    heading("Train your first model", "Bring a table. Get a gradient-boosted model behind a REST API."),
    dropzone(start),
    h(
      "ol.steps",
      {},
      STEPS.map(([title, text]) => h("li", {}, h("h2", {}, title), h("p.muted", {}, text))),
    ),
  );
}

/** The search and the number of rows are kept in the browser's history, so that Back finds them again. */
function listing(signal) {
  const nextSignal = latestWithin(signal);
  const [tally, rows, faults] = [h("span", { role: "status" }), h("div"), h("div")];
  const box = h("input", {
    type: "search",
    "aria-label": "Search models",
    placeholder: "Search by name",
    value: history.state?.search,
    spellcheck: "false",
    oninput: () => report(load(PAGE, PAUSE_MS)),
  });
  const more = h("button.quiet.more", { onclick: () => report(showMore()) }, "Show more");
  const element = h("div.card.list", {}, box, rows, faults, more);
  let found = null;

  async function load(length = history.state?.length || PAGE, delay = 0, from = { models: [] }) {
    const [latest, search] = [nextSignal(), box.value.trim()];
    await pause(delay, latest);
    let { models, total, next_cursor: cursor } = from;
    do {
      const query = { search, cursor, limit: Math.min(length - models.length, LARGEST_PAGE) };
      const page = await call("GET", "models", { query, signal: latest });
      [models, total, cursor] = [[...models, ...page.models], page.total, page.next_cursor];
    } while (cursor != null && models.length < length);
    latest.throwIfAborted();
    found = { models, total, next_cursor: cursor, search };
    history.replaceState({ ...history.state, search, length: Math.max(models.length, PAGE) }, "");
    show();
  }

  function show() {
    const { models, total, next_cursor, search } = found;
    tally.textContent = `${counted(total, "model")}${search && " found"}`;
    element.hidden = isEmpty();
    more.hidden = next_cursor == null;
    const none = h("p.waiting", {}, `No model's name holds “${search}”.`);
    fill(rows, models.length ? table("Models", TITLES, models.map(row)) : none);
    fill(faults);
  }

  async function showMore() {
    if (found.search !== box.value.trim()) return load(PAGE); // These rows are of an earlier search.
    const { length } = found.models;
    await load(length + PAGE, 0, found);
    rows.querySelectorAll("a")[length]?.focus({ preventScroll: true });
  }

  const report = (work) => work.catch((error) => error.name === "AbortError" || fill(faults, fault(error)));
  const isEmpty = () => !found.total && !found.search;
  return { element, tally, load, isEmpty, refresh: () => report(load()) };
}

const row = (model) => [
  [
    h("a", { href: toModel(model.id) }, breakable(model.id)),
    model.active ? h("span.tag", {}, `v${model.version}`) : h("span.tag.caution", {}, "staged, not serving"),
  ],
  capital(model.task),
  headline(model),
  count(model.n_samples),
  count(model.n_features),
  moment(model.created_at),
];
