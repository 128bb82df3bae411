// The API reference at /docs.

document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);

const reference = globalThis.SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#reference",
  deepLinking: true,
  tryItOutEnabled: true,
  defaultModelsExpandDepth: 0,
  validatorUrl: null,
  responseInterceptor: fillInJob,
});

// A job's id is random, so the document has no example of one. Take it from the answers as they come.
// Only a job that has ended is taken from a list: the next example would cancel someone else's running one.
function fillInJob(response) {
  const job = response.status === 202 ? response.body : response.body?.jobs?.find((each) => each.finished_at);
  if (job) {
    for (const route of [["/jobs/{job}", "get"], ["/jobs/{job}", "delete"], ["/jobs/{job}/events", "get"]]) {
      reference.specActions.changeParam(route, "job", "path", job.id);
    }
  }
  return response;
}
