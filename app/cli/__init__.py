"""The `boostd` command. Commands import what they need when they run, so that `--help` is instant."""

import click

from app import __version__
from app.cli.serve import backup, key, serve


@click.group(commands=[serve, key, backup], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="boostd")
def main() -> None:
    """Gradient boosting as a REST service: post a table, get a model."""
