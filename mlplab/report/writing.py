"""Writing a report to a file, without losing one that is there."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from mlplab.errors import InputError
from mlplab.home import write_atomically
from mlplab.runs.pictures import Fit, fit_of
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker

# How page.html.jinja begins.
_SIGNATURE = b'<!doctype html>\n<html lang="en" data-generator="mlplab report">'


def write_report(runs: Sequence[Run], path: Path, force: bool = False) -> list[str]:
    """Returns a remark on each picture that had to be left out."""
    _check_destination(path, force)
    drawable = [
        run for run in runs if run.ended and run.best and run.started and run.started.data.axes
    ]
    fits: dict[str, Fit | str | None] = {}
    with Worker() if drawable else nullcontext() as worker:
        from mlplab.report.page import page  # matplotlib loads while the worker loads torch

        for run in drawable:
            assert worker
            try:
                fits[run.id] = fit_of(run, worker)
            except InputError as error:
                fits[run.id] = str(error)
    write_atomically(path.resolve(), page(runs, fits).encode())
    return [f"Run {id} has no picture: {fit}" for id, fit in fits.items() if isinstance(fit, str)]


def _check_destination(path: Path, force: bool) -> None:
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}.")
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give the page a name, as in report.html.")
    with path.open("rb") as file:
        start = file.read(len(_SIGNATURE))
    if start and start != _SIGNATURE and not force:
        raise InputError(
            f"{path} exists, and is not a report. Choose another name, or use"
            " `mlplab report --force`."
        )
