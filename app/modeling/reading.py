"""From a payload in any format to a checked request and its table."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from typing import Any, TypeVar, cast

import orjson
from pydantic import BaseModel, ValidationError
from pydantic.alias_generators import to_snake

from ..core.params import SPELLINGS, Params
from ..errors import BoostdError, InvalidData, InvalidParams, InvalidRequest, quote
from ..tables.options import NO_OPTIONS, FileOptions, Reading, Spelling
from ..tables.payload import Payload
from ..tables.readers.cleanup import clean
from ..tables.readers.decimal_mark import marks_shown
from ..tables.readers.files import check_options, read_file
from ..tables.readers.json import read_json, to_table
from ..tables.schema import Schema
from ..tables.spelling import counted, suggestion
from ..tables.table import Table
from .requests import FitRequest, MeasureRequest, RowsRequest, TableRequest

R = TypeVar("R", bound=TableRequest)
P = TypeVar("P", bound=RowsRequest)
M = TypeVar("M", bound=BaseModel)

_ONLY_IN_JSON = ("X", "y", "sample_weight", "params", "validation")


def read_rows(payload: Payload, schema: Schema, fitted: Mapping[str, Any], kind: type[P]) -> tuple[P, Table]:
    """A request to predict. One that holds nothing but `X` has no options to check.

    `fitted` are the reading options of the model's fit.
    """
    members = payload.members
    if not payload.options and payload.format == "json":
        if members is None:
            text, assumed = payload.decode()
            members = None if assumed else read_json(text)
        if members and len(members) == 1 and "X" in members:
            return cast(P, _without_options(kind)), to_table(members["X"], len(payload.body))
    return read_request(payload, kind, lambda _: expected_names(schema), members, lasting(fitted))


@cache
def _without_options(kind: type[RowsRequest]) -> RowsRequest:
    return kind.model_validate({"X": None})


def lasting(fitted: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a fit's reading options that its predictions need, and that the schema does not hold."""
    return {"encoding": fitted["encoding"]} if "encoding" in fitted else {}


def expected_names(schema: Schema) -> list[str] | None:
    return schema.names if schema.named else None


def read_request(
    payload: Payload,
    kind: type[R],
    expected: Callable[[R], Collection[str] | None],
    members: dict[str, Any] | None = None,
    inherited: Mapping[str, Any] = {},
) -> tuple[R, Table]:
    """`expected` gives the column names that the request relies on, which help to find a CSV's header.

    `inherited` are the reading options of the last fit. They give way to the request's own.
    """
    format, warnings, members = payload.format, list[str](), members or payload.members
    options, for_file, params = _sort_options(payload.options, kind)
    given = _file_options(for_file)
    check_options(given, format)
    if members is None and format == "json":
        text, warnings = payload.decode(given.encoding)
        members = read_json(text)
        del text
    request = _request(kind, {"X": None} if members is None else members, options, params)
    if getattr(request, "inherit", None) is False:
        inherited = {}
    if request.feature_names and given.header is None and format in ("csv", "workbook"):
        given = given.model_copy(update={"header": False})
    kept = _file_options({name: value for name, value in inherited.items() if name not in for_file})
    every_row = issubclass(kind, RowsRequest)
    if format == "json":
        table = to_table(request.X, len(payload.body))
        table.warnings += warnings
    else:
        table = read_file(payload, Reading(given, kept, expected(request), every_row))
    request = request.model_copy(update={"X": None, **_kept_spelling(request, inherited, table)})
    table.reading = request.model_dump(include=set(Spelling.model_fields), exclude_none=True) | {
        name: value for part in (kept, given) for name, value in part if value not in (None, "")
    }
    return request, clean(described(table, request), every_row)


def _file_options(values: Mapping[str, Any]) -> FileOptions:
    known = {name: value for name, value in values.items() if name in FileOptions.model_fields}
    return _validate(FileOptions, known) if known else NO_OPTIONS


def _kept_spelling(request: TableRequest, inherited: Mapping[str, Any], table: Table) -> dict[str, Any]:
    """What the request leaves to the last fit, less a decimal mark that the table contradicts."""
    kept = {
        name: value
        for name, value in inherited.items()
        if name in Spelling.model_fields and getattr(request, name) is None
    }
    if "decimal" in kept and marks_shown(table) == {"," if kept["decimal"] == "point" else "."}:
        table.warnings.append(
            f"The last fit's `decimal={kept.pop('decimal')}` was not used: this table shows the other mark."
        )
    return _validate(Spelling, kept).model_dump(exclude_unset=True) if kept else {}


def _request(kind: type[R], members: dict[str, Any], options: dict[str, Any], params: dict[str, Any]) -> R:
    """The members of a JSON body, joined with what was given beside it."""
    members = {_field_name(name, kind): value for name, value in members.items()}
    for name in options.keys() & members.keys():
        raise InvalidRequest(f"Both the query and the body give {quote(name)}. Give it once.")
    if issubclass(kind, RowsRequest | MeasureRequest):  # So that a fit's request can be sent again.
        spare = FitRequest.model_fields.keys() - kind.model_fields.keys()
        members, options = ({k: v for k, v in part.items() if k not in spare} for part in (members, options))
    elif (merged := _read_params(members.pop("params", None), params)) is not None:
        members["params"] = merged
    return _validate(kind, members | options)


def described(table: Table, request: TableRequest) -> Table:
    """The table, with what its request says about it."""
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


def _sort_options(
    given: Mapping[str, Any], kind: type[TableRequest]
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """The three kinds of option beside a body: those of the request, those for a file, and parameters."""
    options, for_file, params = {}, {}, {}
    for name, value in given.items():
        if name in FileOptions.model_fields:
            for_file[name] = value
        elif name in SPELLINGS and "params" in kind.model_fields:
            params[name] = value
        elif name in kind.model_fields and name not in _ONLY_IN_JSON:
            options[name] = value
        elif name not in kind.query.ignored:
            raise unknown_option(name, kind.query.model_fields)
    return options, for_file, params


def unknown_option(name: str, known: Iterable[str]) -> BoostdError:
    """The error for a name that is not among the `known` options and parameters. It suggests only those."""
    names = dict.fromkeys(known)
    options = [each for each in names if each not in SPELLINGS]
    if name in _ONLY_IN_JSON and "target" in names:
        return InvalidRequest(
            f"{quote(name)} is neither an option nor a parameter. Name columns with `target` and `weight`.",
            "In a query, give parameters one by one, as in ?target=price&n_estimators=200.",
        )
    close = suggestion(name, options, cutoff=0.75)
    if names.keys() >= Params.model_fields.keys() and (not close or _is_like_a_parameter(name)):
        try:
            Params.parse({name: None})
        except InvalidParams as error:  # It knows what other libraries call each parameter.
            return error
    advice = close or f" It takes {', '.join(options) or 'none'}."
    return InvalidRequest(f"{quote(name)} is not an option of this route.{advice}")


def _is_like_a_parameter(name: str) -> bool:
    return name in SPELLINGS or bool(suggestion(name, SPELLINGS, cutoff=0.8))


def _read_params(in_body: Any, in_query: Mapping[str, Any]) -> Params | None:
    if in_body is None:
        text = all(isinstance(value, str) for value in in_query.values())
        return Params.parse(in_query, text=text) if in_query else None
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
    if issubclass(kind, TableRequest) and name in kind.query.model_fields and not inner:
        return InvalidRequest(f"{quote(name)} belongs in the query, as in ?{name}=…, not in the body.")
    known = ["X", "y", "sample_weight"] if inner else sorted(kind.model_fields)
    close = " Did you mean 'X'?" if name == "x" else suggestion(name.lower(), known)
    if not close and "params" in kind.model_fields and (close := suggestion(name, SPELLINGS)):
        close += " It goes inside `params`."
    advice = close or f" The table goes under X, and the keys are {', '.join(known)}."
    return InvalidRequest(f"{owner} has an unknown key {quote(name)}.{advice}")
