"""Models, their versions and files, and jobs."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "boostd_models",
        Column("id", Text, primary_key=True),
        Column("version", Integer),
        Column("serving", Boolean, nullable=False),
        Column("last_version", Integer, nullable=False),
        Column("etag", Text, nullable=False),
        Column("first_change", BigInteger, nullable=False, index=True),
        Column("last_change", BigInteger, nullable=False, index=True),
    )
    op.create_table(
        "boostd_versions",
        Column("model", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("key", Text, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("summary", LargeBinary, nullable=False),
        Column("recipe", LargeBinary, nullable=False),
    )
    op.create_table(
        "boostd_parts",
        Column("key", Text, primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_table(
        "boostd_jobs",
        Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("id", Text, nullable=False, unique=True),
        Column("kind", Text, nullable=False),
        Column("model", Text),
        Column("status", Text, nullable=False),
        Column("owner", Text, nullable=False),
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
