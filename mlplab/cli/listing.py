"""`presets`, `runs` and `show`."""

from typing import Any

import click
from rich.text import Text

from mlplab.cli.options import json_option, run_argument
from mlplab.cli.output import print_json, print_run, print_sweep, print_table, stderr
from mlplab.errors import InputError
from mlplab.runs.folder import RunFolder, find_run, run_folders
from mlplab.runs.run import Run
from mlplab.runs.sweep import find_sweep, names_a_sweep
from mlplab.settings.presets import preset_paths, read_preset
from mlplab.views.record import brief_record
from mlplab.views.text import STATUS_STYLES, plain, score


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
@json_option
def runs(as_json: bool) -> None:
    """List the runs, newest first."""
    records = [_brief(folder) for folder in run_folders()]
    if as_json:
        print_json(records)
    elif records:
        columns = ("Run", "Started", "Status", "Epochs", "Validation", "Name")
        print_table(columns, [_row(record) for record in records])
    else:
        click.echo("No runs yet. `mlplab run xor` makes one.", err=True)


@click.command()
@run_argument
@json_option
def show(reference: str, as_json: bool) -> None:
    """Show a run or a sweep as it stands."""
    if names_a_sweep(reference):
        print_sweep(find_sweep(reference), as_json)
    else:
        print_run(Run(find_run(reference)), as_json)


def _brief(folder: RunFolder) -> dict[str, Any]:
    try:
        return brief_record(Run(folder))
    except InputError as error:
        return {"id": folder.id, "status": "failed", "message": str(error)}


def _row(record: dict[str, Any]) -> list[Text]:
    return [
        plain(record["id"], "bold"),
        Text(record.get("created", "")[:16].replace("T", " ")),
        Text(record["status"], STATUS_STYLES[record["status"]]),
        Text(str(record.get("epochs_done", ""))),
        Text(score(record.get("val_score"), record.get("metric", ""))),
        plain(record.get("name", record["message"])),
    ]
