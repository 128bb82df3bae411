// Two versions on the same labelled rows, and a way to serve the better one.

import { call, modelPath } from "../../api.js";
import { fill, h } from "../../dom.js";
import { upload } from "../../files.js";
import { apart, counted, number } from "../../format.js";
import { card, field, select } from "../../widgets.js";
import { Options } from "./options.js";
import { answerPanel } from "./panel.js";
import { finding, metricTitle, metricsTable, named } from "./pieces.js";
import { fileChooser } from "./tables.js";
import { serveButton } from "./versions.js";

export function compareCard(signal, model, standing) {
  let [file, pair] = [null, []];
  const values = model.classes ? ["log_loss", "brier"] : ["rmse", "mae"];
  const metric = { name: "metric", values, blank: "their loss" };
  const options = new Options(model.task === "ranking" ? [] : [metric], {}, compare);
  const panel = answerPanel(signal, (error) => options.reveal(error.message));
  const [sides, promotion, faults] = [h("div.fields"), h("div.actions"), h("div")];
  const chooser = fileChooser("Choose labelled rows", (chosen) => {
    options.prepare((file = chosen));
    compare();
  });
  let result = null;

  function compare(pause) {
    offer(null);
    if (!file) return;
    panel.ask(async (signal) => {
      if (pair[0] === pair[1]) return finding(null, "Choose two different versions.");
      const query = { ...options.query, versions: pair.join() };
      const answer = await call("POST", `${modelPath(model.id)}/compare`, { ...upload(file), query, signal });
      signal.throwIfAborted();
      offer(answer);
      return report(model, answer, [options.warnings(answer.warnings), promotion, faults]);
    }, pause);
  }

  /** A button for each compared version that does not serve. The better one's stands out. */
  function offer(answer) {
    result = answer;
    const idle = (result ? pair : []).filter((version) => version !== standing.serving?.version);
    const buttons = idle.map((version) => {
      const button = serveButton(version, standing, faults);
      button.className = version === result.better ? "primary" : "";
      return fill(button, button.ariaLabel);
    });
    fill(promotion, buttons);
  }

  function side(title, k) {
    const choices = standing.versions
      .toReversed()
      .map(({ version, active }) => [version, `v${version}${active ? " · serving" : ""}`]);
    const onchange = (event) => {
      pair[k] = Number(event.target.value);
      compare();
    };
    return field(title, select({ onchange }, choices, pair[k]));
  }

  const note = "On rows that neither version has seen, with their target.";
  const controls = h("div.controls", {}, sides, options.element, chooser.element);
  const element = card("Compare versions", note, controls, panel.element);
  standing.follow(({ versions, serving }) => {
    element.hidden = versions.length < 2;
    if (element.hidden) return;
    const numbers = versions.map(({ version }) => version);
    if (file && pair.every((version) => numbers.includes(version))) offer(result);
    else {
      const first = serving?.version ?? numbers[0];
      pair = [
        first,
        model.version === first ? numbers.findLast((version) => version !== first) : model.version,
      ];
      compare();
    }
    fill(sides, side("First", 0), side("Second", 1));
  });
  return element;
}

function report(model, answer, extras) {
  const { results, better, interval, difference, group } = answer;
  const [first, second] = results.map(({ version }) => `v${version}`);
  const title = model.task === "ranking" ? "1 − NDCG" : metricTitle(model, answer.metric);
  const format = apart(results.map(({ value }) => value));
  const range = interval && `, with a 95% interval from ${number(interval[0])} to ${number(interval[1])}`;
  const words = h(
    "div.stack.tight",
    {},
    better ? finding("good", `v${better} is clearly better.`) : finding(null, "Neither is clearly better."),
    h(
      "p",
      {},
      `${title} on ${counted(answer.n_samples, "row")}`,
      group != null && [" in ", counted(answer.n_independent, "group"), " of ", named(group)],
      ` is ${format(results[0].value)} for ${first} and ${format(results[1].value)} for ${second}. Lower is better. `,
      `From ${first} to ${second} it changes by ${number(difference)}`,
      range,
      ".",
    ),
    extras,
  );
  return h(
    "div.halves",
    {},
    words,
    metricsTable(
      model,
      "Metrics of both versions",
      results.map(({ version, metrics }) => [`v${version}`, metrics]),
    ),
  );
}
