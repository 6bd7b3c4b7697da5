"""The `play` command, which opens the playground."""

import sys

import click

from mlplab.cli.options import chosen_preset, set_option, target_option
from mlplab.errors import InputError
from mlplab.storage import typed_path

DEFAULT_PRESET = "welcome"


@click.command()
@click.argument("preset", required=False)
@target_option
@set_option
def play(preset: str | None, target: str | None, assignments: tuple[str, ...]) -> None:
    """Open the playground. This is the default command.

    PRESET may also be a table, or a folder of lessons. With none, the form is as you left it.
    """
    restore, preset = not (preset or target or assignments), preset or DEFAULT_PRESET
    from mlplab.lessons.course import names_a_folder, opening_lesson  # it loads pydantic

    if not names_a_folder(preset):
        chosen = chosen_preset(preset, assignments, target)
    elif target or assignments:
        raise InputError("--set and --target are for one preset, not a folder of lessons.")
    else:
        chosen = opening_lesson(typed_path(preset))
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError(
            f"The playground needs a terminal: over SSH, use ssh -t. Or try `mlplab run {preset}`."
        )
    import mlplab.tui.app  # `mlplab --help` loads this module, and should not load Textual
    from mlplab.settings.edit import parse_assignments

    mlplab.tui.app.play(chosen, parse_assignments(assignments), restore)
