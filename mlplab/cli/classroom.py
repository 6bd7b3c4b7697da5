"""`hand-in` and `collect`. What they need is loaded only once one is called."""

from pathlib import Path

import click

from mlplab.cli.exit_codes import FAILED
from mlplab.cli.options import STANDARD_STREAM, force_option, json_option
from mlplab.cli.streams import write_bytes
from mlplab.errors import InputError


@click.command("hand-in")
@click.argument("reference", metavar="[RUN]", default="last")
@click.option("--author", help="Your name. By default $MLPLAB_AUTHOR, or your login name.")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="By default AUTHOR-LESSON.json."
)
@force_option
def hand_in(reference: str, author: str | None, output: Path | None, force: bool) -> None:
    """Pack a run and its lesson's goals in one file for a teacher."""
    from mlplab.lessons.hand_in import hand_in
    from mlplab.runs.lookup import find_run
    from mlplab.runs.run import Run
    from mlplab.views.lessons import handed_in

    if output == STANDARD_STREAM:
        raise InputError("hand-in writes a file, so -o needs a path.")
    click.echo(handed_in(*hand_in(Run(find_run(reference)), author, output, force)), err=True)


@click.command()
@click.argument(
    "paths",
    metavar="FILE_OR_FOLDER...",
    nargs=-1,
    required=True,
    type=click.Path(path_type=Path, readable=False),  # one that is not must not stop the rest
)
@click.option(
    "--lessons",
    type=click.Path(path_type=Path),
    help="Your own lesson, or folder of lessons, to check the goals against.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="The CSV file to write, or - for standard output.",
)
@force_option
@json_option
def collect(
    paths: tuple[Path, ...], lessons: Path | None, output: Path | None, force: bool, as_json: bool
) -> None:
    """Check handed-in files, and list them in a table or as CSV."""
    from mlplab.cli.output import print_json, print_table
    from mlplab.lessons.collect import collect, save_table
    from mlplab.views import class_results
    from mlplab.views.text import one_line

    if as_json and output == STANDARD_STREAM:
        raise InputError("--json and -o - would both write to standard output. Give one.")
    results = collect(paths, lessons)
    if output == STANDARD_STREAM:
        write_bytes(class_results.results_csv(results))
    elif as_json:
        print_json([class_results.result_record(result) for result in results])
    elif rows := class_results.result_rows(results):
        print_table(class_results.COLUMNS, rows)
    refused = [result for result in results if result.error]
    for result in refused:
        click.echo(class_results.refusal(result), err=True)
    if output and output != STANDARD_STREAM:
        save_table(class_results.results_csv(results), results, output, force)
        click.echo(one_line(f"Wrote {output}"), err=True)
    if refused:
        raise SystemExit(FAILED)
