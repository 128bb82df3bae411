"""What trees split on: bins, and columns derived from others."""

from .calendar import CalendarParts
from .derived import Derived
from .encoding import Encoding
from .text import TextScores

__all__ = ["CalendarParts", "Derived", "Encoding", "TextScores"]
