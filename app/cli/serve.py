"""The commands that run on the service's own machine."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ..settings import Settings

_data_dir = click.option(
    "--data-dir", type=click.Path(file_okay=False), help="Where models are kept.  [default: your data folder]"
)


@click.command()
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=int, help="The port to listen on.  [default: 8000]")
@_data_dir
@click.option("--workers", type=int, help="Serving processes, which share models and jobs.  [default: 1]")
@click.option("--threads", type=int, help="Threads for a fit or a large prediction.  [default: every core]")
@click.option("--access-log/--no-access-log", default=None, help="Log each request.  [default: on]")
def serve(**options: Any) -> None:
    """Run the service.

    Each option is also an environment variable, such as BOOSTD_DATA_DIR. Keys, the database and the limits
    are set by variables alone: see docs/operations.md.
    """
    import logging

    import uvicorn

    from .. import logs
    from ..api.http import Connection
    from ..jobs.no_pandas import hide_pandas_from_arrow

    settings = _settings(options)
    os.environ.setdefault("OMP_NUM_THREADS", str(settings.threads))  # Arrow's readers follow it.
    _find_room_for_kernels(settings)
    hide_pandas_from_arrow()
    allow_many_connections()
    logs.configure()
    logging.getLogger("uvicorn.error").setLevel(logging.INFO)
    uvicorn.run(
        f"{__name__.partition('.')[0]}.main:app",
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        lifespan="on",
        http=partial(Connection, settings.client_timeout_seconds),  # type: ignore[arg-type]
        ws="none",
        log_config=None,
        access_log=False,  # The application writes its own.
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # Longer than load balancers keep a connection idle.
        timeout_graceful_shutdown=int(settings.drain_seconds) + 3,
        timeout_worker_healthcheck=60,
    )


@click.command()
@_data_dir
def key(**options: Any) -> None:
    """Show the key that the service made for itself."""
    settings = _settings(options)
    if settings.api_key:
        raise click.ClickException("The service uses the key in BOOSTD_API_KEY.")
    try:
        click.echo(settings.key_file.read_text().strip())
    except OSError as error:
        raise click.ClickException(
            f"Cannot read {settings.key_file}: {error.strerror}. The service makes a key only when it "
            "listens beyond this machine and is given none."
        ) from None


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_data_dir
def backup(file: Path, **options: Any) -> None:
    """Copy all models to a new FILE. The service may be running."""
    import sqlite3

    from ..errors import BoostdError
    from ..registry.engines import back_up

    settings = _settings(options)
    if settings.database_url:
        raise click.ClickException("The models are in PostgreSQL. Back them up with pg_dump.")
    try:
        back_up(settings.data_dir, file)
    except (BoostdError, OSError, sqlite3.Error) as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"Wrote {file}. To restore it, start the service on a new folder that holds it as boostd.db.")


def _settings(options: dict[str, Any]) -> "Settings":
    """Options go into the environment, where every serving process reads its settings."""
    from pydantic import ValidationError

    from ..settings import Settings

    os.environ |= {
        f"BOOSTD_{name.upper()}": str(value) for name, value in options.items() if value is not None
    }
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        place = f"BOOSTD_{str(first['loc'][0]).upper()}: " if first["loc"] else ""
        raise click.UsageError(place + first["msg"].removeprefix("Value error, ")) from None


def allow_many_connections() -> None:
    """Each takes a file descriptor, and many systems start a program with only 1,024."""
    import resource  # The other commands also run on Windows, which lacks it.

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 2**16)), hard))


def _find_room_for_kernels(settings: "Settings") -> None:
    """Without a writable home, cache the kernels beside the models, or each worker would compile them."""
    import platformdirs

    cache = platformdirs.user_cache_path("boostd")
    nearest = next(folder for folder in (cache, *cache.parents) if os.path.exists(folder))  # noqa: PTH110
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        os.environ["XDG_CACHE_HOME"] = str(settings.data_dir / "cache")
