"""boostd: gradient boosting as a REST service, and as scikit-learn estimators on the same engine."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import errors
from .errors import BoostdError, BoostdWarning

if TYPE_CHECKING:
    from .python.client import Client
    from .python.estimators import Classifier, Ranker, Regressor, load

__version__ = "0.2.0"
__all__ = ["BoostdError", "BoostdWarning", "Classifier", "Client", "Ranker", "Regressor", "errors", "load"]


def __getattr__(name: str) -> object:
    """The interface is imported on first use, since the command line and the service need little of it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        module = import_module(".python.client" if name == "Client" else ".python.estimators", __name__)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "sklearn":
            raise
        raise ImportError(f"boostd.{name} needs scikit-learn. Run: pip install scikit-learn") from error
    return getattr(module, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
