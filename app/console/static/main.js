// Shows the view that the address names. A view is `async (signal, ...parts) => elements`, and its signal
// aborts when the user leaves it.

import { fill, h } from "./dom.js";
import { toModels } from "./routes.js";
import { fault, heading } from "./widgets.js";

// The first page waits only for its own modules. The rest, with the plots, load behind it.
const VIEWS = new Map([
  ["", async () => (await import("./views/models.js")).modelsView],
  ["new", async () => (await import("./views/training.js")).trainingView],
  ["jobs", async () => (await import("./views/job.js")).jobView],
  ["models", async () => (await import("./views/model.js")).modelView],
]);
const main = document.querySelector("main");
const places = new Map(); // By entry of the browser's history: where the user was when they left it.
let current = new AbortController();
let shown = null; // The entry whose view is on the screen.

async function show(event) {
  current.abort();
  places.set(shown, { top: scrollY, link: document.activeElement.closest("main a")?.getAttribute("href") });
  history.replaceState({ entry: Math.random(), ...history.state }, "");
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const { signal } = (current = new AbortController());
  main.ariaBusy = true;
  const [name, ...parts] = location.hash.slice(2).split("/");
  const content = await build(name, parts, signal).catch(failure);
  if (signal.aborted) return;

  fill(main, content).ariaBusy = false;
  const [models, training] = document.querySelectorAll("nav a");
  const isTraining = name === "new" || name === "jobs";
  models.ariaCurrent = !isTraining;
  training.ariaCurrent = isTraining;
  const title = main.querySelector("h1");
  document.title = `${title.firstChild.textContent} · boostd`;
  const { top = 0, link } = places.get((shown = history.state?.entry)) ?? {};
  scrollTo(0, top);
  // The keyboard goes on from the link that it left by, or else from the view's top.
  const left = link && main.querySelector(`a[href="${CSS.escape(link)}"]`);
  if (event) (left || title).focus({ preventScroll: true });
}

async function build(name, parts, signal) {
  if (!VIEWS.has(name) || (["jobs", "models"].includes(name) && !parts[0])) {
    throw Object.assign(new Error("The console has no page at this address."), { code: "not_found" });
  }
  const view = await VIEWS.get(name)();
  return view(signal, ...parts.map(decodeURIComponent));
}

function failure(error) {
  const titles = { not_found: "Not found", unauthorized: "A key is needed", unreachable: "No connection" };
  const way =
    error.code === "not_found"
      ? h("a.button", { href: toModels }, "See all models")
      : h("button", { onclick: show }, error.code === "unauthorized" ? "Enter the key" : "Try again");
  return h("div.narrow", {}, heading(titles[error.code] ?? "That did not work"), fault(error, way));
}

history.scrollRestoration = "manual"; // The browser would scroll before the view has been fetched.
addEventListener("hashchange", show);
// A file that is dropped beside the drop zone must not replace the page.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
await show();
for (const load of VIEWS.values()) load().catch(() => {}); // Opening the view shows any fault.
