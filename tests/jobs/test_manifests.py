"""The memory limits that the Compose file and the Kubernetes manifest give the service."""

import re

import yaml

from benchmarks.serving import ROOT
from boostd.settings import RESERVED_WORKERS, SERVER_BYTES, WORKER_BYTES, Settings, available_memory


def compose_limits():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    limits = [service["mem_limit"] for service in services.values() if "build" in service]
    return [int(re.fullmatch(r"\$\{\w+:-(\d+)g}", limit)[1]) * 2**30 for limit in limits]


def kubernetes_limit():
    text = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/deploy.md").read_text(), re.DOTALL)[1]
    (container,) = next(yaml.safe_load_all(text))["spec"]["template"]["spec"]["containers"]
    assert container["resources"]["requests"] == container["resources"]["limits"]
    return int(container["resources"]["limits"]["memory"].removesuffix("Gi")) * 2**30


def test_each_container_has_a_limit_that_holds_the_budget(tmp_path):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text("0::/\n")
    (tmp_path / "sys/fs/cgroup").mkdir(parents=True)
    for limit in (*compose_limits(), kubernetes_limit()):
        (tmp_path / "sys/fs/cgroup/memory.max").write_text(f"{limit}\n")
        settings = Settings(memory_bytes=available_memory(tmp_path))
        assert settings.usable_memory + SERVER_BYTES + RESERVED_WORKERS * WORKER_BYTES <= limit
