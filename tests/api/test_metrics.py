import re
import shutil
import subprocess

import httpx

from benchmarks.serving import until
from tests.support import TINY, ok


def test_the_text_is_valid_once_several_processes_have_run_jobs(start_server):
    server = start_server("--workers", "2")
    limits = httpx.Limits(max_keepalive_connections=0)  # Each request may reach either process.
    with httpx.Client(base_url=server.url, limits=limits, timeout=60, trust_env=False) as client:

        def text_with_both():
            ok(client.post("/models", json=TINY), 201)
            text = client.get("/metrics").text
            return len(re.findall(r"^boostd_job_duration_seconds_count", text, re.MULTILINE)) == 2 and text

        text = until(text_with_both)
    described = re.findall(r"^# HELP (\S+)", text, re.MULTILINE)
    series = re.findall(r"^(\w.*) \S+$", text, re.MULTILINE)
    assert len(set(described)) == len(described) > 5
    assert len(set(series)) == len(series) > len(described)
    if promtool := shutil.which("promtool"):
        subprocess.run([promtool, "check", "metrics"], input=text, text=True, check=True)
