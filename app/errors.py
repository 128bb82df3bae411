"""The faults that boostd reports to its users."""

from typing import ClassVar


class BoostdError(Exception):
    """A fault with a stable `code`, and a `detail` that names its cause, its place and the way out."""

    code: ClassVar[str] = "internal_error"
    status: ClassVar[int] = 500

    def __init__(self, detail: str) -> None:
        super().__init__(detail)
        self.detail = detail


class UnreadableBody(BoostdError):
    code, status = "unreadable_body", 400


class NotFound(BoostdError):
    code, status = "not_found", 404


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


class MissingExtra(BoostdError):
    """A feature needs an optional dependency that is not installed."""

    code, status = "missing_extra", 422


def quote(value: object, limit: int = 60) -> str:
    """Show a user's value in a message, never at length."""
    text = repr(value[: limit + 1] if isinstance(value, str) else value)
    return text if len(text) <= limit else f"{text[:limit]}…"
