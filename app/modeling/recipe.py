"""What a refit inherits from the version that it replaces, and what it reports as changed."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, JsonValue

from ..core.params import Params
from ..errors import quote
from ..tables.schema import Schema
from ..tables.spelling import listing
from ..tables.table import Table
from .requests import TrainingRequest
from .targets import Reference
from .tasks import Label, Task


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    task: str
    params: dict[str, JsonValue] = {}  # As they were given.
    target: Reference | None = None
    weight: Reference | None = None
    drop: list[Reference] = []
    categorical: list[Reference] = []
    target_name: str | None = None  # Where `target` was found.
    target_position: int | None = None
    features: dict[str, str] = {}  # Each one's type, by name.
    classes: list[Label] | None = None

    @classmethod
    def of(cls, schema: Schema, task: Task, **given: Any) -> Self:
        """The recipe of a model with these columns and this task, fitted with the `given` options."""
        features = {feature.name: feature.type for feature in schema.features}
        return cls(task=task.name, features=features, classes=list(task.classes or ()) or None, **given)


def inherit(request: TrainingRequest, previous: Recipe | None, table: Table) -> dict[str, Any]:
    """The options of this fit: those given, and for the rest those of the model that it replaces."""
    options: dict[str, Any] = {"params": {}, "target": None, "weight": None, "drop": [], "categorical": []}
    if previous:
        options = previous.model_dump(include=set(options))
        for name in ("drop", "categorical"):  # A column that has gone needs no rule any more.
            parts = (part for reference in options[name] for part in table.parts(reference))
            options[name] = [part for part in parts if table.locate(part) is not None]
        for name, values in (("target", request.y), ("weight", request.sample_weight)):
            options[name] = options[name] if values is None else None
        if request.weight is None and options["weight"] is not None:
            table.require(options["weight"], 'the last fit\'s `weight` (send "" for none)')
    for name in options:
        if (value := getattr(request, name)) is not None:
            options[name] = value.given() if isinstance(value, Params) else None if value == "" else value
    return options


def changes(old: Recipe | None, new: Recipe) -> list[str]:
    """What the users of the model that is being replaced should know."""
    if old is None:
        return []
    kept = [name for name in new.features if name in old.features]
    names_by_change = {
        "added the features": [name for name in new.features if name not in old.features],
        "removed the features": [name for name in old.features if name not in new.features],
        "changed the type of the features": [
            name for name in kept if old.features[name] != new.features[name]
        ],
    }
    warnings = [
        f"The refit {change} {listing(names, 20)}." for change, names in names_by_change.items() if names
    ]
    if kept != [name for name in old.features if name in new.features]:
        warnings.append("The refit changed the order of the features, which matters to rows without names.")
    if old.task != new.task:
        warnings.append(f"The refit changed the task from {old.task} to {new.task}.")
    elif old.classes and new.classes and _typed(old.classes) != _typed(new.classes):
        warnings.append(
            f"The refit changed the classes from {listing(old.classes, 20)} to {listing(new.classes, 20)}."
        )
    moved = [
        f"{name} from {_setting(old, name)} to {_setting(new, name)}"
        for name in old.params | new.params
        if _setting(old, name) != _setting(new, name) or old.params.get(name) != new.params.get(name)
    ]
    return warnings + [f"The refit changed the parameters: {'; '.join(moved)}."] * bool(moved)


def _typed(classes: list[Label]) -> list[tuple[bool, Label]]:
    return [(isinstance(label, bool), label) for label in classes]


def _setting(recipe: Recipe, name: str) -> str:
    return quote(recipe.params[name]) if name in recipe.params else "its default"
