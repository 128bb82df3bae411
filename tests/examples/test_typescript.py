"""A client that is generated from the OpenAPI document compiles under `--strict`, and runs."""

import os
import re
import shutil
import subprocess

import pytest

from benchmarks.serving import ROOT

EXAMPLE = ROOT / "examples/typescript"

# The example has the commonest calls. These are only compiled.
MORE = """
export async function more() {
  const params = { path }, X = [[0, null], [1, "a"]], y = [0, 1];
  const found = must(await boostd.POST("/evaluations", { body: { X: { a: y, b: y }, target: "b" } }));
  if ("warnings" in found) found.warnings.length;
  must(await boostd.POST("/tables/preview", { body: { X: [{ a: 1 }] } })).columns[0].name.length;
  must(await boostd.POST("/models/{id}/score", { params, body: { X, y } })).metrics.auc?.toFixed();
  must(await boostd.POST("/models/{id}/compare", { params, body: { X, y } })).difference.toFixed();
  must(await boostd.POST("/models/{id}/rollback", { params, body: { version: 1 } })).version.toFixed();
  must(await boostd.GET("/models/{id}/schema", { params })).features[0].categories?.length;
  must(await boostd.GET("/models/{id}/drift", { params })).features[0].distance.toFixed();
  const inputs = [{ name: "X", shape: [1, 2], datatype: "FP64" as const, data: [1, 2] }];
  (await boostd.POST("/v2/models/{id}/infer", { params, body: { inputs } })).data?.outputs[0].data;
  // @ts-expect-error: the types are not `any`.
  await boostd.POST("/models", { body: { X, y, params: { n_estimators: "many" } } });
}
"""


def test_a_generated_client_compiles_and_runs(server, tmp_path):
    if not (EXAMPLE / "node_modules").exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Install npm, and run: make test")
    folder = tmp_path / "typescript"
    folder.mkdir()
    shutil.copy(EXAMPLE.parent / "churn.csv", tmp_path)
    shutil.copy(EXAMPLE / "package.json", folder)
    (folder / "node_modules").symlink_to(EXAMPLE / "node_modules")
    (folder / "client.ts").write_text((EXAMPLE / "client.ts").read_text() + MORE)

    env = os.environ | {"BOOSTD_URL": server.url}
    run = subprocess.run(["npm", "start", "--silent"], cwd=folder, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    fitted, predicted, explained, job, deleted = run.stdout.splitlines()[-5:]
    assert fitted == "Version 1 has 6 features."
    assert re.fullmatch(r"yes, at 0\.[5-9]\d", predicted)
    assert "support_calls" in explained
    assert (job, deleted) == ("The job has succeeded.", "Its model is not_found, and churn remains.")
