"""About how much memory a fit takes, so that one that is too large can be refused before it starts."""

from .dataset import outputs_for
from .evaluation import baselines
from .params import Params
from .training import auto, combining
from .training.presets import BLENDS, EXACT_ROWS, preset_of
from .trees.layout import STRIDE
from .trees.workspace import HISTOGRAM_BYTES


def memory_needed(n_rows: int, n_columns: int, n_classes: int, params: Params) -> int:
    """About how many bytes a fit takes, beyond X itself."""
    n_outputs, preset = outputs_for(n_classes), preset_of(params)
    n_folds, n_members, n_binned, scratch = 1, 1, n_columns, 0
    if preset in BLENDS:
        shape = n_rows, n_columns, n_outputs
        (n_parts, n_folds), n_members = auto.folds_for(n_rows, n_outputs), auto.most_members(*shape)
        scratch = baselines.linear_memory(n_rows, n_rows // n_parts, n_columns, n_outputs)
        if auto.combines(*shape):  # Each member then has bins of its own, made from copies of the columns.
            n_binned = n_members * n_columns + combining.MOST_COLUMNS
            scratch = max(scratch, n_rows * 32 * (n_columns + combining.MOST_COLUMNS))
    is_presorted = params.max_bins > 255 if params.max_bins else preset == "classic" and n_rows <= EXACT_ROWS
    row = n_folds * (n_binned * (44 if is_presorted else 4) + n_members * (32 * n_outputs + 64))
    histograms = min(HISTOGRAM_BYTES, n_folds * n_members * 64 * 16 * STRIDE * n_columns)
    return n_rows * row + histograms + scratch
