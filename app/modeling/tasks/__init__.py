"""A class for each task, and the rule that chooses one for a target."""

from .base import TASKS, Label, Task
from .choosing import choose_task
from .classification import Classification
from .ranking import Ranking
from .regression import Regression

__all__ = ["TASKS", "Classification", "Label", "Ranking", "Regression", "Task", "choose_task"]
