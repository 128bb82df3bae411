"""Every speed benchmark in one run, as docs/performance.md shows them. `--chart FILE` draws the ratios."""

import argparse
import os
import subprocess
import sys

from benchmarks import fitting, predicting
from benchmarks.chart import draw
from benchmarks.harness import print_results
from boostd.core.jit.cache import CPU_FEATURES
from boostd.core.warmup import warm_up

OTHERS = (
    "large_fit",
    "explaining",
    "reading",
    "scaling",
    "routes",
    "features",
    "resilience latency",
    "over_http",
    "python",
)
# The name alone would leave this processor's instructions switched on.
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2"}


def run(part, **environment):
    command = [sys.executable, "-m", *f"benchmarks.{part}".split()]
    settings = "".join(f"{name}={value} " for name, value in environment.items())
    print(f"\n## {settings}python -m benchmarks.{part}\n", flush=True)
    subprocess.run(command, check=True, env=os.environ | environment)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--chart", metavar="FILE")
    parser.add_argument("--tables", metavar="FOLDER", help="real tables to fit too")
    arguments = parser.parse_args()
    warm_up()
    results = {}
    for threads in arguments.threads:
        print(f"\n## Fitting and predicting, threads: {threads}\n")
        results[threads] = print_results(r for part in (fitting, predicting) for r in part.measure(threads))
        if arguments.tables:
            print(f"\n## Fitting real tables, threads: {threads}\n")
            print_results(fitting.measure_real(arguments.tables, threads))
    if arguments.chart:
        draw(results, arguments.chart)
    run("first_start")
    for part in OTHERS:
        run(part)
    if "+avx512f" in CPU_FEATURES:
        for part in ("fitting", "predicting"):
            run(f"{part} --threads {max(arguments.threads)}", **AVX2)


if __name__ == "__main__":
    main()
