import os
from types import SimpleNamespace

import psutil
import pytest

from boostd.settings import Settings, available_cores, available_memory


def machine(root, membership, files):
    for name, text in {"proc/self/cgroup": membership, **files}.items():
        path = root / (name if name.startswith("proc") else f"sys/fs/cgroup/{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    return root


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"cpu.max": "50000 100000", "memory.max": 2**29}),
        ("0::/pod/box", {"pod/box/cpu.max": "max 100000", "pod/cpu.max": "1 1", "pod/memory.max": 2**29}),
        (
            "4:memory:/docker/box\n2:cpu,cpuacct:/docker/box",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": 100_000,
                "cpu,cpuacct/cpu.cfs_period_us": 100_000,
                "memory/memory.limit_in_bytes": 2**29,
            },
        ),
    ],
    ids=["v2", "v2 limited above", "v1"],
)
def test_threads_and_memory_follow_the_container(tmp_path, membership, files):
    root = machine(tmp_path, membership, files)
    assert (available_cores(root), available_memory(root)) == (1, 2**29)


def test_without_limits_they_are_the_machines(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(37)), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=123_456_789))
    files = {"cpu.max": "max 100000", "memory.max": "max", "cpu.cfs_quota_us": -1, "cpu.cfs_period_us": 1}
    root = machine(tmp_path / "unlimited", "0::/", files)
    for place in (root, tmp_path):  # With control groups that set no limit, and with none.
        assert (available_cores(place), available_memory(place)) == (37, 123_456_789)


def test_variables_are_read_as_deployments_write_them(monkeypatch):
    monkeypatch.setenv("BOOSTD_PORT", "tcp://10.0.0.1:8000")
    monkeypatch.setenv("BOOSTD_API_KEY", "from-a-file\n")
    monkeypatch.setenv("BOOSTD_PREDICT_KEY", "")
    monkeypatch.setenv("BOOSTD_CORS_ORIGINS", '["https://A.example/", "http://[::1]:5173"]')
    settings = Settings()
    assert (settings.port, settings.predict_key) == (8000, None)
    assert settings.api_key.get_secret_value() == "from-a-file"
    assert settings.cors_origins == ("https://a.example", "http://[::1]:5173")
