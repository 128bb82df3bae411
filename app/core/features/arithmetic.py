"""A number worked out from two columns, such as their ratio. Trees could only imitate it with many steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..dtypes import Floats, Ints, starts_of
from ..graph import Graph
from ..inputs import NO_TEXTS, Texts
from ..jit.compiler import kernel
from .derived import Derived, Fill

RATIO = 0  # a / b, which is missing where b is 0.
PRODUCT = 1  # a × b
SUM = 2  # a + terms[0] × b: a difference, or a coordinate along rotated axes.
DEVIATION = 3  # a − terms[b], for a category b. The last term serves every other level.


@dataclass(frozen=True, eq=False)
class Arithmetic(Derived):
    kind = "arithmetic"
    operation: Ints  # (1,)
    terms: Floats

    @classmethod
    def of(cls, a: int, b: int, operation: int, terms: Floats | Sequence[float] = (0.0,)) -> Self:
        return cls((a, b), np.array([operation]), np.array(terms, np.float64))

    @property
    def width(self) -> int:
        return 1

    def compute(self, X: Floats, texts: Texts = NO_TEXTS) -> Floats:
        features = np.empty((len(X), 3))
        features[:, :2] = X[:, self.columns]
        self.filler([type(self)((0, 1), self.operation, self.terms)])(features, texts, 2)
        return features[:, 2:]

    @classmethod
    def filler(cls, run: Sequence[Self]) -> Fill:
        formulas = _Formulas(
            np.array([(*each.columns, each.operation[0]) for each in run], np.int64),
            np.concatenate([each.terms for each in run]),
            starts_of(len(each.terms) for each in run),
        )
        return lambda features, _, at: _calculate(formulas, features, at)

    def export(self, graph: Graph, values: Mapping[int, str], names: Sequence[str]) -> str:
        (a, b), operation = (values[column] for column in self.columns), self.operation[0]
        if operation == RATIO:
            return graph.op("Where", graph.op("Equal", b, 0.0), np.nan, graph.op("Div", a, b))
        if operation == PRODUCT:
            return graph.op("Mul", a, b)
        if operation == SUM:
            return graph.op("Add", a, graph.op("Mul", b, self.terms[:1]))
        last = len(self.terms) - 1.0
        is_listed = graph.op("And", graph.op("GreaterOrEqual", b, 0.0), graph.op("Less", b, last))
        level = graph.op("Cast", graph.op("Where", is_listed, b, last), to=np.dtype(np.int64))
        return graph.op("Sub", a, graph.op("Gather", self.terms, level))

    def is_valid(self) -> bool:
        operation, terms = self.operation, self.terms
        return bool(
            (len(self.columns), operation.dtype.str, operation.shape, terms.dtype.str, terms.ndim)
            == (2, "<i8", (1,), "<f8", 1)
            and RATIO <= operation[0] <= DEVIATION
            and terms.size
            and np.isfinite(terms).all()
        )


class _Formulas(NamedTuple):
    operands: Ints  # (formulas, 3): the two columns, and the operation.
    terms: Floats
    term_starts: Ints


@kernel
def _calculate(formulas: _Formulas, features: Floats, at: int) -> None:
    """Read each row's operands from `features`, and write its results there from column `at` on."""
    operands, terms, starts = formulas
    for row in range(len(features)):
        for index in range(len(operands)):
            a, b = features[row, operands[index, 0]], features[row, operands[index, 1]]
            operation, last = operands[index, 2], starts[index + 1] - starts[index] - 1
            if operation == RATIO:
                value = a / b if b else np.nan
            elif operation == PRODUCT:
                value = a * b
            elif operation == SUM:
                value = a + terms[starts[index]] * b
            else:
                value = a - terms[starts[index] + (int(b) if 0 <= b < last else last)]
            features[row, at + index] = value
