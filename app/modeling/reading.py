"""From a payload in any format to a checked envelope and its table."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, ValidationError
from pydantic.alias_generators import to_snake

from ..core.params import SPELLINGS, Params
from ..errors import BoostdError, InvalidData, InvalidParams, InvalidRequest, quote
from ..tables.options import CsvOptions
from ..tables.payload import Payload
from ..tables.readers.arrow import read_arrow
from ..tables.readers.csv import read_csv
from ..tables.readers.json import read_json, to_table
from ..tables.schema import Schema
from ..tables.spelling import counted, suggestion
from ..tables.table import Table
from .requests import FitRequest, PredictRequest, Roles, ScoreRequest, TableRequest

R = TypeVar("R", bound=TableRequest)
M = TypeVar("M", bound=BaseModel)

_LISTS = ("drop", "categorical", "keep", "feature_names")
_ONLY_IN_JSON = ("X", "y", "sample_weight", "params", "validation")
_ONLY_IN_QUERY = ("version", "activate", "threshold", "staged", *CsvOptions.model_fields)
_PLAIN_CSV = CsvOptions.model_validate({})
_PLAIN_PREDICT = PredictRequest.model_validate({"X": None})


def read_rows(payload: Payload, schema: Schema) -> tuple[PredictRequest, Table]:
    """A request to predict. One that holds nothing but `X` has no envelope to pay for."""
    members = None
    if not payload.query and payload.format == "json":
        members = read_json(payload.utf8())
        if len(members) == 1 and "X" in members:
            return _PLAIN_PREDICT, to_table(members["X"], len(payload.body))
    return read_request(payload, PredictRequest, lambda _: expected_names(schema), members)


def expected_names(schema: Schema) -> list[str] | None:
    return schema.names if schema.named else None


def read_request(
    payload: Payload,
    kind: type[R],
    expected: Callable[[R], Collection[str] | None],
    members: dict[str, Any] | None = None,
) -> tuple[R, Table]:
    """`expected` gives the column names that the request relies on, which help to find a CSV's header."""
    format = payload.format
    if members is None:
        members = read_json(payload.utf8()) if format == "json" else {"X": None}
    options, csv, params = _read_query(payload, kind)
    members = {_field_name(name, kind): value for name, value in members.items()}
    for name in options.keys() & members.keys():
        raise InvalidRequest(f"Both the query and the body give {quote(name)}. Give it once.")
    if kind in (PredictRequest, ScoreRequest):  # So that the request which fitted a model can be sent again.
        spare = FitRequest.model_fields.keys() - kind.model_fields.keys()
        members, options = ({k: v for k, v in part.items() if k not in spare} for part in (members, options))
    elif (merged := _read_params(members.pop("params", None), params)) is not None:
        members["params"] = merged
    request = _validate(kind, members | options)

    if format == "json":
        table = to_table(request.X, len(payload.body))
    elif format == "csv":
        if request.feature_names:
            csv = {"header": False} | csv
        table = read_csv(payload.utf8(), _validate(CsvOptions, csv) if csv else _PLAIN_CSV, expected(request))
    else:
        table = read_arrow(payload.body, format)
    if csv and format != "csv":
        raise InvalidRequest(f"The option {quote(next(iter(csv)))} is for CSV, with Content-Type: text/csv.")
    return request.model_copy(update={"X": None}), described(table, request)


def described(table: Table, request: TableRequest) -> Table:
    """The table, with what its envelope says about it."""
    request.apply(table)
    if (names := request.feature_names) is not None:
        if table.names is not None and sorted(table.names) != sorted(names):
            raise InvalidData("The table names its own columns, and `feature_names` differs. Leave it out.")
        if len(names) != table.width:
            raise InvalidData(
                f"`feature_names` has {counted(len(names), 'name')}, "
                f"but X has {counted(table.width, 'column')}."
            )
        table.names = table.names or names
    return table


def _field_name(name: str, kind: type[BaseModel]) -> str:
    """A key in camelCase is the same key."""
    return (
        snake
        if name not in kind.model_fields and (snake := to_snake(name[:40])) in kind.model_fields
        else name
    )


def _read_query(
    payload: Payload, kind: type[BaseModel]
) -> tuple[dict[str, Any], dict[str, Any], dict[str, str]]:
    """The query's three kinds of entry: options of the request, options for CSV, and parameters."""
    options: dict[str, Any] = {}
    csv: dict[str, Any] = {}
    params: dict[str, str] = {}
    for spelling, value in payload.query:
        name = _field_name(_field_name(spelling, kind), CsvOptions)
        if name in _ONLY_IN_JSON:
            raise InvalidRequest(
                f"{quote(name)} cannot go in the query. Name columns with target and weight, and give "
                "parameters one by one, as in ?target=price&n_estimators=200."
            )
        if name in _LISTS:
            options.setdefault(name, []).extend(value.split(",") if name == "feature_names" else [value])
            continue
        if name in CsvOptions.model_fields:
            group = csv
        elif name in kind.model_fields or name in Roles.model_fields:
            group = options
        else:
            known = [*(n for n in kind.model_fields if n not in _ONLY_IN_JSON), *CsvOptions.model_fields]
            close = suggestion(name, [*known, *_ONLY_IN_QUERY])
            if "params" not in kind.model_fields or (close and not _is_like_a_parameter(name)):
                advice = close or f" This route takes {', '.join(known)}."
                raise InvalidRequest(f"There is no option {quote(spelling)} here.{advice}")
            group = params
        if group.setdefault(name, value) != value:
            raise InvalidRequest(f"The query gives {quote(name)} twice. Give it once.")
    return options, csv, params


def _is_like_a_parameter(name: str) -> bool:
    return name in SPELLINGS or bool(suggestion(name, SPELLINGS, cutoff=0.8))


def _read_params(in_body: Any, in_query: Mapping[str, str]) -> Params | None:
    if in_body is None:
        return Params.parse(in_query, text=True) if in_query else None
    if not isinstance(in_body, dict):
        raise InvalidParams('`params` must be an object, as in {"n_estimators": 200}.')
    for name in in_body.keys() & FitRequest.model_fields.keys():
        raise InvalidParams(f"{quote(name)} is not a parameter. Put it beside `params`, not inside it.")
    try:
        orjson.dumps(in_body)  # Messages quote values, which Python cannot do at any depth.
    except orjson.JSONEncodeError:
        raise InvalidParams("`params` is nested too deeply, or holds a number that is too long.") from None
    if in_query:
        raise InvalidParams("Parameters are in both the query and `params`. Give them in one place.")
    return Params.parse(in_body)


def _validate(kind: type[M], values: dict[str, Any]) -> M:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults = error.errors(include_url=False, include_context=False)
        fault = next((fault for fault in faults if fault["type"] == "extra_forbidden"), faults[0])
        raise _refusal(kind, fault["type"], [str(part) for part in fault["loc"]], fault["msg"]) from None


def _refusal(kind: type[BaseModel], fault: str, path: list[str], message: str) -> BoostdError:
    inner = path[:1] == ["validation"] and len(path) > 1
    name, owner = (path[1], "`validation`") if inner else ("".join(path[:1]), "The body")
    if fault == "missing":
        return InvalidRequest(f'{owner} needs `X`, the table, as in {{"X": [[1, 2]]}}.')
    if fault != "extra_forbidden":
        rule = message.replace("Input should", "it should").partition(" or instance of")[0]
        if path[-1] == "int":  # The first arm of a union speaks for both.
            rule = "a column goes by its name, or by its position from 0"
        return InvalidRequest(f"`{'validation.' * inner}{name}` cannot be used: {rule}.")
    if name in SPELLINGS and "params" in kind.model_fields:
        return InvalidParams(
            f'{quote(name)} is a parameter. Put it inside `params`: {{"params": {{"{name}": …}}}}.'
        )
    if name in _ONLY_IN_QUERY:
        return InvalidRequest(f"{quote(name)} belongs in the query, as in ?{name}=…, not in the body.")
    known = ["X", "y", "sample_weight"] if inner else sorted(kind.model_fields)
    close = " Did you mean 'X'?" if name == "x" else suggestion(name.lower(), known)
    if not close and "params" in kind.model_fields and (close := suggestion(name, SPELLINGS)):
        close += " It goes inside `params`."
    advice = close or f" The table goes under X, and the keys are {', '.join(known)}."
    return InvalidRequest(f"{owner} has an unknown key {quote(name)}.{advice}")
