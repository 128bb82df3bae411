"""How functions are compiled with Numba, and where the machine code is cached.

Python calls a `kernel`. Kernels call the other three kinds, which differ only in how they are inlined: a
`step` by LLVM, a `pasted` function by Numba before it is typed, and a `routine` not by force.
"""

import hashlib
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from llvmlite import binding as llvm
from numba.core.caching import UserProvidedCacheLocator
from numba.core.codegen import get_host_cpu_features
from numba.extending import overload

F = TypeVar("F", bound=Callable[..., object])

CPU_FEATURES: str = (
    get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
)

# No kernel elsewhere uses anything in these, so an edit there need not compile everything again.
UNUSED_BY_KERNELS = ("training", "evaluation", "dataset.py", "inputs.py", "memory.py", "params.py")


def _cache_folder() -> Path | None:
    """A writable folder named after the core's sources and this machine, or None on a read-only machine.

    Numba notices a change only in a kernel's own file, not in the kernels and constants that it uses.
    """
    cpu = numba.config.CPU_NAME or llvm.get_host_cpu_name(), CPU_FEATURES
    digest = hashlib.sha256(repr((__name__, sys.version, numba.__version__, cpu)).encode())
    core = Path(__file__).parents[1]
    for source in sorted(core.rglob("*.py")):
        if source.relative_to(core).parts[0] not in UNUSED_BY_KERNELS:
            digest.update(source.read_bytes())
    try:
        folder = platformdirs.user_cache_path("boostd") / "kernels" / digest.hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


CACHE = _cache_folder()


class CacheLocator(UserProvidedCacheLocator):  # type: ignore[misc]
    """Files kernels in CACHE wherever boostd is installed, so that all copies of one release share them."""

    def get_cache_path(self) -> str:
        return f"{CACHE}/{Path(self._py_file).parent.name}"

    @classmethod
    def from_function(cls, function: Callable[..., object], file: str) -> "CacheLocator":
        return cls(function, file)


# Kernels never allocate, so they need no reference counts, whose atomic updates threads would fight over.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a serial loop that Python calls. It releases the GIL, checks no bounds and cannot allocate."""
    # The setting is the whole process's, and a user's own functions must be cached as before.
    usual, numba.config.CACHE_LOCATOR_CLASSES = numba.config.CACHE_LOCATOR_CLASSES, f"{__name__}.CacheLocator"
    try:
        return cast(F, numba.njit(nogil=True, cache=CACHE is not None, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = usual


def step(function: F) -> F:
    """Compile a function that only kernels call. It is cached as a part of them."""
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def pasted(function: F) -> F:
    """A `step` compiled only inside its caller, as by itself it would compile again all that it calls."""
    return cast(F, numba.njit(no_cpython_wrapper=True, inline="always", **_OPTIONS)(function))


def routine(function: F) -> F:
    """Compile a `step` that is too large to be copied into each of its callers."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def span(start: int, stop: int) -> Any:
    """range(start, stop), unsigned: Numba tests a signed index for wrap-around, and will not vectorise."""
    return range(start, stop)


@overload(span, jit_options={"forceinline": True, **_OPTIONS})
def _span(start, stop):  # type: ignore[no-untyped-def]
    return lambda start, stop: range(numba.uint64(start), numba.uint64(max(start, stop)))
