"""A class for each task, and the rule that chooses one for a target."""

from .base import TASKS, Label, Task
from .choosing import choose_task
from .classification import Classification
from .regression import Regression

__all__ = ["TASKS", "Classification", "Label", "Regression", "Task", "choose_task"]
