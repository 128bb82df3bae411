// A fit as it runs. When it succeeds, the model's page takes over.

import { ApiError, call, isPending, watch } from "../api.js";
import { lossCurve } from "../charts.js";
import { announce, fill, h } from "../dom.js";
import { Draft } from "../draft.js";
import { count, number } from "../format.js";
import { go, toJob, toModel, toModels, toTraining } from "../routes.js";
import { attempt, fault, heading } from "../widgets.js";

export async function jobView(signal, id) {
  const path = `jobs/${encodeURIComponent(id)}`;
  const first = await call("GET", path, { signal });
  const draft = Draft.current?.job === id ? Draft.current : null;
  const [faults, figures, status] = [h("div"), h("dl.figures"), h("span")];
  const progress = h("progress", { "aria-label": "Rounds" });
  const curve = lossCurve(signal);
  const panel = h("section.card.training", { "aria-label": "Progress" }, figures, progress, curve.element);
  const cancel = h("button", { onclick: attempt(faults, () => call("DELETE", path)) }, "Cancel");

  function showProgress({ round, rounds, train_loss, validation_loss, history }) {
    const figure = (title, value, note) =>
      h("div", {}, h("dt", {}, title), h("dd", {}, value, note && h("small", {}, note)));
    fill(
      figures,
      figure("Round", count(round), ` of at most ${count(rounds)}`),
      figure("Training loss", number(train_loss)),
      validation_loss != null && figure("Held-out loss", number(validation_loss)),
    );
    Object.assign(progress, { max: rounds, value: round });
    curve.draw(history);
  }

  function showEnd(job) {
    cancel.hidden = progress.hidden = true;
    panel.hidden = !job.progress;
    if (job.error) {
      fill(
        status,
        job.status === "cancelled" ? "Cancelled. Nothing was stored." : "The fit failed. Nothing was stored.",
      );
      const error = new ApiError(job.error);
      if (draft && job.status === "failed") draft.failure = error;
      const back = h(
        "a.button",
        { href: draft ? toTraining(draft.model) : toModels },
        draft ? "Back to the table" : "See all models",
      );
      fill(faults, fault(error, back));
    } else if (job.model) {
      if (draft) Draft.current = null;
      announce("The model is ready.");
      const isStaged = job.result?.active === false; // A deleted version's job has no result.
      go(toModel(job.model, isStaged && job.result.version), { replace: true });
    } else {
      fill(status, job.result.verdict);
    }
  }

  async function follow() {
    for await (const job of watch(id, signal)) {
      const doing = job.status === "queued" ? "Waiting for other fits to finish…" : "Reading the table…";
      status.textContent = job.progress ? "The fit goes on if you leave this page." : doing;
      panel.classList.toggle("idle", !job.progress);
      if (job.progress) showProgress(job.progress);
      if (!isPending(job)) showEnd(job);
    }
  }

  panel.classList.add("idle");
  follow().catch((error) => {
    if (signal.aborted) return;
    fill(status, "Lost sight of the fit.");
    fill(faults, fault(error, h("button", { onclick: () => go(toJob(id)) }, "Try again")));
  });
  return h(
    "div.narrow",
    {},
    heading(first.model ? `Training ${first.model}` : "Evaluating", status, cancel),
    faults,
    panel,
  );
}
