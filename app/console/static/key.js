// The service's key, which is kept for as long as the tab is open.

import { h } from "./dom.js";
import { ask, field } from "./widgets.js";

const STORED = "boostd.key";
const forget = document.getElementById("forget-key");
let nextDialog = {};

export const currentKey = () => sessionStorage.getItem(STORED);

/**
 * The key for a request that is about to be sent, and `askForKey`, which resolves to whether another was
 * entered. Requests sent before a dialog closes share its answer, however late they are refused.
 */
export function credentials() {
  const dialog = nextDialog;
  const askForKey = (refusal) => (dialog.answer ??= prompt(refusal).finally(() => (nextDialog = {})));
  return { key: currentKey(), askForKey };
}

async function prompt(refusal) {
  const input = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "off",
    pattern: "[ -~]*", // What a header can carry.
    title: "Keys are plain ASCII text.",
  });
  const hint = [
    "It is ",
    h("code", {}, "BOOSTD_API_KEY"),
    " or, if the service made its own, what ",
    h("code", {}, "boostd key"),
    " prints.",
  ];
  const content = [
    currentKey() && h("p.notice.fault", { role: "alert" }, refusal),
    field("API key", input, hint),
  ];
  const entered = await ask("This service needs a key", content, "Continue");
  if (entered) sessionStorage.setItem(STORED, input.value.trim());
  forget.hidden = !currentKey();
  return entered;
}

forget.hidden = !currentKey();
forget.addEventListener("click", () => {
  sessionStorage.removeItem(STORED);
  location.reload();
});
