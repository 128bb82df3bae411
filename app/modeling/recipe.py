"""What a refit inherits from the version that it replaces, and what it reports as changed.

A recipe holds columns by name wherever they had one, so that it means the same in a file of another layout.
"""

from collections.abc import Collection, Iterable
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, JsonValue, model_validator

from ..core.params import Params, other_levels
from ..core.training.presets import preset_of
from ..errors import InvalidData, quote
from ..tables.schema import Schema
from ..tables.spelling import fold, listing
from ..tables.table import Table, default_name
from .requests import COLUMN_OPTIONS, COLUMNS_OPTIONS, TYPE_OPTIONS, TrainingOptions, TrainingRequest
from .targets import Reference
from .tasks import Label, Task

R = TypeVar("R", bound=TrainingRequest)

_INHERITED = [name for name in TrainingOptions.model_fields if name not in ("task", "feature_names")]
_STANDS_IN = {"target": "y", "weight": "sample_weight"}  # The list that a request can send in its place.
_SPLIT_OPTIONS = ("time", "group", "split")


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    task: str
    params: dict[str, JsonValue] = {}  # As they were given.
    options: dict[str, Any] = {}  # The roles and types of columns, and the like.
    reading: dict[str, Any] = {}  # How the table was written.
    columns: list[str] | None = None  # All the fitted table's, if it named them.
    target_name: str | None = None  # Where the target was found.
    target_position: int | None = None
    features: dict[str, str] = {}  # Each one's type, by name.
    classes: list[Label] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: Any) -> Any:
        """It kept four options beside the other fields, as they were given: by name or by position."""
        if not isinstance(stored, dict) or "drop" not in stored:
            return stored
        stored = dict(stored)
        given = {name: stored.pop(name, None) for name in ("target", "weight", "drop", "categorical")}
        return stored | {"options": {name: value for name, value in given.items() if value not in (None, [])}}

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        TrainingOptions.model_validate(self.options)  # A recipe may come in a stranger's file.
        return self

    @classmethod
    def of(cls, schema: Schema, task: Task, **given: Any) -> Self:
        """The recipe of a model with these columns and this task."""
        features = {feature.name: feature.type for feature in schema.features}
        return cls(task=task.name, features=features, classes=list(task.classes or ()) or None, **given)

    @property
    def named_target(self) -> str | None:
        """The target's name, unless it was only made up from its position."""
        return None if self.target_name == default_name(self.target_position or 0) else self.target_name

    @property
    def named_params(self) -> dict[str, Any]:
        """The parameters, with a list of monotone constraints given by name instead."""
        directions = self.params.get("monotone_constraints")
        if not isinstance(directions, list):
            return dict(self.params)
        by_name = {name: way for name, way in zip(self.features, directions, strict=False) if way}
        return self.params | {"monotone_constraints": by_name}


def named_columns(previous: Recipe | None, request: TrainingRequest) -> list[str]:
    """The names that the table must have, which help to find its header and its sheet."""
    target = request.target if request.target is not None or not previous else previous.named_target
    return [target] if isinstance(target, str) else []


def inherit(request: R, previous: Recipe | None, table: Table) -> tuple[R, dict[str, Any]]:
    """The request with what it leaves out taken from the last fit, and those parts of the next recipe."""
    options = settle_options(request, previous, table)
    used = dict(options)
    if previous and previous.columns is None and table.names is not None and request.drop is None:
        _check_positions(previous.options.get("drop", ()), previous, table)
    for name in COLUMN_OPTIONS:
        if name in options:
            is_kept = getattr(request, name) is None
            table.require(options[name], f"the last fit's `{name}`" if is_kept else f"`{name}`")
    for name in options.keys() & COLUMNS_OPTIONS:
        table.select(getattr(request, name) or (), f"`{name}`")
        # A rule outlives a file that lacks its column, or a dropped leak would come back.
        used[name] = [k for k in map(table.locate, options[name]) if k is not None]
    params = settle_params(request.params, previous)
    settled = dict.fromkeys(_INHERITED) | used | {"params": Params.parse(params)}
    columns = None if table.names is None else table.labels
    parts = {"params": params, "options": options, "reading": dict(table.reading), "columns": columns}
    return request.model_copy(update=settled), parts


def settle_options(request: TrainingRequest, previous: Recipe | None, table: Table) -> dict[str, Any]:
    """The options given or kept, with columns as this table names them. One that it lacks stays as it was."""
    kept = _kept_options(request, previous, table) if previous else {}
    given = request.model_dump(include=set(_INHERITED), exclude_none=True)
    for name in given.keys() & COLUMNS_OPTIONS:  # A new list can speak only of this table's columns.
        lacking = (part for part in _parts(table, kept.get(name, ())) if table.locate(part) is None)
        given[name] = [*given[name], *(part for part in lacking if isinstance(part, str))]
    options = {name: value for name, value in (kept | given).items() if value != "" and value != []}
    for name in options.keys() & COLUMN_OPTIONS:
        options[name] = _name(table, options[name])
    for name in options.keys() & COLUMNS_OPTIONS:
        options[name] = list(dict.fromkeys(_name(table, part) for part in _parts(table, options[name])))
    stated = {column for name in given.keys() & TYPE_OPTIONS for column in options.get(name, ())}
    for name in (options.keys() - given.keys()) & set(TYPE_OPTIONS):
        options[name] = [column for column in options[name] if column not in stated]
    return options


def _kept_options(request: TrainingRequest, previous: Recipe, table: Table) -> dict[str, Any]:
    kept = dict(previous.options)
    if table.names is None and previous.columns and len(previous.columns) == table.width:
        table.names = previous.columns
    if table.names is not None and previous.named_target:
        kept["target"] = previous.named_target
    for name, values in _STANDS_IN.items():
        if getattr(request, values) is not None:
            kept.pop(name, None)
    if request.split or request.time not in (None, "") or request.group not in (None, ""):
        for name in _SPLIT_OPTIONS if request.split else ("split",):
            kept.pop(name, None)
    return kept


def _check_positions(dropped: Iterable[Reference], previous: Recipe, table: Table) -> None:
    """A column that was dropped by position cannot be followed once the columns have moved."""
    for part in _parts(table, dropped):
        position = table.locate(part)
        if position is not None and table.labels[position] in (*previous.features, previous.target_name):
            raise InvalidData(
                f"The last fit dropped the column at position {part}, where {quote(table.labels[position])} "
                "stands now. Name the columns to leave out in `drop`."
            )


def _parts(table: Table, references: Iterable[Reference]) -> list[Reference]:
    return [part for reference in references for part in table.parts(reference)]


def _name(table: Table, reference: Reference) -> Reference:
    if (position := table.locate(reference)) is None:
        return reference
    return position if table.names is None else table.labels[position]


def settle_params(given: Params | None, previous: Recipe | None) -> dict[str, Any]:
    """A parameter that is given replaces that one alone. An empty object clears them all."""
    if previous is None or (given and given.is_empty):
        return given.given() if given else {}
    kept = previous.named_params
    if given is None:
        return kept
    preset = preset_of(Params.parse(kept))
    for name in other_levels(given.loss) if given.loss else ():
        kept.pop(name, None)
    params = given.over(kept)
    if preset_of(Params.parse(params)) != preset:  # Tuning alone must not change the algorithm.
        params = given.over(kept | {"preset": preset})
    return params


def changes(old: Recipe | None, new: Recipe) -> list[str]:
    """What the users of the model that is being replaced should know."""
    if old is None:
        return []
    old = _respelt(old, new.features)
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
    if old.named_target and new.named_target and fold(old.named_target) != fold(new.named_target):
        warnings.append(
            f"The refit changed the target from {quote(old.target_name)} to {quote(new.target_name)}."
        )
    before, after = old.named_params, new.named_params
    moved = [
        f"{name} from {_setting(before, name)} to {_setting(after, name)}"
        for name in before | after
        if (name in before, before.get(name)) != (name in after, after.get(name))
    ]
    return warnings + [f"The refit changed the parameters: {'; '.join(moved)}."] * bool(moved)


def _respelt(old: Recipe, names: Collection[str]) -> Recipe:
    """A feature under a new spelling is the same feature: predictions are taken under either."""
    spellings = {fold(name): name for name in names if name not in old.features}
    features = {
        name if name in names else spellings.pop(fold(name), name): kind
        for name, kind in old.features.items()
    }
    return old.model_copy(update={"features": features})


def _typed(classes: list[Label]) -> list[tuple[bool, Label]]:
    return [(isinstance(label, bool), label) for label in classes]


def _setting(params: dict[str, Any], name: str) -> str:
    return quote(params[name]) if name in params else "its default"
