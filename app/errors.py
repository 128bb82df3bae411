"""The faults that boostd reports to its users."""

from typing import ClassVar


class BoostdError(Exception):
    """A fault with a stable `code`, and a `detail` that names its cause, its place and the way out.

    The `message` suits every interface. It writes an option as `name` or `name=value`, in backticks, which
    the console shows as the control that sets it. Advice on routes, headers or curl goes in `over_http`.
    """

    code: ClassVar[str] = "internal_error"
    status: ClassVar[int] = 500
    request_id: str | None = None  # From a client: what finds the request in the service's log.
    retry_after: float | None = None  # From a client: the seconds after which to try again, if that helps.

    def __init__(self, message: str, over_http: str = "") -> None:
        self.message, self.over_http = message, over_http
        self.detail = f"{message} {over_http}" if over_http else message
        super().__init__(self.detail)


class UnreadableBody(BoostdError):
    code, status = "unreadable_body", 400


class NotFound(BoostdError):
    code, status = "not_found", 404


class NotAcceptable(BoostdError):
    code, status = "not_acceptable", 406


class WrongTask(BoostdError):
    """The model cannot answer this kind of question, such as probabilities from a regressor."""

    code, status = "wrong_task", 409


class TooLarge(BoostdError):
    code, status = "too_large", 413


class UnsupportedMediaType(BoostdError):
    code, status = "unsupported_media_type", 415


class InvalidData(BoostdError):
    code, status = "invalid_data", 422


class InvalidParams(BoostdError):
    code, status = "invalid_params", 422


class InvalidModel(BoostdError):
    """A model file is damaged, or describes something that boostd cannot reproduce."""

    code, status = "invalid_model", 422


class CannotExport(BoostdError):
    """The format that was asked for cannot express this model."""

    code, status = "cannot_export", 409


class MissingExtra(BoostdError):
    """A feature needs an optional dependency that is not installed."""

    code, status = "missing_extra", 422


class InvalidRequest(BoostdError):
    """A request's path, query or headers cannot be used."""

    code, status = "invalid_request", 422


class Unauthorized(BoostdError):
    code, status = "unauthorized", 401


class Forbidden(BoostdError):
    code, status = "forbidden", 403


class Conflict(BoostdError):
    code, status = "conflict", 409


class NoSkill(BoostdError):
    """A refit is no better than a constant, and would replace a version that is."""

    code, status = "no_skill", 409


class Cancelled(BoostdError):
    code, status = "cancelled", 409


class PreconditionFailed(BoostdError):
    code, status = "precondition_failed", 412


class QueueFull(BoostdError):
    code, status = "queue_full", 429


class WorkerLost(BoostdError):
    code, status = "worker_lost", 503


class DatabaseLost(BoostdError):
    code, status = "database_lost", 503


class DamagedModel(BoostdError):
    """A stored model no longer loads."""

    code, status = "damaged_model", 503


class DiskFull(BoostdError):
    code, status = "disk_full", 507


class Unexpected(BoostdError):
    """A fault in boostd itself."""

    def __init__(self, detail: str = "The service met an unexpected fault. Its log has the place.") -> None:
        super().__init__(detail)


class CannotStart(BoostdError):
    """The service's settings or surroundings do not let it start."""

    code = "cannot_start"


class Unreachable(BoostdError):
    """A client got no answer, or one that is not boostd's."""

    code, status = "unreachable", 503


class BoostdWarning(UserWarning):
    """In Python, one of the `warnings` of a fit or an answer."""


def quote(value: object, limit: int = 60) -> str:
    """Show a user's value in a message, never at length."""
    text = repr(value[: limit + 1] if isinstance(value, str) else value)
    return text if len(text) <= limit else f"{text[:limit]}…"
