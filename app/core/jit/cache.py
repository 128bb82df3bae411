"""Where the kernels' machine code is kept between runs."""

import hashlib
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from llvmlite import binding as llvm
from numba.core import caching
from numba.core.codegen import get_host_cpu_features
from numba.core.runtime import rtsys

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


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """Files kernels in CACHE wherever boostd is installed, so that all copies of one release share them."""

    def get_cache_path(self) -> str:
        return f"{CACHE}/{Path(self._py_file).parent.name}"

    @classmethod
    def from_function(cls, function: Callable[..., object], file: str) -> "_Locator":
        return cls(function, file)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    class _impl_class(caching.CompileResultCacheImpl):  # type: ignore[misc]
        _locator_classes = (_Locator,)

        def reduce(self, compiled: Any) -> Any:
            """Leave out the Python globals of the functions that it calls: unused, and slow to import."""
            *needed, _ = super().reduce(compiled)
            return *needed, ()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it can compile, which takes a second of each process's start."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)
