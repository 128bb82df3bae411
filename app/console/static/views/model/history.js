// What has happened to a model, and the scores that were recorded along the way.

import { call, modelPath } from "../../api.js";
import { h } from "../../dom.js";
import { finder } from "../../finder.js";
import { counted, headline, moment } from "../../format.js";
import { card } from "../../widgets.js";
import { answerPanel } from "./panel.js";

const SHOWN = 5;
const EVENTS = {
  stored: { fit: "was trained", import: "was imported", other: "was stored" },
  served: {
    rollback: "was chosen to serve",
    compare: "won a comparison, and began to serve",
    other: "began to serve",
  },
  deleted: { prune: "was deleted to make room", other: "was deleted" },
};

export function historyCard(signal, standing) {
  const panel = answerPanel(signal);

  function reload() {
    panel.ask(async (signal) => {
      const read = (part) => call("GET", `${modelPath(standing.id)}/${part}`, { signal });
      const [{ events }, { scores }] = await Promise.all([read("history"), read("scores")]);
      // The sort is stable, so events of one moment, or of an unknown one, keep their order.
      const entries = [...events.map(ofEvent), ...scores.map(ofScore)]
        .sort((a, b) => new Date(a.at) - new Date(b.at))
        .reverse();
      const line = ({ name, at }) =>
        h("li", {}, h("span", {}, name), at && h("time.muted", { datetime: at }, moment(at)));
      return finder(entries, {
        noun: "events",
        most: SHOWN,
        render: (some) => h("ol.lines", {}, some.map(line)),
      }).element;
    });
  }

  standing.follow(({ versions, isOutOfTouch }) => versions.length && !isOutOfTouch && reload());
  return { element: card("History", null, panel.element), reload };
}

const ofEvent = ({ event, version, cause, at }) => ({
  name: `v${version} ${EVENTS[event][cause] ?? EVENTS[event].other}`,
  at,
});

const ofScore = ({ name, version, metrics, n_samples, created_at }) => ({
  name: `v${version} was measured as “${name}”: ${headline({ validation: metrics })} on ${counted(n_samples, "row")}`,
  at: created_at,
});
