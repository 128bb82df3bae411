"""Requests to a running service. Every error becomes a `Failure`, with the service's message if any."""

import json
import os
import re
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Self
from urllib.parse import quote

import click
import httpx

from ..tables.payload import EXTENSIONS, MEDIA_TYPES
from .errors import Exit, Failure
from .options import Query

Json = dict[str, Any]

# A proxy from the environment would carry the table and the key off this machine, to no purpose.
_NO_PROXY = dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]"))


class Upload:
    """A file as a request's body, streamed so that its size costs no memory."""

    def __init__(self, file: BinaryIO, format: str | None) -> None:
        self._file = file
        self.on_sent: Callable[[], object] = lambda: None
        name = str(file.name).lower()
        format = format or EXTENSIONS.get(Path(name.removesuffix(".gz")).suffix, "csv")
        self.headers = {"Content-Type": MEDIA_TYPES[format]}
        if name.endswith(".gz"):
            self.headers["Content-Encoding"] = "gzip"
        if stat.S_ISREG((about := os.fstat(file.fileno())).st_mode):  # Too large a one is refused at once.
            self.headers["Content-Length"] = str(about.st_size - file.tell())

    def __iter__(self) -> Iterator[bytes]:
        yield from iter(lambda: self._file.read(2**20), b"")
        self.on_sent()


def model_path(model: str) -> str:
    if not model.strip("."):  # In a URL, these would name some other route.
        raise click.UsageError(f"{model!r} cannot be a model's id.")
    return f"/models/{quote(model, safe='', errors='replace')}"


class Client:
    def __init__(self, url: str) -> None:
        self._key = os.environ.get("BOOSTD_API_KEY", "").strip()
        if not self._key.isprintable():  # httpx would refuse the header, and print it.
            raise click.UsageError("BOOSTD_API_KEY holds a line break or another control character.")
        try:
            self._http = httpx.Client(
                base_url=url if "://" in url else f"http://{url}",
                headers={b"Authorization": f"Bearer {self._key}".encode()} if self._key else None,
                timeout=httpx.Timeout(None, connect=10),
                mounts=_NO_PROXY,
            )
        except httpx.InvalidURL as error:
            raise click.UsageError(f"The service's URL is not valid. {error}") from None
        self._url = str(self._http.base_url.copy_with(userinfo=b"")).rstrip("/")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def send(
        self,
        method: str,
        path: str,
        body: Upload | Json | None = None,
        query: Query | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> httpx.Response:
        options: Json = {"params": query, "headers": headers, "json": body}
        if isinstance(body, Upload):
            options |= {"json": None, "content": body, "headers": body.headers | dict(headers or {})}
        with self._exchange(method, path, **options) as response:
            response.read()
            return response

    def json(self, method: str, path: str, body: Upload | Json | None = None, **options: Any) -> Json:
        answer: Json = self.send(method, path, body, **options).json()
        return answer

    def all_models(self, search: str = "") -> list[Json]:
        models: list[Json] = []
        offset = 0
        while offset is not None:
            page = self.json(
                "GET", "/models", query=[("search", search), ("limit", "1000"), ("offset", str(offset))]
            )
            models, offset = models + page["models"], page["next_offset"]
        return models

    def watch(self, job: str) -> Iterator[Json]:
        """A job's states, for as long as the service keeps the stream open."""
        with self._exchange("GET", f"/jobs/{job}/events") as response:
            pending = b""
            for piece in response.iter_bytes():  # Not iter_lines, which also splits at U+2028 in a label.
                *events, pending = (pending + piece).split(b"\n\n")
                yield from (json.loads(event.removeprefix(b"data:")) for event in events)

    def failure_for(self, problem: Json) -> Failure:
        """The service's messages name headers and query options, so add the command-line equivalent."""
        advice = ""
        if problem["status"] == 401:
            advice = " Here, set BOOSTD_API_KEY."
        elif option := re.search(r"[ ?]([a-z_]+)=(\w+)", problem["detail"]):
            advice = f" Here, that is written as in --{option[1].replace('_', '-')} {option[2]}."
        code = Exit.FAILED if problem.get("code") == "cancelled" else Exit.for_status(problem["status"])
        return Failure(problem["detail"] + advice, code)

    @contextmanager
    def _exchange(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as response:
                self._check(response)
                yield response
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol) as error:
            advice = "Start one with `boostd serve`, or point BOOSTD_URL at one."
            raise Failure(
                f"No service answers at {self._url} ({error}). {advice}", Exit.UNAVAILABLE
            ) from None
        except httpx.TransportError as error:
            raise Failure(f"The connection to {self._url} was lost ({error}).", Exit.UNAVAILABLE) from None

    def _check(self, response: httpx.Response) -> None:
        media_type = response.headers.get("Content-Type", "")
        if media_type == "application/problem+json":
            raise self.failure_for(json.loads(response.read()))
        if not response.is_success or media_type.startswith("text/html"):
            status = f"{response.status_code} {response.reason_phrase}"
            detail = (
                f"The answer from {self._url} ({status}) is not boostd's. Check BOOSTD_URL, and any proxy."
            )
            raise Failure(detail, Exit.UNAVAILABLE)
