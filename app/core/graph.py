"""What a link, a column or a task needs in order to write its own part of an ONNX file."""

from typing import Any, Protocol

from numpy.typing import DTypeLike, NDArray

Operand = str | float | NDArray[Any]  # The name of a value in the graph, or a constant.


class Graph(Protocol):
    """A graph that is being built. Every value has one row for each row of input."""

    def input(self, name: str, dtype: DTypeLike, width: int = 1) -> str:
        """Declare an input of shape (rows, width), and return its name. Text has the dtype `object`."""

    def output(self, name: str, value: str, dtype: DTypeLike, *width: int) -> None:
        """Declare that a value of shape (rows, *width) is an output."""

    def op(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        """Apply an ONNX operator, and return the name of its result."""
