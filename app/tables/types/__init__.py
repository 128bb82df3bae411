"""A class for each type of column. They are asked to claim a column in the order of their definition."""

# isort: off
from .base import TYPES, Feature, Typed, Untyped
from .numeric import Empty, Numeric
from .datetime import Datetime
from .categorical import Categorical

__all__ = ["TYPES", "Categorical", "Datetime", "Empty", "Feature", "Numeric", "Typed", "Untyped"]
