// The console's addresses. They sit behind the #, where they cannot collide with the API's.

export const toModels = "#/";
export const toTraining = (model) => (model ? `#/new/${encodeURIComponent(model)}` : "#/new");
export const toJob = (job) => `#/jobs/${job}`;
export const toModel = (model, version) =>
  `#/models/${encodeURIComponent(model)}${version ? `/${version}` : ""}`;

/** Show an address, afresh if it is the current one. With `replace`, Back skips the current one. */
export function go(address, { replace = false } = {}) {
  if (address === location.hash) dispatchEvent(new Event("hashchange"));
  else if (replace) location.replace(address);
  else location.assign(address);
}
