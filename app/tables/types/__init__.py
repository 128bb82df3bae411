"""A class for each type of column. They are asked to claim a column in the order of their definition."""

# isort: off
from .base import TYPES, Feature, Typed, Untyped
from .numeric import Empty, Numeric
from .exposure import Exposure
from .datetime import Datetime
from .duration import Duration
from .categorical import Categorical
from .text import Text

__all__ = [
    "TYPES",
    "Categorical",
    "Datetime",
    "Duration",
    "Empty",
    "Exposure",
    "Feature",
    "Numeric",
    "Text",
    "Typed",
    "Untyped",
]
