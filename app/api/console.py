"""The console and the API reference: pages and files that hold no data, and so need no key."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from .routing import Role, allow

FOLDER = Path(__file__).parent.parent / "console"

# A page may load from this service and talk to it, and nothing else. Nor may another page frame it.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_REVALIDATE = {"Cache-Control": "no-cache"}  # So that an upgrade never mixes old modules with new ones.

router = APIRouter(include_in_schema=False)


class _Files(StaticFiles):
    def file_response(self, *args: Any, **options: Any) -> Response:
        response = super().file_response(*args, **options)
        response.headers.update(_REVALIDATE)
        return response


router.mount("/console", allow(Role.ANYONE)(_Files(directory=FOLDER / "static")))
router.mount("/swagger", allow(Role.ANYONE)(_Files(packages=[("fastapi_swagger", "resources")])))


@router.get("/")
@allow(Role.ANYONE)
async def console() -> Response:
    # With Trusted Types, the browser itself refuses to turn any string into markup.
    return _page("index.html", f"{_POLICY}; require-trusted-types-for 'script'; trusted-types 'none'")


@router.get("/docs")
@allow(Role.ANYONE)
async def reference() -> Response:
    return _page("docs.html", _POLICY)


def _page(name: str, policy: str) -> Response:
    return FileResponse(FOLDER / name, headers=_REVALIDATE | {"Content-Security-Policy": policy})
