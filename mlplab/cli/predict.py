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
    from mlplab.data.tables.files import read_table
    from mlplab.data.tables.matching import raw_rows
    from mlplab.export.model import TrainedModel
    from mlplab.views.predictions import write_predictions

    model = TrainedModel.load(find_run(reference))
    preprocessing = model.preprocessing
    data = change(Settings(), parse_assignments(assignments), "--set").data
    names = [column.name for column in preprocessing.columns]
    table = read_table(
        Path("/dev/stdin") if file == _STANDARD_STREAM else file,
        data,
        names,
        preprocessing.encoding,
    )
    raw = raw_rows(table, preprocessing.columns, data)
    for note in table.notes:
        stderr.print(plain(note, "yellow"), soft_wrap=True)
    write_predictions(model.predict(raw), preprocessing, sys.stdout.buffer)
