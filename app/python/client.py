"""The client of a running service: a method for each route.

NumPy and Arrow are imported where they are used, since the command line sends only files.
"""

import io
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

import httpx

from ..errors import InvalidRequest
from ..tables.payload import ARROW, JSON
from .connection import Connection, Json, Upload, result_of
from .feedback import ProgressBar, warn

if TYPE_CHECKING:
    from numpy.typing import NDArray

DEFAULT_URL = "http://127.0.0.1:8000"


class Client:
    """`url` and `key` default to BOOSTD_URL and BOOSTD_API_KEY. 429 and 503 are tried `retries` more times.

    A table `X` is a data frame, an array, a list, or the path of a file. `options` are the route's own.
    """

    bar_delay = 1.0  # Seconds that a job lasts before its progress is shown.

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float | None = None,
        retries: int = 3,
    ) -> None:
        key = os.environ.get("BOOSTD_API_KEY", "") if key is None else key
        url = url or os.environ.get("BOOSTD_URL") or DEFAULT_URL
        self._connection = Connection(url, key.strip(), timeout, retries)

    def __repr__(self) -> str:
        return f"Client({self._connection.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.http.close()

    # Jobs that make something. With `wait=False` they return the job, for `Client.wait`.

    def fit(
        self,
        id: str | None,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        wait: bool = True,
        **options: Any,
    ) -> Json:
        """Fit a model, or its next version, and return its description. An `id` of None is generated."""
        method, path = ("POST", "/models") if id is None else ("PUT", model_path(id))
        with _table(X, options, y, sample_weight) as (body, options):
            return self._run(method, path, body, options, wait)

    def evaluate(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, wait: bool = True, **options: Any
    ) -> Json:
        """Cross-validate boosting beside three baselines. No model is kept."""
        with _table(X, options, y, sample_weight) as (body, options):
            return self._run("POST", "/evaluations", body, options, wait)

    def upload(self, id: str | None, model: Any, *, wait: bool = True, **options: Any) -> Json:
        """Serve a fitted estimator, or a model file's path or bytes. `format` names another library."""
        if isinstance(model, str | os.PathLike):
            model = Path(model).read_bytes()
        elif not isinstance(model, bytes):
            if not hasattr(model, "export"):
                raise InvalidRequest(
                    f"A {type(model).__name__} is neither a boostd estimator nor a model file."
                )
            model = model.export()
        body = Upload(io.BytesIO(model), "application/octet-stream")
        return self._run("POST", "/models/import", body, options | {"id": id}, wait)

    # Answers about rows.

    def predict(self, id: str, X: Any, **options: Any) -> "NDArray[Any]":
        """A label or a number for each row."""
        if options.get("interval"):
            raise InvalidRequest("`predict` returns one array. For a range, call `predict_interval`.")
        return self._columns(id, "predict", X, options)[0]

    def predict_interval(
        self, id: str, X: Any, level: float = 0.9, **options: Any
    ) -> "tuple[NDArray[Any], NDArray[Any]]":
        """The lower and upper ends between which this share of such rows' targets fall."""
        _, lower, upper = self._columns(id, "predict", X, options | {"interval": level})
        return lower, upper

    def predict_proba(self, id: str, X: Any, **options: Any) -> "NDArray[Any]":
        """Probabilities (rows, classes), in the order of the model's sorted `classes`."""
        import numpy as np

        return np.column_stack(self._columns(id, "predict_proba", X, options))

    def staged_predict(self, id: str, X: Any, **options: Any) -> "NDArray[Any]":
        """Predictions (rounds, rows)."""
        return _array(self._ask(id, "staged_predict", X, options)["stages"])

    def staged_predict_proba(self, id: str, X: Any, **options: Any) -> "NDArray[Any]":
        """Probabilities (rounds, rows, classes)."""
        return _array(self._ask(id, "staged_predict_proba", X, options)["stages"])

    def explain(self, id: str, X: Any, **options: Any) -> Json:
        """Each feature's Shapley contribution to each row's raw score, or only each row's `top` largest."""
        answer = self._ask(id, "explain", X, options)
        return answer | {
            name: _array(answer[name]) for name in answer.keys() & {"contributions", "raw", "rest"}
        }

    def score(self, id: str, X: Any, y: Any = None, sample_weight: Any = None, **options: Any) -> Json:
        return self._ask(id, "score", X, options, y, sample_weight)

    def compare(
        self,
        id: str,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        versions: Sequence[int] | str | None = None,
        **options: Any,
    ) -> Json:
        """Which of two versions is better, on rows that neither has seen."""
        pair = versions if versions is None or isinstance(versions, str) else ",".join(map(str, versions))
        return self._ask(id, "compare", X, options | {"versions": pair}, y, sample_weight)

    def drift(self, id: str, X: Any = None, **options: Any) -> Json:
        """How far a table, or else the rows of recent predictions, are from the training data."""
        if X is None:
            return self._warned(self._json("GET", f"{model_path(id)}/drift", **options))
        return self._ask(id, "drift", X, options)

    def preview(self, X: Any, **options: Any) -> Json:
        """Each column as a fit would read it."""
        with _table(X, options) as (body, options):
            return self._warned(self._connection.send("POST", "/tables/preview", body, options).json())

    def ask(self, id: str, route: str, X: Any, *, accept: str = JSON, **options: Any) -> httpx.Response:
        """The whole answer of a route such as `predict`, with its version and any columns in `keep`."""
        with _table(X, options) as (body, options):
            return self._connection.send(
                "POST", f"{model_path(id)}/{route}", body, options, {"Accept": accept}
            )

    # Stored models.

    def models(self, search: str | None = None) -> list[Json]:
        """Short descriptions, newest first."""
        return list(self._pages("models", "cursor", search=search, limit=1000))

    def describe(self, id: str, version: int | None = None) -> Json:
        return self._json("GET", model_path(id), version=version)

    def etag(self, id: str) -> str:
        """For `if_match`, which changes a model only if nobody else has."""
        return self._connection.send("GET", model_path(id), None, {}).headers["ETag"]

    def schema(self, id: str, version: int | None = None) -> Json:
        return self._json("GET", f"{model_path(id)}/schema", version=version)

    def effects(self, id: str, feature: str, version: int | None = None) -> Json:
        """How the prediction moves with one feature."""
        return self._json("GET", f"{model_path(id)}/effects", feature=feature, version=version)

    def thresholds(self, id: str, cost_fp: float, cost_fn: float, version: int | None = None) -> Json:
        """What each threshold would have cost on the fit's held-out rows, and the cheapest."""
        path = f"{model_path(id)}/thresholds"
        return self._json("GET", path, cost_fp=cost_fp, cost_fn=cost_fn, version=version)

    def versions(self, id: str) -> list[Json]:
        return list(self._json("GET", f"{model_path(id)}/versions")["versions"])

    def history(self, id: str) -> list[Json]:
        return list(self._json("GET", f"{model_path(id)}/history")["events"])

    def scores(self, id: str, version: int | None = None) -> list[Json]:
        """Those that `score` was told to `record`."""
        return list(self._json("GET", f"{model_path(id)}/scores", version=version)["scores"])

    def rollback(self, id: str, version: int, *, if_match: str | None = None) -> Json:
        """Serve an earlier or a staged version."""
        return self._json("POST", f"{model_path(id)}/rollback", {"version": version}, if_match=if_match)

    def delete(self, id: str, *, if_match: str | None = None) -> None:
        """Delete the model with all its versions."""
        self._connection.send("DELETE", model_path(id), None, {"if_match": if_match})

    def delete_version(self, id: str, version: int, *, if_match: str | None = None) -> None:
        self._connection.send(
            "DELETE", f"{model_path(id)}/versions/{version:d}", None, {"if_match": if_match}
        )

    def download(self, id: str, path: str | os.PathLike[str] | None = None, **options: Any) -> bytes:
        """The model's file, for `boostd.load`, or with `format="onnx"` for ONNX. Also written to `path`."""
        file = self._connection.send("GET", f"{model_path(id)}/export", None, options).content
        if path is not None:
            Path(path).write_bytes(file)
        return file

    # Jobs, and the service itself.

    def jobs(self, **options: Any) -> list[Json]:
        """Newest first. `status`, `model` and `kind` narrow them down."""
        return list(self._pages("jobs", **{"limit": 100} | options))

    def job(self, job: str) -> Json:
        return self._json("GET", f"/jobs/{_segment(job, 'job')}")

    def wait(self, job: str) -> Json:
        """The job's result, or its error as an exception. An interrupt leaves the job running."""
        with ProgressBar(self.bar_delay) as bar:
            ended = self._connection.follow(self.job(job), bar)
        return self._warned(result_of(ended))

    def cancel(self, job: str) -> Json:
        return self._json("DELETE", f"/jobs/{_segment(job, 'job')}")

    def is_live(self) -> bool:
        return self._probe("/health/live")

    def is_ready(self) -> bool:
        return self._probe("/health/ready")

    def metrics(self) -> str:
        """In Prometheus' text format."""
        return self._connection.send("GET", "/metrics", None, {}).text

    def _warned(self, answer: Json) -> Json:
        warn(answer.get("warnings", ()))
        return answer

    def _probe(self, path: str) -> bool:
        try:
            return self._connection.http.get(path).is_success
        except httpx.TransportError:
            return False

    def _json(self, method: str, path: str, body: Json | None = None, /, **options: Any) -> Json:
        return dict(self._connection.send(method, path, body, options).json())

    def _pages(self, name: str, by: str = "offset", /, **options: Any) -> Iterator[Json]:
        start = None
        while True:
            page = self._json("GET", f"/{name}", **options, **{by: start})
            yield from page[name]
            if (start := page[f"next_{by}"]) is None:
                return

    def _run(self, method: str, path: str, body: Upload, options: Json, wait: bool) -> Json:
        return self._warned(self._connection.run(method, path, body, options, wait, self.bar_delay))

    def _ask(self, id: str, route: str, X: Any, options: Json, y: Any = None, weights: Any = None) -> Json:
        with _table(X, options, y, weights) as (body, options):
            return self._warned(
                self._connection.send("POST", f"{model_path(id)}/{route}", body, options).json()
            )

    def _columns(self, id: str, route: str, X: Any, options: Json) -> "list[NDArray[Any]]":
        import pyarrow as pa

        if options.get("keep") is not None:
            raise InvalidRequest("An array has no place for the columns in `keep`. Call `ask` to get them.")
        response = self.ask(id, route, X, accept=ARROW, **options)
        warn(json.loads(response.headers["Boostd-Warnings"]))
        return [
            _array(column.to_numpy()) for column in pa.ipc.open_stream(response.content).read_all().columns
        ]


@contextmanager
def _table(X: Any, options: Json, y: Any = None, weights: Any = None) -> Iterator[tuple[Upload, Json]]:
    """A request's body, and its options. `y`, the weights and `groups` travel as further columns."""
    options = dict(options)
    roles = {"target": y, "weight": weights, "group": options.pop("groups", None)}
    if not isinstance(X, Upload | str | os.PathLike):
        from . import frames

        table, options = frames.with_roles(frames.to_arrow(X), frames.plain(options), **roles)
        yield Upload(frames.as_stream(table), ARROW), options
    elif any(values is not None for values in roles.values()):
        raise InvalidRequest(
            "A file holds its own target, weights and groups. Name them, as in target='price'."
        )
    elif isinstance(X, Upload):
        yield X, options
    else:
        with Path(X).open("rb") as file:
            yield Upload.of_table(file), options


def _array(values: Any) -> "NDArray[Any]":
    import numpy as np

    return np.array(values)


def _segment(id: str, noun: str) -> str:
    if not id.strip(".") or "/" in id:  # In a URL, these would name some other route.
        raise InvalidRequest(f"{id!r} cannot be a {noun}'s id.")
    return quote(id, safe="", errors="replace")


def model_path(id: str) -> str:
    return f"/models/{_segment(id, 'model')}"
