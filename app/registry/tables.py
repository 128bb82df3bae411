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
    Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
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
