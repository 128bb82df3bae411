"""Each model's history, recorded scores, and counts of live traffic."""

from collections.abc import Iterator
from datetime import datetime

import orjson
from alembic import op
from sqlalchemy import BigInteger, Column, Connection, Double, Integer, LargeBinary, Text, text

revision = "0002"
down_revision = "0001"

Event = tuple[int, str, str | None, float | None]  # Its version, name, cause and time.


def upgrade() -> None:
    serial = BigInteger().with_variant(Integer, "sqlite")
    events = op.create_table(
        "boostd_events",
        Column("position", serial, primary_key=True),
        Column("model", Text, nullable=False, index=True),
        Column("version", Integer, nullable=False),
        Column("event", Text, nullable=False),
        Column("cause", Text),
        Column("at", Double),
    )
    op.create_table(
        "boostd_scores",
        Column("position", serial, primary_key=True),
        Column("key", Text, nullable=False, index=True),
        Column("score", LargeBinary, nullable=False),
    )
    op.create_table(
        "boostd_traffic",
        Column("key", Text, primary_key=True),
        Column("hour", Integer, primary_key=True, index=True),
        Column("n_rows", BigInteger, nullable=False),
        Column("counts", LargeBinary, nullable=False),
    )
    db = op.get_bind()
    models = text("SELECT id, version, serving, last_version FROM boostd_models WHERE version IS NOT NULL")
    for model, current, is_serving, last in db.execute(models).all():
        for event in _rebuilt(db, model, current if is_serving else None, last):
            values = dict(zip(("version", "event", "cause", "at"), event, strict=True))
            db.execute(events.insert(), values | {"model": model})


def _rebuilt(db: Connection, model: str, serving: int | None, last: int) -> Iterator[Event]:
    """The events that the versions, and the jobs which have not expired, still show."""
    of_model = {"model": model}
    kept = db.execute(text("SELECT number, created_at FROM boostd_versions WHERE model = :model"), of_model)
    created = {row.number: row.created_at for row in kept}
    query = "SELECT version, kind, result FROM boostd_jobs WHERE model = :model AND status = 'succeeded'"
    # A later job replaces that of a deleted model which had the same id.
    jobs = {job.version: job for job in db.execute(text(f"{query} ORDER BY position"), of_model)}
    served = None
    for number in range(1, last + 1):
        if job := jobs.get(number):
            result = orjson.loads(job.result)
            at = datetime.fromisoformat(result["created_at"]).timestamp()
            yield number, "stored", job.kind, at
            if result["active"]:
                served = number
                yield number, "served", job.kind, at
        else:
            yield number, "stored", None, created.get(number)
    if serving and serving != served:
        yield serving, "served", None, None
    yield from ((number, "deleted", None, None) for number in range(1, last + 1) if number not in created)
