"""Arguments and options that several commands share."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlplab.errors import InputError

if TYPE_CHECKING:
    from mlplab.settings.presets import Preset

STANDARD_STREAM = Path("-")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
force_option = click.option("--force", is_flag=True, help="Replace a file that is already there.")
run_argument = click.argument("reference", metavar="RUN")
runs_argument = click.argument("references", metavar="RUN...", nargs=-1, required=True)
set_option = click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change a setting, as in optimizer.lr=0.01. May be repeated.",
)
target_option = click.option("--target", metavar="COLUMN", help="The table's column to predict.")


def refuse_repeated_options(command: click.Command, args: Sequence[str]) -> None:
    """Raise InputError if an option that takes one value was given different ones.

    Click would keep the last. To see them all, `args` are parsed with options that collect.
    """
    options = [param for param in command.params if isinstance(param, click.Option)]
    valued = {str(option.name): option for option in options if not option.is_flag}
    collector = click.Command(
        command.name,
        params=[
            click.Option([*option.opts, name], multiple=True) for name, option in valued.items()
        ],
        add_help_option=False,
    )
    given = collector.make_context(
        command.name, list(args), resilient_parsing=True, ignore_unknown_options=True
    ).params
    for name, option in valued.items():
        values = list(dict.fromkeys(given[name] or ()))
        if len(values) > 1 and not option.multiple:
            listed = " and ".join(map(repr, values))
            raise InputError(f"{option.opts[-1]} takes one value, but was given {listed}.")


def chosen_preset(
    name_or_path: str,
    assignments: Sequence[str],
    target: str | None = None,
    swept: Collection[str] = (),
) -> Preset:
    """Return the preset with --set and --target applied."""
    # Not at the top, because the lists of runs share these options and do without pydantic.
    from mlplab import api
    from mlplab.settings.edit import parse_assignments
    from mlplab.settings.keys import keys

    changes = parse_assignments(assignments)
    preset = api.choose_preset(name_or_path, changes, target, swept)
    for key in api.ineffective_keys(preset.settings, changes):
        click.echo(f"Note: {key} has no effect with these settings. {keys()[key].help}", err=True)
    return preset
