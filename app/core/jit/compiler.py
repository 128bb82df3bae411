"""How functions are compiled with Numba.

Python calls a `kernel`. Kernels call a `step`, which is inlined, or a `routine`, which is not by force. Those
two take only positional arguments, and stay ordinary functions when Python calls them.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload

from .cache import CACHE, KernelCache
from .linking import KernelCompiler, link_into_kernels

F = TypeVar("F", bound=Callable[..., object])

# Kernels never allocate, so they need no reference counts, whose atomic updates threads would fight over.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

KERNELS: list[Any] = []


def kernel(function: F) -> F:
    """Compile a serial loop that Python calls. It releases the GIL, checks no bounds and cannot allocate."""
    compiled = numba.njit(nogil=True, pipeline_class=KernelCompiler, **_OPTIONS)(function)
    if CACHE:
        compiled._cache = KernelCache(function)
    KERNELS.append(compiled)
    return cast(F, compiled)


def leave_uncompiled(compiled: Any) -> None:
    """Make a kernel that has not been called yet run as plain Python in this process."""
    compiled._compile_for_args = lambda *_: compiled.py_func


def unchecked(compiled: F) -> F:
    """A kernel that has been called, for more calls with the same types. Numba does not check those again."""
    versions = list(getattr(compiled, "overloads", {}).values())
    return cast(F, versions[0].entry_point) if len(versions) == 1 else compiled


def step(function: F) -> F:
    """Compile a function that only kernels call. It is cached as a part of them."""
    link_into_kernels(function, forceinline=True, **_OPTIONS)
    return function


def routine(function: F) -> F:
    """Compile a `step` that is too large to be copied into each of its callers."""
    link_into_kernels(function, forceinline=False, **_OPTIONS)
    return function


def span(start: int, stop: int) -> Any:
    """range(start, stop), unsigned: Numba tests a signed index for wrap-around, and will not vectorise."""
    return range(start, stop)


@overload(span, jit_options={"forceinline": True, **_OPTIONS})
def _span(start, stop):  # type: ignore[no-untyped-def]
    return lambda start, stop: range(numba.uint64(start), numba.uint64(max(start, stop)))
