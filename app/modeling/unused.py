"""Naming the columns that a fit passed over because their values told it nothing."""

from ..core.ensemble import Ensemble
from ..core.features.bin_mapper import MAX_DIRECT_LEVELS
from ..tables.schema import Schema
from ..tables.spelling import listing
from ..tables.types import Text


def unused_columns(schema: Schema, ensemble: Ensemble) -> list[str]:
    """Warnings about texts, and categories of many levels, from which no column was derived."""
    used = {column for each in ensemble.derived for column in each.columns}
    unused = [feature for column, feature in enumerate(schema.features) if column not in used]
    ids = [f.name for f in unused if isinstance(f, Text) and not f.categories]
    levels = [f.name for f in unused if f.n_levels > MAX_DIRECT_LEVELS]
    faults = (
        (ids, "nearly every row has a value of its own, and their words say nothing about the target"),
        (levels, "there are many categories, which differ no more than chance would make them"),
    )
    return [
        f"Nothing was learnt from {listing(names, 20)}: {fault}. Name such a column in `drop`, and "
        "predictions will not need it."
        for names, fault in faults
        if names
    ]
