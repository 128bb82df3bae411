"""The console and the API reference: pages and files that hold no data, and so need no key."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from ..dependencies import (
    NO_KEY,
)
from ..responses import reply

FOLDER = Path(__file__).parent.parent.parent / "console"

# A page may load from this service and talk to it, and nothing else. Nor may another page frame it.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_REVALIDATE = {"Cache-Control": "no-cache"}  # So that an upgrade never mixes old modules with new ones.

_FILES = StaticFiles(directory=FOLDER / "static")
_SWAGGER = StaticFiles(packages=[("fastapi_swagger", "resources")])

# Files are served by routes and not by mounts, which a user's dependencies would not cover.
router = APIRouter(include_in_schema=False, dependencies=NO_KEY)


@router.get("/")
async def console() -> Response:
    # With Trusted Types, the browser itself refuses to turn any string into markup.
    return _page("index.html", f"{_POLICY}; require-trusted-types-for 'script'; trusted-types 'none'")


@router.get("/docs")
async def reference() -> Response:
    return _page("docs.html", _POLICY)


@router.get("/openapi.json")
def openapi_document(request: Request) -> Response:
    prefix = request.scope.get("root_path")
    return reply(request.app.openapi() | ({"servers": [{"url": prefix}]} if prefix else {}))


@router.get("/console/{path:path}")
async def console_file(request: Request, path: str) -> Response:
    return await _file(_FILES, path, request)


@router.get("/swagger/{path:path}")
async def swagger_file(request: Request, path: str) -> Response:
    return await _file(_SWAGGER, path, request)


async def _file(files: StaticFiles, path: str, request: Request) -> Response:
    response = await files.get_response(path, request.scope)
    response.headers.update(_REVALIDATE)
    return response


def _page(name: str, policy: str) -> Response:
    return FileResponse(FOLDER / name, headers=_REVALIDATE | {"Content-Security-Policy": policy})
