// A model's versions, and the switch between them.

import { modelPath } from "../../api.js";
import { announce, h } from "../../dom.js";
import { finder } from "../../finder.js";
import { count, headline, moment } from "../../format.js";
import { go, toModel } from "../../routes.js";
import { ask, attempt, card, table } from "../../widgets.js";

const SHOWN = 5;
const TITLES = ["Version", "Status", "Held out", "Rows", "Stored"];

export function versionsCard(model, standing) {
  const faults = h("div");
  const nameOf = ({ version }) => `v${version}`;
  const row = (each) => [
    each === standing.shown ? nameOf(each) : h("a", { href: toModel(model.id, each.version) }, nameOf(each)),
    each.active ? h("span.tag.good", {}, "Serving") : serveButton(each.version, standing, faults),
    headline(each, { others: standing.versions }),
    count(each.n_samples),
    moment(each.created_at),
  ];
  const list = finder([], {
    noun: "versions",
    most: SHOWN,
    nameOf,
    render: (some) => table("Stored versions", TITLES, some.map(row)),
  });
  standing.follow(({ versions }) => list.update(versions.toReversed()));
  return card("Versions", null, faults, h("div.versions", {}, list.element));
}

/** It holds to the model as it stood when the button was made. */
export function serveButton(version, standing, faults) {
  const { id, serving, etag } = standing;
  const [verb, action] =
    serving?.version > version ? ["Roll back", `Roll back to v${version}`] : ["Serve", `Serve v${version}`];

  async function serve() {
    const instead = serving ? `, in place of version ${serving.version}` : "";
    const text = `From now on, version ${version} answers the requests to ${id}${instead}. The other versions are kept.`;
    if (!(await ask(`${action}?`, h("p", {}, text), verb))) return;
    await standing.change(etag, "POST", `${modelPath(id)}/rollback`, { version });
    announce(`Version ${version} is serving.`);
    go(toModel(id));
  }
  return h("button.small", { "aria-label": action, onclick: attempt(faults, serve) }, verb);
}
