"""Arguments and options that several commands share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlplab.errors import InputError

if TYPE_CHECKING:
    from mlplab.settings.presets import Preset

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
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


def chosen_preset(
    name_or_path: str, assignments: Sequence[str], target: str | None = None
) -> Preset:
    # Not at the top, because the lists of runs share these options and do without pydantic.
    from mlplab.settings.edit import change, parse_assignments
    from mlplab.settings.presets import anchored, find_preset

    preset = find_preset(name_or_path)
    changes = anchored(parse_assignments(assignments), Path())
    if target is not None:
        if not (preset.settings.data.is_table or "data.source" in changes):
            raise InputError(f"--target is for tables, and {name_or_path} has none.")
        changes["data.target"] = target
    origin = f"{name_or_path} with --set"
    return replace(preset, settings=change(preset.settings, changes, origin))
