"""`predict`, `evaluate`, `importance` and `export`: using a trained model.

What each needs is loaded only once it is called, since NumPy and Arrow are slow to load.
"""

import sys
from pathlib import Path

import click

from mlplab.cli.consoles import stderr
from mlplab.cli.options import STANDARD_STREAM, force_option, json_option, run_argument, set_option
from mlplab.cli.streams import require_open, write_bytes
from mlplab.export.formats import FORMATS, export_bytes, write_export
from mlplab.runs.lookup import find_run
from mlplab.runs.run import Run
from mlplab.settings.edit import parse_assignments
from mlplab.views.text import plain


@click.command()
@run_argument
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--keep",
    multiple=True,
    metavar="COLUMN",
    help="Copy a column of FILE, such as an id, to the output. May be repeated.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default=STANDARD_STREAM,
    help="The file to write, in place of standard output.",
)
@force_option
@set_option
def predict(
    reference: str,
    file: Path,
    keep: tuple[str, ...],
    output: Path,
    force: bool,
    assignments: tuple[str, ...],
) -> None:
    """Print a run's predictions for the rows of FILE, as CSV. - is standard input.

    --set says how FILE is written, where that is in doubt, as in data.dates=day-first.
    """
    from mlplab.export.predictions import predict_file
    from mlplab.views.predictions import save_predictions, write_predictions

    if output == STANDARD_STREAM:
        require_open("stdout")
    table = _input(file)
    predictions = predict_file(find_run(reference), table, parse_assignments(assignments), keep)
    _print_notes(predictions.notes)
    if output == STANDARD_STREAM:
        write_predictions(predictions, sys.stdout.buffer)
    else:
        save_predictions(predictions, table, output, force)
        stderr.print(plain(f"Wrote {output}"), soft_wrap=True)


@click.command()
@run_argument
@click.argument("file", type=click.Path(path_type=Path))
@set_option
@json_option
def evaluate(reference: str, file: Path, assignments: tuple[str, ...], as_json: bool) -> None:
    """Score a run's model on FILE, which has the target column too.

    FILE and --set are as for predict.
    """
    from mlplab.cli.output import print_evaluation
    from mlplab.export.evaluation import evaluate_file

    run = Run(find_run(reference))
    evaluation = evaluate_file(run, _input(file), parse_assignments(assignments))
    _print_notes(evaluation.notes)
    print_evaluation(run, evaluation, as_json)


@click.command()
@run_argument
@json_option
def importance(reference: str, as_json: bool) -> None:
    """Show which columns matter.

    A column's importance is the fall in the score when it is shuffled.
    """
    from mlplab.cli.output import print_importance
    from mlplab.export.importance import permutation_importance

    run = Run(find_run(reference))
    print_importance(run, permutation_importance(run), as_json)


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
@force_option
def export(reference: str, format: str, output: Path, force: bool) -> None:
    """Write a run as a PyTorch script, weights, curves or a preset."""
    run = Run(find_run(reference))
    if output == STANDARD_STREAM:
        write_bytes(export_bytes(run, format))
        return
    paths, notes = write_export(run, format, output, force)
    _print_notes(notes)
    for path in paths:
        stderr.print(plain(f"Wrote {path}"), soft_wrap=True)


def _input(file: Path) -> Path:
    return Path("/dev/stdin") if file == STANDARD_STREAM else file


def _print_notes(notes: list[str]) -> None:
    for note in notes:
        stderr.print(plain(note, "yellow"), soft_wrap=True)
