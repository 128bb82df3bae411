"""Who is calling: keys, and the rules that guard a service without one."""

import os
import secrets
import shlex
import tempfile
from contextlib import suppress
from enum import IntEnum
from functools import lru_cache
from hmac import compare_digest

from pydantic import SecretStr
from starlette.types import Scope

from ..errors import Forbidden, Unauthorized, UnreadableBody, quote
from ..logs import log
from ..settings import Settings, is_loopback
from .bodies import PUBLIC

Headers = dict[bytes, bytes]

# These hold one value. Of two, a proxy might go by the first and boostd by the last.
_SINGLE = frozenset(b"authorization content-type host idempotency-key origin".split())
# Proxies and tunnels add at least one of these.
_FORWARDING = frozenset(
    b"forwarded via x-forwarded-for x-forwarded-host x-forwarded-proto x-forwarded-port x-forwarded-server "
    b"x-real-ip cf-connecting-ip true-client-ip".split()
)


class Role(IntEnum):
    ANYONE = 0
    PREDICTOR = 1  # Holds the predict key. A route's `{id}` must be one of that key's models.
    ADMIN = 2


def api_key(settings: Settings) -> SecretStr | None:
    """A service that listens beyond its own machine always has a key."""
    if settings.api_key or is_loopback(settings.host):
        return settings.api_key
    key, folder = stored_key(settings), shlex.quote(str(settings.data_dir))
    log.info("Requests need a key. To see it, run: boostd key --data-dir %s", folder)
    return key


def stored_key(settings: Settings) -> SecretStr:
    """The key in the data folder, made on first use. Processes that start together agree on one."""
    if not settings.key_file.exists():
        with tempfile.NamedTemporaryFile("w", dir=settings.data_dir) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(32) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            settings.key_file.hardlink_to(draft.name)
    return SecretStr(settings.key_file.read_text().strip())


class Access:
    def __init__(self, settings: Settings, api_key: SecretStr | None) -> None:
        keys = [(settings.predict_key, Role.PREDICTOR), (api_key, Role.ADMIN)]
        self._keys = [(key.get_secret_value().encode(), role) for key, role in keys if key]
        self._keyless = api_key is None
        self._settings = settings
        self._models = frozenset(settings.predict_key_models)

    def authorize(self, scope: Scope, needed: Role) -> None:
        """Refuse the request unless its sender has the role. Without the API key, it counts as public."""
        headers = dict(scope["headers"])
        if len(headers) < len(scope["headers"]):
            _refuse_repeats(scope, headers)
        role = self._identify(scope, headers, needed)
        if role is Role.ADMIN:
            return
        scope[PUBLIC] = True
        if needed is Role.ANYONE:
            return
        if role is Role.ANYONE:
            problem = "is not valid" if b"authorization" in headers else "is missing"
            raise Unauthorized(f"The key {problem}.", "Send it in the header Authorization: Bearer KEY.")
        if needed is Role.ADMIN:
            raise Forbidden("The predict key may only predict and read a schema. Use the API key.")
        model = scope["path_params"].get("id")
        if self._models and model is not None and model not in self._models:
            raise Forbidden(f"The predict key is not allowed to use model {quote(model)}.")

    def _identify(self, scope: Scope, headers: Headers, needed: Role) -> Role:
        scheme, _, offered = headers.get(b"authorization", b"").partition(b" ")
        if offered and scheme.lower() == b"bearer":
            for key, role in self._keys:
                if compare_digest(offered.strip(), key):
                    return role
        if not self._keyless:
            return Role.ANYONE
        _require_local(scope, headers)
        if needed is Role.ANYONE or not _from_another_site(headers):
            return Role.ADMIN
        if headers.get(b"origin", b"").decode("latin-1") not in self._settings.cors_origins:
            raise Forbidden(
                "The request comes from a page of another site. To allow it, list the page's origin "
                "in BOOSTD_CORS_ORIGINS."
            )
        return Role.ADMIN


def _refuse_repeats(scope: Scope, headers: Headers) -> None:
    names = [name for name, _ in scope["headers"]]
    for name, value in scope["headers"]:
        if name in _SINGLE and (value != headers[name] or (name == b"host" and names.count(name) > 1)):
            raise UnreadableBody(f"The header {name.decode().title()} is given twice. Give it once.")


_is_loopback = lru_cache(256)(is_loopback)


def _require_local(scope: Scope, headers: Headers) -> None:
    for end in (scope.get("server"), scope.get("client")):
        if end and end[1] is not None and not _is_loopback(end[0]):  # A Unix socket has no port.
            raise Forbidden("Without a key, boostd serves only its own machine. Set BOOSTD_API_KEY.")
    if not _FORWARDING.isdisjoint(headers):
        raise Forbidden(
            "Without a key, boostd refuses requests that a proxy has forwarded, as anyone may have sent "
            "them. Set BOOSTD_API_KEY."
        )
    # A site can point its own name at 127.0.0.1, and its pages then count as ours to the browser.
    if not _names_loopback(host := headers.get(b"host", b"localhost")):
        raise Forbidden(
            f"Without a key, boostd answers only to localhost, not to {quote(host.decode('latin-1'))}. "
            "Set BOOSTD_API_KEY to use another name."
        )


@lru_cache(256)
def _names_loopback(host: bytes) -> bool:
    text = host.decode("latin-1").lower()
    return is_loopback(text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0])


def _from_another_site(headers: Headers) -> bool:
    if (origin := headers.get(b"origin")) is not None:
        return origin.partition(b"://")[2] != headers.get(b"host")
    # Images, scripts and links carry no Origin.
    return headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
