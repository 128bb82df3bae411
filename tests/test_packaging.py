"""The folder app/ installs whole, as the package boostd and under no other name."""

import shutil
import subprocess
import sys
import zipfile

from benchmarks.serving import ROOT


def test_a_wheel_built_from_the_sdist_holds_every_file_and_nothing_else(tmp_path):
    shutil.copytree(ROOT / "app", tmp_path / "app", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    files = (path.relative_to(tmp_path / "app") for path in tmp_path.glob("app/**/*") if path.is_file())
    expected = {f"boostd/{path}" for path in files}

    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=tmp_path, check=True)
    (built,) = tmp_path.glob("dist/*.whl")
    with zipfile.ZipFile(built) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        (scripts,) = (name for name in wheel.namelist() if name.endswith("entry_points.txt"))
        assert "boostd = boostd.cli:main" in wheel.read(scripts).decode()
