// A model's versions, and the switch between them.

import { call, modelPath } from "../api.js";
import { announce, h } from "../dom.js";
import { count, headline, moment } from "../format.js";
import { go, toModel } from "../routes.js";
import { ask, attempt, card, table } from "../widgets.js";

export function versionsCard(model, versions) {
  const faults = h("div");
  const row = (each) => [
    each.version === model.version
      ? `v${each.version}`
      : h("a", { href: toModel(model.id, each.version) }, `v${each.version}`),
    each.active ? h("span.tag.good", {}, "Serving") : serveButton(each, versions, faults),
    headline(each),
    count(each.n_samples),
    moment(each.created_at),
  ];
  const titles = ["Version", "Status", "Held out", "Rows", "Trained"];
  return card("Versions", null, faults, table("Versions", titles, versions.toReversed().map(row)));
}

export function serveButton({ id, version }, versions, faults) {
  const isEarlier = versions.some((other) => other.active && other.version > version);
  const [verb, action] = isEarlier
    ? ["Roll back", `Roll back to v${version}`]
    : ["Serve", `Serve v${version}`];

  async function serve() {
    const text = `From now on, version ${version} answers the requests to ${id}. The other versions are kept.`;
    if (!(await ask(`${action}?`, h("p", {}, text), verb))) return;
    await call("POST", `${modelPath(id)}/rollback`, { json: { version } });
    announce(`Version ${version} is serving.`);
    go(toModel(id));
  }
  return h("button.small", { "aria-label": action, onclick: attempt(faults, serve) }, verb);
}
