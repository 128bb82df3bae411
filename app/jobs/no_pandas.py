"""Arrow imports pandas wherever it is installed, which costs a process a second and 40 MB for nothing."""

import sys


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def hide_pandas_from_arrow() -> None:
    """Arrow looks for it only once, and other code can still import it afterwards."""
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    pyarrow.array([0])
    sys.meta_path.remove(finder)
