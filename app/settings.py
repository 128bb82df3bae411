"""What an operator can set, each as the environment variable BOOSTD_<NAME>."""

import ipaddress
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

import platformdirs
import psutil
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

# What processes take at rest. The libraries' code, which they share, is counted with the serving process.
SERVER_BYTES = 340 * 2**20
WORKER_BYTES = 170 * 2**20
RESERVED_WORKERS = 3  # For a fit, and for each key's large predictions. Further ones count as they start.

PROGRESS_BYTES = 2**18  # A client must send or take this much in each `client_timeout_seconds`.


def _cgroup_values(root: Path, *names: str) -> Iterator[list[str]]:
    """The words in these control files, for this process's control group and for each one above it."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        for group in (Path(path), *Path(path).parents):
            folder = root / "sys/fs/cgroup" / controllers / group.relative_to("/")
            try:
                yield [word for name in names for word in (folder / name).read_text().split()]
            except OSError:
                continue


def available_cores(root: Path = Path("/")) -> int:
    """The cores that this process may run on, or its container's CPU quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [
        *_cgroup_values(root, "cpu.max"),
        *_cgroup_values(root, "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min([cores, *(math.ceil(int(quota) / int(period)) for quota, period in quotas if quota.isdigit())])


def available_memory(root: Path = Path("/")) -> int:
    """The machine's memory in bytes, or its container's limit if that is less."""
    limits = [*_cgroup_values(root, "memory.max"), *_cgroup_values(root, "memory.limit_in_bytes")]
    return min([psutil.virtual_memory().total, *(int(limit) for (limit,) in limits if limit.isdigit())])


def is_loopback(host: str) -> bool:
    """Whether a name or an address can only mean this machine."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _split(value: Any) -> Any:
    return re.findall(r"""[^\s,"'\[\]]+(?:\[[\w:]+\][:\d]*)?""", value) if isinstance(value, str) else value


def _check_key(key: SecretStr) -> SecretStr:
    text = key.get_secret_value().strip()  # A key that was read from a file often ends in a line break.
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("a key is made of ASCII letters, digits and punctuation, without spaces")
    return SecretStr(text)


Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]
Key = Annotated[SecretStr, AfterValidator(_check_key)]
Size = Annotated[ByteSize, Field(gt=0)]


class Settings(BaseSettings):
    """docs/operations.md describes each setting."""

    model_config = SettingsConfigDict(
        env_prefix="BOOSTD_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("boostd"))
    workers: PositiveInt = 1
    threads: PositiveInt = Field(default_factory=available_cores)
    access_log: bool = True

    api_key: Key | None = None
    predict_key: Key | None = None
    predict_key_models: Words = ()
    predict_key_max_body_bytes: Size = ByteSize(2**20)
    cors_origins: Words = ()

    database_url: SecretStr | None = None
    ray_address: str | None = None
    ray_cpus: PositiveInt | None = None
    ray_memory_bytes: Size | None = None

    max_body_bytes: Size = ByteSize(2**30)
    memory_bytes: Size = Field(default_factory=lambda: ByteSize(available_memory()))
    model_cache_bytes: Size | None = None
    concurrent_fits: PositiveInt | None = None
    max_queue: PositiveInt = 100
    keep_versions: PositiveInt | None = None
    job_ttl_seconds: PositiveFloat = 24 * 3600
    lease_seconds: float = Field(default=15, ge=1)
    drain_seconds: NonNegativeFloat = 20
    client_timeout_seconds: PositiveFloat = 30

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, value: Any) -> Any:
        """Kubernetes sets BOOSTD_PORT=tcp://ADDRESS:PORT in every pod beside a Service named boostd."""
        return cls.model_fields["port"].default if str(value).startswith("tcp://") else value

    @field_validator("data_dir")
    @classmethod
    def _make_absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @field_validator("memory_bytes")
    @classmethod
    def _keep_to_what_exists(cls, size: ByteSize) -> ByteSize:
        return ByteSize(min(size, available_memory()))

    @field_validator("cors_origins")
    @classmethod
    def _spell_as_browsers_do(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        origins = tuple(origin.lower().rstrip("/") for origin in origins)
        if not all(re.fullmatch(r"\*|[a-z][a-z+.-]*://[^/*]+", origin) for origin in origins):
            raise ValueError("each origin is a scheme and a host, such as https://app.example.com")
        return origins

    @model_validator(mode="after")
    def _refuse_unsafe_access(self) -> Self:
        if not self.api_key and is_loopback(self.host) and self.predict_key:
            raise ValueError("BOOSTD_PREDICT_KEY needs an API key to guard the rest: set BOOSTD_API_KEY")
        if self.api_key and self.api_key == self.predict_key:
            raise ValueError("BOOSTD_PREDICT_KEY must differ from BOOSTD_API_KEY")
        if not self.api_key and is_loopback(self.host) and "*" in self.cors_origins:
            raise ValueError("BOOSTD_CORS_ORIGINS=* would let any site use the service: set BOOSTD_API_KEY")
        if not self.api_key and not is_loopback(self.host) and self.database_url:
            raise ValueError("replicas must share a key: set BOOSTD_API_KEY")
        return self

    @property
    def key_file(self) -> Path:
        return self.data_dir / "api-key"

    # The limits within one serving process's part of the memory. jobs/budget.py keeps their sum inside it.

    @property
    def memory_per_process(self) -> int:
        return self.memory_bytes // self.workers

    @property
    def usable_memory(self) -> int:
        """What the processes themselves leave."""
        memory = self.memory_per_process
        return max(memory - SERVER_BYTES - RESERVED_WORKERS * WORKER_BYTES, memory // 2)

    @property
    def worker_slots(self) -> int:
        """A second slot keeps quick work from waiting behind long work, where there is memory for two."""
        return 2 if self.memory_per_process > 6 * 2**30 else 1

    @property
    def fit_slots(self) -> int:
        return self.concurrent_fits or self.worker_slots

    @property
    def fit_threads(self) -> int:
        return self.ray_cpus if self.ray_address and self.ray_cpus else self.threads

    @property
    def memory_per_fit(self) -> int:
        if self.ray_address and self.ray_memory_bytes:
            return self.ray_memory_bytes
        return min(self.memory_per_process // 2, self.usable_memory * 3 // 5) // self.fit_slots

    @property
    def memory_per_import(self) -> int:
        return self.usable_memory // 4

    @property
    def memory_for_predict_key(self) -> int:
        return min(self.usable_memory // 3, 2**29)

    @property
    def memory_for_bodies(self) -> int:
        return self.memory_per_process // 5

    @property
    def largest_body(self) -> int:
        """Parsing takes several times a body's size, before anything can estimate the rest of the work."""
        return min(self.max_body_bytes, self.memory_for_bodies // 2)

    @property
    def memory_for_models(self) -> int:
        return self.model_cache_bytes or self.memory_per_process // 5
