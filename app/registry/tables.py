"""The database's tables. A change here needs a new file in migrations/versions."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()

_SERIAL = BigInteger().with_variant(Integer, "sqlite")  # SQLite numbers the rows only for this type.

models = Table(
    "boostd_models",
    metadata,
    Column("id", Text, primary_key=True),
    Column("version", Integer),  # The current one. Null once deleted: the row stays to tell other processes.
    Column("serving", Boolean, nullable=False),  # False while every version has only been staged.
    Column("last_version", Integer, nullable=False),
    Column("etag", Text, nullable=False),
    # Changes to all models are numbered in one sequence, in the order of their commits.
    Column("first_change", BigInteger, nullable=False, index=True),
    Column("last_change", BigInteger, nullable=False, index=True),
)

versions = Table(
    "boostd_versions",
    metadata,
    Column("model", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("key", Text, nullable=False),  # Unlike the pair above, never used again after a delete.
    Column("created_at", Double, nullable=False),
    Column("summary", LargeBinary, nullable=False),
    Column("recipe", LargeBinary, nullable=False),
)

# A model file in pieces: a driver holds the GIL while it copies a value, and limits its size.
parts = Table(
    "boostd_parts",
    metadata,
    Column("key", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

jobs = Table(
    "boostd_jobs",
    metadata,
    Column("position", _SERIAL, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("model", Text),
    Column("status", Text, nullable=False),
    Column("owner", Text, nullable=False),  # The serving process that holds the request's body.
    Column("heartbeats", Integer, nullable=False),
    Column("idempotency_key", Text, unique=True),
    Column("fingerprint", Text),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double, index=True),
    Column("version", Integer),
    Column("etag", Text),
    Column("progress", LargeBinary),
    Column("error", LargeBinary),
    Column("result", LargeBinary),
    Index("ix_boostd_jobs_status", "status", "model"),
)

events = Table(
    "boostd_events",
    metadata,
    Column("position", _SERIAL, primary_key=True),
    Column("model", Text, nullable=False, index=True),
    Column("version", Integer, nullable=False),
    Column("event", Text, nullable=False),
    Column("cause", Text),  # Like the time, it may be unknown for what happened before this table was made.
    Column("at", Double),
)

scores = Table(
    "boostd_scores",
    metadata,
    Column("position", _SERIAL, primary_key=True),
    Column("key", Text, nullable=False, index=True),  # The version's.
    Column("score", LargeBinary, nullable=False),
)

# The rows that a version was asked about in each hour, as counts in the bins of its profile.
traffic = Table(
    "boostd_traffic",
    metadata,
    Column("key", Text, primary_key=True),
    Column("hour", Integer, primary_key=True, index=True),  # Since 1970.
    Column("n_rows", BigInteger, nullable=False),
    Column("counts", LargeBinary, nullable=False),
)
