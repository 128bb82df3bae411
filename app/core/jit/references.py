"""Passing a named tuple of named tuples, such as a tree's workspace, by its address.

Numba would pass each field of each array in it: hundreds of arguments, which take longer to compile than
the function does. A function that is given the address reads its fields as usual, but cannot unpack it.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_cast, lower_getattr_generic, models, register_model


class _Reference(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"reference to {target}")

    @property
    def mangling_args(self) -> tuple[str, list[Any]]:
        return self.target.instance_class.__name__, []

    def can_convert_from(self, _: Any, other: Any) -> Any:
        return Conversion.safe if other == self.target else None


def as_argument(kind: Any) -> Any:
    """The type in which a value of this type is passed."""
    is_nested = isinstance(kind, types.NamedTuple) and any(
        isinstance(each, types.NamedTuple) for each in kind
    )
    return _Reference(kind) if is_nested else kind


@register_model(_Reference)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())

    def from_argument(self, builder: Any, argument: Any) -> Any:
        argument.add_attribute("noalias")  # Or a loop would read the fields again after each store.
        return argument


@lower_cast(types.NamedTuple, _Reference)  # type: ignore[untyped-decorator]
def _address_of(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return cgutils.alloca_once_value(builder, value)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:
        return self.context.resolve_getattr(kind.target, name)


@lower_getattr_generic(_Reference)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, kind: _Reference, address: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, address, 0, kind.target.fields.index(name)))
