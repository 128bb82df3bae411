"""The queries of a ranking: which rows are to be put in order together."""

import numpy as np

from ..core.dtypes import Floats, Ints
from ..errors import InvalidData, InvalidRequest
from ..tables.columns import BadCell, distinct
from ..tables.spelling import category_text
from ..tables.table import Table


def read_queries(table: Table, position: int | None) -> Ints:
    """A number for each row's query, from the column at `position`."""
    if position is None:
        raise InvalidRequest(
            "Ranking needs to know each row's query. Send a column of them, and name it in `group`."
        )
    try:
        cells = distinct(table.unmarked(position))
        texts = [category_text(cell) for cell in cells.cells]
        if blank := [place for place, text in enumerate(texts) if text is None]:
            raise cells.bad(blank, "is missing. In a ranking, every row needs its query")
    except BadCell as error:
        raise table.blame(error, position) from None
    numbers = {text: number for number, text in enumerate(sorted(set(map(str, texts))))}
    return cells.spread([numbers[str(text)] for text in texts]).astype(np.int64)


def require_an_order(relevance: Floats, queries: Ints) -> None:
    some_row = np.empty(queries.max() + 1)
    some_row[queries] = relevance
    if (some_row[queries] == relevance).all():
        raise InvalidData(
            "No query has two rows of different relevance, so there is no order to learn. "
            "Check that `group` names the query, and not the row."
        )
