// The first page: the models and the fits under way or, while there are none, a way to start.

import { call, isPending } from "../api.js";
import { fill, h } from "../dom.js";
import { Draft } from "../draft.js";
import { capital, count, counted, headline, moment } from "../format.js";
import { go, toJob, toModel, toTraining } from "../routes.js";
import { attempt, heading, table } from "../widgets.js";
import { dropzone } from "./dropzone.js";

const POLL_MS = 2000;
const STATES = {
  queued: " is queued.",
  running: " is training.",
  succeeded: " is ready.",
  failed: " could not be trained.",
  cancelled: " was cancelled.",
};
const STEPS = [
  ["Check the columns", "See how each one was read, and pick the one to predict."],
  ["Watch it train", "The model is measured on rows that it has not seen."],
  ["Call it", "Try a row, see why it scores as it does, and copy the request."],
];

export async function modelsView(signal) {
  const fits = (status) => call("GET", "jobs", { query: { status, kind: "fit" }, signal });
  const page = await call("GET", "models", { signal });
  const jobs = (await Promise.all(["running", "queued"].map(fits))).flatMap(({ jobs }) => jobs);
  if (!page.total && !jobs.length) return welcome();
  return [
    heading(
      "Models",
      counted(page.total, "model"),
      h("a.button.primary", { href: toTraining() }, "Train a model"),
    ),
    jobs.map((job) => pendingFit(job, signal)),
    page.total > 0 && listing(h("div.card.list"), page.models, page.next_offset),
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

/** It polls, since a stream for each fit would use up the few connections that a browser allows. */
function pendingFit(first, signal) {
  const text = h("p");
  const link = h("a.button", { href: toJob(first.id) });
  function show(job) {
    fill(text, isPending(job) && h("span.spinner"), h("strong", {}, job.model), STATES[job.status]);
    link.textContent = isPending(job) ? "Watch" : "Open";
    const again = () =>
      call("GET", `jobs/${job.id}`, { signal }).then(show, (error) => fill(text, error.message));
    if (isPending(job)) setTimeout(again, POLL_MS);
  }
  show(first);
  return h("div.notice.info", {}, text, link);
}

function listing(place, models, offset) {
  const row = (model) => [
    [h("a", { href: toModel(model.id) }, model.id), h("span.tag", {}, `v${model.version}`)],
    capital(model.task),
    headline(model),
    count(model.n_samples),
    count(model.n_features),
    moment(model.created_at),
  ];
  const faults = h("div");
  const more = async () => {
    const page = await call("GET", "models", { query: { offset } });
    listing(place, [...models, ...page.models], page.next_offset);
    place.querySelectorAll("a")[models.length]?.focus();
  };
  return fill(
    place,
    table("Models", ["Model", "Task", "Held out", "Rows", "Features", "Trained"], models.map(row)),
    offset != null && h("button.quiet.more", { onclick: attempt(faults, more) }, "Show more"),
    faults,
  );
}
