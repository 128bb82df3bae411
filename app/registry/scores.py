"""The scores that users have recorded with a version. Each function runs inside its caller's transaction."""

from sqlalchemy import Connection, func, insert, select

from ..errors import Conflict, NotFound
from . import catalog
from .catalog import Version
from .tables import scores, versions

MAX_SCORES = 10_000  # For each version: more than a year of hourly ones.


def add(connection: Connection, version: Version, score: bytes) -> None:
    if not catalog.is_stored(connection, version):
        raise NotFound(f"Version {version.number} was deleted while it was scored, so nothing was recorded.")
    if (connection.scalar(select(func.count()).where(scores.c.key == version.key)) or 0) >= MAX_SCORES:
        raise Conflict(
            f"Version {version.number} has its limit of {MAX_SCORES:,} scores. Leave out `record`."
        )
    connection.execute(insert(scores), {"key": version.key, "score": score})


def read(connection: Connection, model: str, number: int | None) -> list[bytes]:
    """The JSON of one version's scores, or of all the model's, oldest first."""
    catalog.find(connection, model, number)
    keys = select(versions.c.key).where(versions.c.model == model)
    keys = keys.where(versions.c.number == number) if number else keys
    query = select(scores.c.score).where(scores.c.key.in_(keys)).order_by(scores.c.position)
    return list(connection.scalars(query))
