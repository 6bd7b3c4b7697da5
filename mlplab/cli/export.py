"""`predict`, `evaluate`, `importance` and `export`: using a trained model."""

import sys
from pathlib import Path

import click

from mlplab import api
from mlplab.cli.options import STANDARD_STREAM, json_option, run_argument, set_option
from mlplab.cli.output import print_evaluation, print_importance, stderr
from mlplab.cli.streams import write_bytes
from mlplab.export.formats import FORMATS
from mlplab.runs.lookup import find_run
from mlplab.runs.run import Run
from mlplab.settings.edit import parse_assignments
from mlplab.views.text import plain


@click.command()
@run_argument
@click.argument("file", type=click.Path(path_type=Path))
@set_option
def predict(reference: str, file: Path, assignments: tuple[str, ...]) -> None:
    """Print a run's predictions for the rows of FILE, as CSV. - is standard input.

    --set says how FILE is written, where that is in doubt, as in data.dates=day-first.
    """
    from mlplab.views.predictions import write_predictions  # Arrow is slow to load

    predictions = api.predict(find_run(reference), _input(file), parse_assignments(assignments))
    _print_notes(predictions.notes)
    write_predictions(predictions, sys.stdout.buffer)


@click.command()
@run_argument
@click.argument("file", type=click.Path(path_type=Path))
@set_option
@json_option
def evaluate(reference: str, file: Path, assignments: tuple[str, ...], as_json: bool) -> None:
    """Score a run's model on FILE, which has the target column too.

    FILE and --set are as for predict.
    """
    run = Run(find_run(reference))
    evaluation = api.evaluate(run, _input(file), parse_assignments(assignments))
    _print_notes(evaluation.notes)
    print_evaluation(run, evaluation, as_json)


@click.command()
@run_argument
@json_option
def importance(reference: str, as_json: bool) -> None:
    """Show which columns matter: the fall in the score when each is shuffled."""
    run = Run(find_run(reference))
    print_importance(run, api.importance(run), as_json)


@click.command()
@run_argument
@click.option("--format", type=click.Choice(FORMATS, case_sensitive=False), required=True)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    required=True,
    help="The file to write, or - for standard output; for tensorboard, a folder.",
)
@click.option("--force", is_flag=True, help="Replace a file that is already there.")
def export(reference: str, format: str, output: Path, force: bool) -> None:
    """Write a run as a PyTorch script, as weights, or as metrics."""
    run = Run(find_run(reference))
    if output == STANDARD_STREAM:
        write_bytes(api.export_bytes(run, format))
        return
    paths, notes = api.export(run, format, output, force)
    _print_notes(notes)
    for path in paths:
        stderr.print(plain(f"Wrote {path}"), soft_wrap=True)


def _input(file: Path) -> Path:
    return Path("/dev/stdin") if file == STANDARD_STREAM else file


def _print_notes(notes: list[str]) -> None:
    for note in notes:
        stderr.print(plain(note, "yellow"), soft_wrap=True)
