"""`presets` and `show`."""

import click

from mlplab.cli.options import json_option, run_argument
from mlplab.cli.output import print_json, print_run, print_sweep, print_table, stderr
from mlplab.errors import InputError
from mlplab.runs.folder import find_run
from mlplab.runs.run import Run
from mlplab.runs.sweep import find_sweep, names_a_sweep
from mlplab.settings.presets import preset_paths, read_preset
from mlplab.views.text import plain


@click.command()
@json_option
def presets(as_json: bool) -> None:
    """List the presets, built in and your own."""
    listed = []
    for name, path in preset_paths().items():
        try:
            listed.append((name, read_preset(path)))
        except InputError as error:
            stderr.print(plain(f"Skipped {error}", "yellow"), soft_wrap=True)
    if as_json:
        print_json(
            [
                {
                    "name": name,
                    "description": preset.description,
                    "path": str(preset.path),
                    "settings": preset.settings.model_dump(mode="json"),
                }
                for name, preset in listed
            ]
        )
    else:
        rows = [(plain(name, "bold"), plain(preset.description)) for name, preset in listed]
        print_table(("Preset", "What to look for"), rows)


@click.command()
@run_argument
@json_option
def show(reference: str, as_json: bool) -> None:
    """Show a run or a sweep as it stands."""
    if names_a_sweep(reference):
        print_sweep(find_sweep(reference), as_json)
    else:
        print_run(Run(find_run(reference)), as_json)
