// A model's page: how good it is, what it relies on, a form to try it, and its versions.

import { call, modelPath, send } from "../api.js";
import { h } from "../dom.js";
import { capital, counted } from "../format.js";
import { go, toModel, toModels, toTraining } from "../routes.js";
import { ask, attempt, heading, warnings } from "../widgets.js";
import {
  confusionCard,
  curveCard,
  diagnosticCard,
  importanceCard,
  metricsCard,
  parametersCard,
} from "./report.js";
import { tryout } from "./tryout.js";
import { serveButton, versionsCard } from "./versions.js";

export async function modelView(signal, id, version) {
  const { versions } = await call("GET", `${modelPath(id)}/versions`, { signal });
  // A model whose versions are all staged has none that serves.
  const shown = version ?? (versions.find(({ active }) => active) ?? versions.at(-1)).version;
  const model = await call("GET", modelPath(id), { query: { version: shown }, signal });
  const faults = h("div");
  return [
    heading(
      [
        model.id,
        h(
          model.active ? "span.tag.good" : "span.tag",
          {},
          `v${model.version}${model.active ? " · serving" : ""}`,
        ),
      ],
      facts(model),
      h("button.quiet", { onclick: attempt(faults, () => remove(model, versions)) }, "Delete"),
      h("button", { onclick: attempt(faults, () => download(model)) }, "Download"),
      h("a.button", { href: toTraining(id) }, "Retrain"),
    ),
    faults,
    !model.active && idleNotice(model, versions, faults),
    warnings(model.warnings),
    h(
      "div.model",
      {},
      h(
        "div.report",
        {},
        metricsCard(model),
        curveCard(signal, model),
        importanceCard(model),
        diagnosticCard(signal, model),
      ),
      h("div.stack.side", {}, tryout(signal, model, Boolean(version) || !model.active)),
      h("div.stack", {}, versionsCard(model, versions), confusionCard(model), parametersCard(model)),
    ),
  ];
}

function facts({ task, target, n_samples, n_features, n_iterations, fit_seconds }) {
  return [
    target == null ? capital(task) : [`${capital(task)} of `, h("bdi.strong", {}, target)],
    n_samples != null && ` · ${counted(n_samples, "row")}`,
    ` · ${counted(n_features, "feature")} · ${counted(n_iterations, "round")}`,
    fit_seconds != null && ` · trained in ${Math.max(fit_seconds, 0.01).toFixed(2)} s`,
  ];
}

function idleNotice(model, versions, faults) {
  const serving = versions.find(({ active }) => active);
  const other = serving && [
    " Requests go to ",
    h("a", { href: toModel(model.id) }, `version ${serving.version}`),
    ".",
  ];
  const text = h("p", {}, `Version ${model.version} is not serving.`, other);
  return h("div.notice.info", {}, text, serveButton(model, versions, faults));
}

/** Through a blob, because a plain link cannot carry the key. */
async function download({ id, version }) {
  const file = await (await send("GET", `${modelPath(id)}/export`, { query: { version } })).blob();
  const href = URL.createObjectURL(file);
  h("a", { href, download: `${id}-v${version}.boostd` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function remove({ id }, versions) {
  const text = `This removes ${id} with its ${counted(versions.length, "version")}, and cannot be undone.`;
  if (!(await ask("Delete this model?", h("p", {}, text), "Delete", { danger: true }))) return;
  await send("DELETE", modelPath(id));
  go(toModels, { replace: true });
}
