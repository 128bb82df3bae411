"""When each of a model's versions was stored, served and deleted. It is written with the change itself."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import Connection, delete, insert, select

from .tables import events

EventName = Literal["stored", "served", "deleted"]
Cause = Literal["fit", "import", "rollback", "compare", "delete", "prune"]


def add(connection: Connection, model: str, numbers: Iterable[int], event: EventName, cause: Cause) -> None:
    for number in numbers:
        values = {"model": model, "version": number, "event": event, "cause": cause, "at": time.time()}
        connection.execute(insert(events), values)


def read(connection: Connection, model: str) -> list[dict[str, Any]]:
    query = select(*events.c["event", "version", "at", "cause"]).where(events.c.model == model)
    rows = connection.execute(query.order_by(events.c.position))
    return [
        {"event": event, "version": version, "at": at and datetime.fromtimestamp(at, UTC), "cause": cause}
        for event, version, at, cause in rows
    ]


def forget(connection: Connection, model: str) -> None:
    connection.execute(delete(events).where(events.c.model == model))
