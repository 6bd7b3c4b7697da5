"""`predict`. Heavy modules load only once it is called."""

import sys
from pathlib import Path

import click

from mlplab.cli.options import run_argument, set_option
from mlplab.cli.output import stderr
from mlplab.runs.folder import find_run
from mlplab.settings.edit import change, parse_assignments
from mlplab.settings.schema import Settings
from mlplab.views.text import plain

_STANDARD_STREAM = Path("-")


@click.command()
@run_argument
@click.argument("file", type=click.Path(path_type=Path))
@set_option
def predict(reference: str, file: Path, assignments: tuple[str, ...]) -> None:
    """Print a run's predictions for the rows of FILE, as CSV. - is standard input.

    --set says how FILE is written, where that is in doubt, as in data.dates=day-first.
    """
    from mlplab.data.tables.matching import read_new_rows
    from mlplab.export.model import TrainedModel
    from mlplab.views.predictions import write_predictions

    model = TrainedModel.load(find_run(reference))
    preprocessing = model.preprocessing
    given = change(Settings(), parse_assignments(assignments), "--set").data
    path = Path("/dev/stdin") if file == _STANDARD_STREAM else file
    raw, notes = read_new_rows(path, preprocessing, model.settings.data, given)
    for note in notes:
        stderr.print(plain(note, "yellow"), soft_wrap=True)
    write_predictions(model.predict(raw), preprocessing, sys.stdout.buffer)
