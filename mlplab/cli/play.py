"""The `play` command, which opens the playground."""

import sys

import click

from mlplab.cli.options import chosen_preset, set_option, target_option
from mlplab.errors import InputError

DEFAULT_PRESET = "spirals"


@click.command()
@click.argument("preset", default=DEFAULT_PRESET)
@target_option
@set_option
def play(preset: str, target: str | None, assignments: tuple[str, ...]) -> None:
    """Open the playground. This is the default command."""
    chosen = chosen_preset(preset, assignments, target)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError(
            f"The playground needs a terminal: over SSH, use ssh -t. Or try `mlplab run {preset}`."
        )
    import mlplab.tui.app  # `mlplab --help` loads this module, and should not load Textual
    from mlplab.settings.edit import parse_assignments

    mlplab.tui.app.play(chosen, parse_assignments(assignments))
