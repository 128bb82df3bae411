"""Requests to a running service: bodies, queries, retries and jobs. Every fault becomes a `BoostdError`."""

import json
import os
import signal
import ssl
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar

import httpx

from ..errors import BoostdError, InvalidRequest, NotFound, Unreachable
from ..tables.payload import EXTENSIONS, MEDIA_TYPES
from .feedback import ProgressBar

T = TypeVar("T")
Json = dict[str, Any]

# A proxy from the environment would carry the table and the key off this machine, to no purpose.
_NO_PROXY = dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]"))
_ERRORS = {kind.code: kind for kind in BoostdError.__subclasses__()}
_PENDING = ("queued", "running")
_PAUSE = 2.0  # Seconds before a retry, where the service names none.
_LONGEST_PAUSE = 60.0


class Upload:
    """A file as a request's body, streamed so that its size costs no memory."""

    def __init__(self, file: BinaryIO, media_type: str, is_gzip: bool = False) -> None:
        self._file, self._start = file, file.tell() if file.seekable() else None
        self.on_sent: Callable[[], object] = lambda: None
        self.headers = {"Content-Type": media_type} | ({"Content-Encoding": "gzip"} if is_gzip else {})
        if self._start is not None:  # Too large a body is then refused at once.
            self.headers["Content-Length"] = str(file.seek(0, os.SEEK_END) - self._start)

    @classmethod
    def of_table(cls, file: BinaryIO, format: str | None = None) -> Self:
        """The format follows from the file's name, and is otherwise CSV."""
        name = str(getattr(file, "name", "")).lower()
        format = format or EXTENSIONS.get(Path(name.removesuffix(".gz")).suffix, "csv")
        return cls(file, MEDIA_TYPES[format], name.endswith(".gz"))

    @property
    def can_repeat(self) -> bool:
        return self._start is not None

    def __iter__(self) -> Iterator[bytes]:
        if self._start is not None:
            self._file.seek(self._start)
        yield from iter(lambda: self._file.read(2**20), b"")
        self.on_sent()


class Connection:
    def __init__(self, url: str, key: str, timeout: float | None, retries: int) -> None:
        if not key.isprintable():  # httpx would refuse the header, and print it.
            raise InvalidRequest("The key holds a line break or another control character.")
        url = url if "://" in url else f"http://{url}"
        try:
            self.http = httpx.Client(
                base_url=url,
                # Loading certificates is slow, and plain HTTP needs none. An empty context trusts nobody.
                verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if url.startswith("http://") else True,
                headers={b"Authorization": f"Bearer {key}".encode()} if key else None,
                timeout=httpx.Timeout(timeout, connect=10),
                mounts=_NO_PROXY,
            )
        except httpx.InvalidURL as error:
            raise InvalidRequest(f"The service's URL is not valid. {error}") from None
        self.url, self._retries = str(self.http.base_url.copy_with(userinfo=b"")).rstrip("/"), retries

    def send(
        self,
        method: str,
        path: str,
        body: Upload | Json | None,
        options: Json,
        headers: Mapping[str, str] = {},
    ) -> httpx.Response:
        return self._retrying(lambda: self._send(method, path, body, options, headers), body)

    def run(self, method: str, path: str, body: Upload, options: Json, wait: bool, bar_delay: float) -> Json:
        """Start a job and return its result or, without `wait`, the job. An interrupt cancels it."""
        options = dict(options)
        key = options.pop("idempotency_key", None) or uuid.uuid4().hex
        headers = {"Prefer": "respond-async", "Idempotency-Key": key}

        def attempt() -> Json:
            job = None
            try:
                with ProgressBar(bar_delay) as bar:
                    bar.say("Sending the table")
                    with _holding_interrupt(body):
                        job = self._send(method, path, body, options, headers).json()
                    return result_of(self.follow(job, bar)) if wait else dict(job)
            except KeyboardInterrupt:
                if job is None:
                    raise
                job = self._send("DELETE", f"/jobs/{job['id']}", None, {}, {}).json()
                if job["status"] == "cancelled":
                    raise KeyboardInterrupt("The job is cancelled, and nothing was stored.") from None
                return result_of(job)

        return self._retrying(attempt, body)

    def watch(self, job: str) -> Iterator[Json]:
        """A job's states, for as long as the service keeps the stream open."""
        with self._exchange("GET", f"/jobs/{job}/events") as response:
            pending = b""
            for piece in response.iter_bytes():  # Not iter_lines, which also splits at U+2028 in a label.
                *events, pending = (pending + piece).split(b"\n\n")
                yield from (json.loads(event.removeprefix(b"data:")) for event in events)

    def follow(self, job: Json, bar: ProgressBar) -> Json:
        """The job, once it has ended."""
        name = job["id"]
        try:
            while job["status"] in _PENDING:
                for job in self.watch(name):
                    waiting = "Waiting in the queue" if job["status"] == "queued" else "Reading the table"
                    bar.show(job["progress"]) if job["progress"] else bar.say(waiting)
                if job["status"] in _PENDING:  # A proxy or the service closed the stream early.
                    time.sleep(1)
        except Unreachable as error:
            raise Unreachable(f"{error.detail} The job may still be running: see /jobs/{name}.") from None
        return job

    def _retrying(self, attempt: Callable[[], T], body: Upload | Json | None) -> T:
        for _ in range(0 if isinstance(body, Upload) and not body.can_repeat else self._retries):
            try:
                return attempt()
            except BoostdError as error:
                if error.retry_after is None or error.retry_after > _LONGEST_PAUSE:
                    raise
                time.sleep(error.retry_after)
        return attempt()

    def _send(
        self, method: str, path: str, body: Upload | Json | None, options: Json, headers: Mapping[str, str]
    ) -> httpx.Response:
        query, conditions = _encode(options)
        request: Json = {"params": query, "headers": {**headers, **conditions}}
        if isinstance(body, Upload):
            request |= {"content": body, "headers": body.headers | request["headers"]}
        else:
            request["json"] = body
        with self._exchange(method, path, **request) as response:
            response.read()
            return response

    @contextmanager
    def _exchange(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        try:
            with self.http.stream(method, path, **request) as response:
                self._check(response)
                yield response
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol) as error:
            advice = "Start one with `boostd serve`, or point BOOSTD_URL at one."
            raise Unreachable(f"No service answers at {self.url} ({error}). {advice}") from None
        except httpx.TransportError as error:
            raise Unreachable(f"The connection to {self.url} was lost ({error}).") from None

    def _check(self, response: httpx.Response) -> None:
        media_type = response.headers.get("Content-Type", "")
        if media_type == "application/problem+json":
            error = _error_for(json.loads(response.read()))
        elif not response.is_success or media_type.startswith("text/html"):
            status = f"{response.status_code} {response.reason_phrase}"
            error = Unreachable(
                f"The answer from {self.url} ({status}) is not boostd's. Check BOOSTD_URL, and any proxy."
            )
        else:
            return
        if response.status_code in (429, 503) and (pause := response.headers.get("Retry-After")):
            error.retry_after = float(pause) if pause.isdecimal() else _PAUSE
        raise error


def result_of(job: Json) -> Json:
    """Of a job that has ended."""
    if job["error"]:
        error = _error_for(job["error"])
        error.retry_after = _PAUSE if error.status == 503 and error.code != "damaged_model" else None
        raise error
    if job["result"] is None:
        raise NotFound("The job succeeded, but its version has since been deleted.")
    return dict(job["result"])


def _error_for(problem: Json) -> BoostdError:
    error = _ERRORS.get(problem.get("code", ""), BoostdError)(problem.get("detail", ""))
    vars(error).update({name: problem[name] for name in ("code", "status", "request_id") if name in problem})
    return error


def _encode(options: Json) -> tuple[list[tuple[str, str]], dict[str, str]]:
    """Options as a query and as headers. None leaves one out, except where it means no limit."""
    query, headers = [], {}
    for name, value in options.items():
        if value is None and name not in ("max_depth", "max_leaves"):
            continue
        if name in ("if_match", "if_none_match"):
            headers[name.replace("_", "-")] = value
            continue
        repeats = isinstance(value, list | tuple) and name != "monotone_constraints"
        for each in (value or [""]) if repeats else [value]:
            query.append((name, each if isinstance(each, str) else json.dumps(each, separators=(",", ":"))))
    return query, headers


@contextmanager
def _holding_interrupt(upload: Upload) -> Iterator[None]:
    """An upload that is cut short starts nothing, but a whole one does.

    So from its last byte until the job's id is known, a first Ctrl-C has to wait. A second one does not.
    """
    usual = signal.default_int_handler
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) != usual:
        yield
        return
    held = []

    def hold(*_: object) -> None:
        held.append(signal.signal(signal.SIGINT, usual))

    upload.on_sent = lambda: signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if held:
            raise KeyboardInterrupt
