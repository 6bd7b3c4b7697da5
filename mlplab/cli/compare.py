"""`compare` and `report`. What they need is loaded only once one is called."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlplab.cli.options import STANDARD_STREAM, json_option, runs_argument
from mlplab.cli.streams import write_bytes

if TYPE_CHECKING:
    from mlplab.runs.run import Run


@click.command()
@runs_argument
@json_option
def compare(references: tuple[str, ...], as_json: bool) -> None:
    """Overlay up to eight runs, with the settings that differ."""
    from mlplab.cli.output import print_comparison

    print_comparison(_find(references), as_json)


@click.command()
@runs_argument
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    required=True,
    help="The page to write, or - for standard output.",
)
@click.option("--force", is_flag=True, help="Replace the file even if it is not a report.")
def report(references: tuple[str, ...], output: Path, force: bool) -> None:
    """Write up to eight runs as one self-contained HTML page."""
    from mlplab.report.writing import make_report, write_report
    from mlplab.views.text import printable

    runs = _find(references)
    if output == STANDARD_STREAM:
        content, remarks = make_report(runs)
        write_bytes(content)
    else:
        remarks = [*write_report(runs, output, force), f"Wrote {output}"]
    for remark in remarks:
        click.echo(printable(remark), err=True)


def _find(references: tuple[str, ...]) -> list[Run]:
    from mlplab.runs.lookup import find_run
    from mlplab.runs.run import Run
    from mlplab.views.comparison import check_count

    folders = dict.fromkeys(map(find_run, references))  # one that is named twice is shown once
    check_count(len(folders))
    return [Run(folder) for folder in folders]
