"""The `presets` and `show` commands."""

from itertools import groupby

import click

from mlplab.cli.options import json_option, run_argument
from mlplab.cli.output import print_json, print_run, print_sweep, print_table, stderr, stdout
from mlplab.errors import InputError
from mlplab.runs.lookup import find_run, names_a_sweep
from mlplab.runs.run import Run
from mlplab.settings.presets import course
from mlplab.sweeps.store import find_sweep
from mlplab.views.lessons import OWN_CHAPTER, lesson_text
from mlplab.views.text import plain


@click.command()
@json_option
def presets(as_json: bool) -> None:
    """List the presets as a course. Your own come first."""
    listed = []
    for name, preset in course().items():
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
        for chapter, members in groupby(listed, lambda pair: pair[1].lesson.chapter):
            rows = [(plain(name, "bold"), lesson_text(preset)) for name, preset in members]
            print_table(("Preset", chapter or OWN_CHAPTER), rows, headed=False)
            if stdout.is_terminal:
                click.echo()


@click.command()
@run_argument
@json_option
def show(reference: str, as_json: bool) -> None:
    """Show a run or a sweep as it stands."""
    if names_a_sweep(reference):
        print_sweep(find_sweep(reference), as_json)
    else:
        print_run(Run(find_run(reference)), as_json)
