"""What trees split on: bins, and columns derived from others."""

from .arithmetic import Arithmetic
from .calendar import CalendarParts
from .derived import Derived
from .encoding import Encoding
from .projection import Projection
from .text import TextScores

__all__ = ["Arithmetic", "CalendarParts", "Derived", "Encoding", "Projection", "TextScores"]
