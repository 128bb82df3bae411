"""About how much memory a fit takes, so that one that is too large can be refused before it starts."""

from .dataset import outputs_for
from .evaluation import baselines
from .params import Params
from .training import auto
from .training.presets import EXACT_ROWS, preset_of
from .trees.layout import STRIDE
from .trees.workspace import HISTOGRAM_BYTES


def memory_needed(n_rows: int, n_columns: int, n_classes: int, params: Params) -> int:
    """About how many bytes a fit takes, beyond X itself."""
    n_outputs, preset = outputs_for(n_classes), preset_of(params)
    n_folds, n_members, baseline = 1, 1, 0
    if preset == "auto":
        (n_parts, n_folds), n_members = auto.folds_for(n_rows, n_outputs), auto.most_members(n_rows)
        baseline = baselines.linear_memory(n_rows, n_rows // n_parts, n_columns, n_outputs)
    is_presorted = params.max_bins > 255 if params.max_bins else preset == "classic" and n_rows <= EXACT_ROWS
    row = n_folds * (n_columns * (44 if is_presorted else 4) + n_members * (32 * n_outputs + 64))
    histograms = min(HISTOGRAM_BYTES, n_folds * n_members * 64 * 16 * STRIDE * n_columns)
    return n_rows * row + histograms + baseline
