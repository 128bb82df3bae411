"""The `boostd` command. Commands import what they need when they run, so that `--help` is instant."""

import click

from .. import __version__
from .commands import evaluate, explain, fit, models, predict, rollback
from .errors import Commands
from .lifecycle import compare, drift, history, score, thresholds
from .serve import backup, key, serve

_USING = fit, predict, explain, evaluate, models
_LOOKING_AFTER = score, thresholds, compare, drift, history, rollback
_EXAMPLES = """\b
boostd serve
boostd fit customers.csv --target churn --id churn
boostd predict churn new_customers.csv --proba"""


@click.group(
    cls=Commands,
    commands=[*_USING, *_LOOKING_AFTER, serve, key, backup],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=_EXAMPLES,
)
@click.version_option(__version__, prog_name="boostd")
def main() -> None:
    """Gradient boosting as a REST service: post a table, get a model."""
