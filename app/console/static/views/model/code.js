// The form's request as code to copy.

import { announce, fill, h } from "../../dom.js";
import { currentKey } from "../../key.js";
import { curlSnippet, fetchSnippet } from "../../snippets.js";
import { card } from "../../widgets.js";

const WRITERS = { curl: curlSnippet, fetch: fetchSnippet };

/** The card, and the function that shows a request in it. */
export function codeCard() {
  let [language, url, record] = ["curl", null, null];
  const code = h("pre", { tabindex: 0, role: "group", "aria-label": "Code" });
  const note = h("p.muted.footnote");
  const copy = h("button.small", { onclick: copyCode });

  function show(address = url, row = record) {
    [url, record] = [address, row];
    fill(code, WRITERS[language](url, record, Boolean(currentKey())));
    fill(copy, "Copy");
    const access = currentKey() ? "the predict key, never the API key, and " : "";
    fill(
      note,
      language === "fetch" && `A page on another origin needs ${access}a place in BOOSTD_CORS_ORIGINS.`,
    );
  }

  async function copyCode() {
    try {
      await navigator.clipboard.writeText(code.textContent);
      fill(copy, "Copied");
    } catch {
      getSelection().selectAllChildren(code); // Browsers keep the clipboard from pages on plain HTTP.
      fill(copy, "Selected: press Ctrl-C");
    }
    announce(copy.textContent);
  }

  function choice(name) {
    const onchange = () => {
      language = name;
      show();
    };
    return h(
      "label",
      {},
      h("input.hidden-visually", { type: "radio", name: "language", checked: name === language, onchange }),
      name,
    );
  }

  const choices = h(
    "div.segments",
    { role: "radiogroup", "aria-label": "Language" },
    Object.keys(WRITERS).map(choice),
  );
  return {
    element: card(
      "Call it",
      "The request for the row in Try it.",
      h("div.toolbar", {}, choices, copy),
      code,
      note,
    ),
    show,
  };
}
