"""The `presets` and `show` commands."""

from itertools import groupby
from pathlib import Path

import click

from mlplab.cli.consoles import stderr, stdout
from mlplab.cli.exit_codes import BAD_INPUT
from mlplab.cli.options import json_option, run_argument
from mlplab.cli.output import print_json, print_run, print_sweep, print_table
from mlplab.errors import InputError
from mlplab.runs.lookup import find_run, names_a_sweep
from mlplab.runs.run import Run
from mlplab.settings.presets import course, lessons_in
from mlplab.sweeps.store import find_sweep
from mlplab.views.lessons import chapter_of, lesson_text
from mlplab.views.text import plain


@click.command()
@click.argument(
    "folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@json_option
def presets(folder: Path | None, as_json: bool) -> None:
    """List the presets as a course, your own first. Or check and list a FOLDER of lessons."""
    found, listed = lessons_in(folder) if folder else course(), []
    if folder and not found:
        raise InputError(f"{folder} holds no lessons. A lesson is a file whose name ends in .toml.")
    for name, preset in found.items():
        if isinstance(preset, InputError):
            stderr.print(plain(f"Skipped {preset}", "yellow"), soft_wrap=True)
        else:
            listed.append((name, preset))
    if as_json:
        print_json(
            [
                {
                    "name": name,
                    "description": preset.description,
                    **preset.lesson.as_keys(),
                    "path": str(preset.path),
                    "settings": preset.settings.model_dump(mode="json"),
                }
                for name, preset in listed
            ]
        )
    else:
        for chapter, members in groupby(listed, lambda pair: chapter_of(pair[1])):
            rows = [(plain(name, "bold"), lesson_text(preset)) for name, preset in members]
            print_table(("Preset", chapter), rows, headed=False)
            if stdout.is_terminal:
                click.echo()
    if folder and len(listed) < len(found):
        raise SystemExit(BAD_INPUT)


@click.command()
@run_argument
@json_option
def show(reference: str, as_json: bool) -> None:
    """Show a run or a sweep as it stands."""
    if names_a_sweep(reference):
        print_sweep(find_sweep(reference), as_json)
    else:
        print_run(Run(find_run(reference)), as_json)
