// A typed client. `npm start` generates boostd.ts from a running service, and then compiles and runs this.

import { readFile } from "node:fs/promises";
import createClient from "openapi-fetch";
import type { components, paths } from "./boostd.js";

type Schemas = components["schemas"];

const { BOOSTD_URL = "http://127.0.0.1:8000", BOOSTD_API_KEY } = process.env;
const boostd = createClient<paths>({
  baseUrl: BOOSTD_URL,
  headers: { Authorization: BOOSTD_API_KEY && `Bearer ${BOOSTD_API_KEY}` },
});

function must<T>({ data, error }: { data?: T; error?: Schemas["Problem"] }): T {
  if (error) throw new Error(`${error.code}: ${error.detail}`);
  return data as T;
}

// Fit from a file. It goes as it is, so the serializer leaves it alone, and the options go in the query.
const path = { id: "churn" };
const fitted = must(
  await boostd.PUT("/models/{id}", {
    params: { path, query: { target: "churn" } },
    body: await readFile("../churn.csv", "utf8"),
    bodySerializer: (text) => text,
    headers: { "Content-Type": "text/csv" },
  }),
);
// A fit answers with the model, or under `Prefer: respond-async` with a job. Only a model has a version.
if ("version" in fitted) console.log(`Version ${fitted.version} has ${fitted.features.length} features.`);

const X = { plan: "basic", region: "north", joined: "2024-09-14", monthly_fee: 14.5, logins: null, support_calls: 4 };
const { predictions } = must(await boostd.POST("/models/{id}/predict", { params: { path }, body: { X } }));
const { classes, probabilities } = must(
  await boostd.POST("/models/{id}/predict_proba", { params: { path }, body: { X } }),
);
console.log(`${predictions[0]}, at ${probabilities[0][classes.indexOf(predictions[0]!)].toFixed(2)}`);

const { top } = must(await boostd.POST("/models/{id}/explain", { params: { path }, body: { X, top: 2 } }));
console.log(`Mostly for ${top?.[0].map((reason) => reason.feature).join(" and ")}.`);

// Fit from JSON, as a job.
const started = must(
  await boostd.POST("/models", {
    params: { header: { prefer: "respond-async" } },
    body: { X: [[0, 0], [1, 1], [1, 0], [0, 1]], y: [0, 1, 1, 0], params: { n_estimators: 20 } },
  }),
);
let job: Schemas["Job"];
do {
  await new Promise((resume) => setTimeout(resume, 100));
  job = must(await boostd.GET("/jobs/{job}", { params: { path: { job: started.id } } }));
} while (!job.finished_at);
console.log(`The job has ${job.status}.`);
must(await boostd.DELETE("/models/{id}", { params: { path: { id: job.model! } } }));

const { error } = await boostd.GET("/models/{id}", { params: { path: { id: job.model! } } });
const { models } = must(await boostd.GET("/models", { params: { query: { search: "churn" } } }));
console.log(`Its model is ${error?.code}, and ${models.map((model) => model.id)} remains.`);
