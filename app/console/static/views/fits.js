// Above the list of models: the fits that are under way, and those that failed.

import { ApiError, call, fitsThatAre, isPending, PENDING, versionsOf } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, moment } from "../format.js";
import { pause } from "../latest.js";
import { toJob, toModel } from "../routes.js";
import { prose } from "../wording.js";

const POLL_MS = 2000;
const SHOWN_FAILURES = 2;
const DISMISSED = "boostd.dismissed";
const STATES = {
  queued: " is queued.",
  running: " is training.",
  succeeded: " is ready.",
  cancelled: " was cancelled.",
};

const dismissed = () => localStorage.getItem(DISMISSED)?.split(" ") ?? [];

/** A notice for each. `onStored` is called when one of them has made a version. */
export async function fitNotices(signal, onStored) {
  const jobs = await fitsThatAre([...PENDING, "failed"], { signal });
  const pending = jobs.filter(isPending);
  const isLatest = (job) => jobs.find(({ model }) => model === job.model) === job;
  const failed = jobs.filter((job) => job.error && isLatest(job) && !dismissed().includes(job.id));
  const arePast = await Promise.all(failed.map((job) => isPast(job, signal)));
  const failures = failed.filter((_, k) => !arePast[k]).map(failure);
  const earlier = failures.splice(SHOWN_FAILURES);
  return [
    ...pending.map((job) => pendingFit(job, signal, onStored)),
    ...failures,
    earlier.length > 0 &&
      h(
        "details.earlier",
        {},
        h("summary", {}, counted(earlier.length, "earlier failure")),
        h("div.stack", {}, earlier),
      ),
  ].filter(Boolean);
}

/** Whether the model has since got a new version, or been deleted. */
async function isPast({ model, finished_at, error }, signal) {
  if (error.erased) return true;
  const versions = await versionsOf(model, signal);
  return versions.some(({ created_at }) => new Date(created_at) > new Date(finished_at));
}

function failure({ id, model, finished_at, error }) {
  const dismiss = () => {
    localStorage.setItem(DISMISSED, [id, ...dismissed()].slice(0, 100).join(" "));
    notice.remove();
    document.querySelector("h1").focus({ preventScroll: true });
  };
  const what = [h("a", { href: toJob(id) }, model), ` could not be trained, on ${moment(finished_at)}.`];
  const notice = h(
    "div.notice.fault.failure",
    {},
    h("p", {}, h("span", {}, what), prose(new ApiError(error).message)),
    h("button.small", { onclick: dismiss, "aria-label": `Dismiss the failure of ${model}` }, "Dismiss"),
  );
  return notice;
}

/** It polls, since a stream for each fit would use up the few connections that a browser allows. */
function pendingFit(job, signal, onStored) {
  const [text, link] = [h("p"), h("a.button", { href: toJob(job.id) }, "Watch")];
  const notice = h("div.notice.info", {}, text, link);
  const show = () =>
    fill(text, isPending(job) && h("span.spinner"), h("strong", {}, job.model), STATES[job.status]);

  async function follow() {
    while (isPending(job)) {
      show();
      await pause(POLL_MS, signal);
      job = await call("GET", `jobs/${job.id}`, { signal });
    }
    if (job.status === "failed") return notice.replaceWith(failure(job));
    show();
    link.textContent = "Open";
    if (job.status !== "succeeded") return;
    link.href = toModel(job.model);
    onStored();
  }

  follow().catch((error) => fill(text, "Lost sight of ", h("strong", {}, job.model), `. ${error.message}`));
  return notice;
}
