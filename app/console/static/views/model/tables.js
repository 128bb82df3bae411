// Files that go to the service, and files that come back.

import { fill, h } from "../../dom.js";

/** A button that chooses a table, with the name of the chosen one beside it. */
export function fileChooser(title, onFile) {
  const name = h("bdi.muted");
  const input = h("input", { type: "file", hidden: true, onchange: () => take(input.files) });

  function take([file]) {
    if (!file) return;
    input.value = ""; // So that a corrected file of the same name counts as a change.
    fill(name, file.name);
    onFile(file);
  }
  const button = h("button", { type: "button", onclick: () => input.click() }, title);
  const element = h(
    "div.chooser",
    { ondrop: (event) => take(event.dataTransfer.files) },
    button,
    name,
    input,
  );
  return { element, clear: () => fill(name) };
}

/** Through a blob, because a plain link cannot carry the key. */
export async function save(response, name) {
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
