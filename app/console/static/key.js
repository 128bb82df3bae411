// The service's key, which is kept for as long as the tab is open.

import { h } from "./dom.js";
import { ask, field } from "./widgets.js";

const STORED = "boostd.key";
const forget = document.getElementById("forget-key");
let asking = null;

export const currentKey = () => sessionStorage.getItem(STORED);

/** Resolves to whether a key was entered. Requests that are refused together share one dialog. */
export function askForKey(refusal) {
  asking ??= prompt(refusal).finally(() => (asking = null));
  return asking;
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
