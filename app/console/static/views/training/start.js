// The model's name, and the request that starts the fit.

import { call, fitsThatAre, modelPath, PENDING, versionsOf } from "../../api.js";
import { fill, h } from "../../dom.js";
import { upload } from "../../files.js";
import { latestWithin, pause } from "../../latest.js";
import { go, toJob } from "../../routes.js";
import { ask, field } from "../../widgets.js";

const NAME = {
  pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]{0,127}",
  title: "Up to 128 ASCII letters, digits, dots, hyphens and underscores, starting with a letter or a digit.",
};
const PAUSE_MS = 300;

const nameOf = (draft) => draft.model ?? draft.name ?? nameFrom(draft.file.name);

/** It says at once if the name is in use. A retrain has its name already. */
export function nameField(signal, draft) {
  if (draft.model) return null;
  const nextSignal = latestWithin(signal);
  const note = h("span.caution", { role: "status" });
  async function look(delay) {
    const latest = nextSignal();
    fill(note);
    await pause(delay, latest);
    fill(note, input.validity.valid ? await useOf(input.value, latest) : NAME.title);
  }
  const oninput = () => {
    draft.name = input.value;
    look(PAUSE_MS).catch(() => {}); // Training looks again, and shows any fault.
  };
  const input = h("input", { ...NAME, value: nameOf(draft), required: true, spellcheck: "false", oninput });
  look(0).catch(() => {});
  return field("Name", input, note);
}

/** A sentence on what has this name, if anything does. */
async function useOf(model, signal) {
  // In this order, a fit that ends meanwhile is still seen.
  if (await isTraining(model, signal)) return `A model called ${model} is being trained now.`;
  return (await versionsOf(model, signal)).length ? `There is already a model called ${model}.` : null;
}

const isTraining = async (model, signal) => (await fitsThatAre(PENDING, { model, signal })).length > 0;

export async function start(signal, draft) {
  const name = nameOf(draft);
  const terms = await (draft.model ? termsOfRefit(signal, draft) : termsOfFit(signal, name));
  if (!terms) return;
  const { body, headers } = upload(draft.file);
  const query = [...draft.query(), ["activate", draft.activate || null], ["inherit", terms.inherit]];
  const request = { body, query, headers: { ...headers, ...terms.headers, Prefer: "respond-async" } };
  draft.job = (await call("PUT", modelPath(name), request)).id;
  draft.failure = null;
  if (!signal.aborted) go(toJob(draft.job));
}

/** A name that is taken must not silently replace the model that others are calling. */
async function termsOfFit(signal, name) {
  const use = await useOf(name, signal);
  if (!use) return { headers: { "If-None-Match": "*" } };
  const text = `${use} This fit would become its next version, with only the settings on this page.`;
  return (await ask("Add a version?", h("p", {}, text), "Add a version")) && { inherit: false };
}

/** A refit inherits just what the page shows, unless the user agrees to follow a fit that is under way. */
async function termsOfRefit(signal, { model, etag }) {
  if (!(await isTraining(model, signal))) return { headers: { "If-Match": etag } };
  const text = `${model} is being trained now. This fit would follow that one, and take from it the settings that you have not changed here.`;
  return (await ask("Train it again?", h("p", {}, text), "Train again")) && {};
}

function nameFrom(fileName) {
  const stem = fileName
    .replace(/(\.\w+)?(\.gz)?$/, "")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "");
  return (stem.toLowerCase().match(/[a-z0-9]+/g) ?? ["model"]).join("-").slice(0, 64);
}
