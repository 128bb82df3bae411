// A place for the service's answer to the latest question. An older answer never passes for that one.

import { announce, fill, h } from "../../dom.js";
import { fault } from "../../widgets.js";

export const TYPING_PAUSE_MS = 250;

/** `onFault` hears of each refusal. */
export function answerPanel(pageSignal, onFault) {
  const content = h("div.content");
  const element = h("div.panel", {}, content, h("p.wait", {}, h("span.spinner"), "Waiting for the service…"));
  let [asked, shown] = [null, null];

  /** Show what `work(signal)` gives. The signal aborts when a later question overtakes or replaces it. */
  async function ask(work, pause = 0) {
    if (asked !== shown) asked.abort();
    const question = (asked = new AbortController());
    const signal = AbortSignal.any([pageSignal, question.signal]);
    element.ariaBusy = true;
    if (pause) await new Promise((resolve) => setTimeout(resolve, pause));
    let answer;
    try {
      answer = await work(signal);
    } catch (error) {
      if (signal.aborted) return;
      const again = h("button.small", { type: "button", onclick: () => ask(work) }, "Try again");
      answer = fault(error, error.code === "unreachable" && again);
      onFault?.(error);
    }
    if (signal.aborted) return;
    shown?.abort();
    shown = question;
    fill(content, answer);
    element.ariaBusy = false;
    const isAwaited = element.closest("section")?.contains(document.activeElement);
    if (isAwaited) announce(content.querySelector(".finding, .verdict")?.innerText ?? "");
  }
  return { element, ask };
}
