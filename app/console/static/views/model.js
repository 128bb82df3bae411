// A model's page: how good a version is, a form to try it, what it relies on, and the model's life.

import { modelPath, send } from "../api.js";
import { fill, h } from "../dom.js";
import { capital, counted } from "../format.js";
import { go, toModel, toModels, toTraining } from "../routes.js";
import { ask, attempt, heading, warnings } from "../widgets.js";
import { compareCard } from "./model/compare.js";
import { confusionCard } from "./model/confusion.js";
import { driftCard } from "./model/drift.js";
import { featuresCard } from "./model/features.js";
import { historyCard } from "./model/history.js";
import { curveCard, diagnosticCard, parametersCard } from "./model/report.js";
import { scoringCard } from "./model/scoring.js";
import { Standing } from "./model/standing.js";
import { save } from "./model/tables.js";
import { thresholdCard } from "./model/threshold.js";
import { tryout } from "./model/tryout.js";
import { verdictCard } from "./model/verdict.js";
import { serveButton, versionsCard } from "./model/versions.js";

export async function modelView(signal, id, version) {
  const standing = new Standing(signal, id, version);
  const model = await standing.open();
  const faults = h("div");
  const history = historyCard(signal, standing);
  const trying = tryout(signal, model, standing);
  const scoring = scoringCard(signal, model, history.reload);
  const useThreshold = (threshold) => [trying, scoring].forEach((part) => part.set("threshold", threshold));
  const row = (...cards) => h("div.cards", {}, cards);
  const parts = {
    "Try it": h("div.cards.lead", {}, trying.cards),
    Mistakes: h(
      "div.stack",
      {},
      thresholdCard(signal, model, useThreshold),
      row(confusionCard(model), diagnosticCard(signal, model), curveCard(signal, model)),
    ),
    Features: featuresCard(signal, model),
    "New data": row(scoring.element, driftCard(signal, model)),
    Versions: h(
      "div.stack",
      {},
      row(versionsCard(model, standing), history.element),
      compareCard(signal, model, standing),
    ),
  };
  const body = h(
    "div.stack.model",
    {},
    verdictCard(model),
    warnings(model.warnings),
    contents(parts),
    Object.values(parts),
    parametersCard(model),
  );
  standing.follow(() => (body.hidden = !standing.shown));
  return [
    heading(
      [model.id, tag(model, standing)],
      facts(model),
      h("button.quiet", { onclick: attempt(faults, () => remove(standing)) }, "Delete"),
      h("button", { onclick: attempt(faults, () => download(model)) }, "Download"),
      h("a.button", { href: toTraining(id) }, "Retrain"),
    ),
    faults,
    notices(model, standing, faults),
    body,
  ];
}

function facts({ task, target, n_samples, n_features, n_iterations, fit_seconds }) {
  return [
    target == null ? capital(task) : [`${capital(task)} of `, h("bdi.strong", {}, target)],
    n_samples != null && ` · ${counted(n_samples, "row")}`,
    ` · ${counted(n_features, "feature")} · ${counted(n_iterations, "round")}`,
    fit_seconds != null && ` · trained in ${Math.max(fit_seconds, 0.01).toFixed(2)}\u00a0s`,
  ];
}

/** Buttons, since the address's # is taken by the console's own routes. */
function contents(parts) {
  const jump = (part) => {
    part.tabIndex = -1;
    part.focus({ preventScroll: true });
    part.scrollIntoView();
  };
  const buttons = Object.entries(parts)
    .filter(([, part]) => part.querySelector("h2"))
    .map(([title, part]) => h("button.quiet.small", { onclick: () => jump(part) }, title));
  return h("div.contents", { role: "navigation", "aria-label": "On this page" }, buttons);
}

function tag({ version }, standing) {
  const element = h("span.tag");
  standing.follow(({ shown }) => {
    const state = !shown ? "deleted" : shown.active ? "serving" : "not serving";
    fill(element, `v${version} · ${state}`).classList.toggle("good", state === "serving");
  });
  return element;
}

function notices(model, standing, faults) {
  const element = h("div", { role: "status" });
  const notice = (text, ...actions) =>
    h("div.notice.info", {}, h("p", {}, text), h("div.actions", {}, actions));
  const show = (title) => h("button.small", { onclick: () => go(toModel(model.id)) }, title);

  function news({ versions, shown, serving, isOutOfTouch }) {
    if (isOutOfTouch) return notice("The model cannot be read just now, so this page may be out of date.");
    if (!versions.length)
      return notice("This model has been deleted.", h("a.button", { href: toModels }, "See all models"));
    if (!shown)
      return notice(`Version ${model.version} has been deleted.`, show("Show the model as it is now"));
    if (shown.active) return null;
    const state = `This is version ${model.version}, which ${model.active ? "no longer serves" : "is not serving"}.`;
    return notice(
      `${state} ${serving ? `Requests go to version ${serving.version}.` : "No version serves yet."}`,
      serving && show(`Show v${serving.version}`),
      serveButton(model.version, standing, faults),
    );
  }
  standing.follow(() => fill(element, news(standing)));
  return element;
}

async function download({ id, version }) {
  await save(
    await send("GET", `${modelPath(id)}/export`, { query: { version } }),
    `${id}-v${version}.boostd`,
  );
}

async function remove(standing) {
  await standing.refresh();
  const { id, versions, etag } = standing;
  if (!versions.length) return;
  const text = `This removes ${id} with its ${counted(versions.length, "version")}, and cannot be undone.`;
  if (!(await ask("Delete this model?", h("p", {}, text), "Delete", { danger: true }))) return;
  await standing.change(etag, "DELETE", modelPath(id));
  go(toModels, { replace: true });
}
