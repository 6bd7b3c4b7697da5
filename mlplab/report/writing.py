"""Making a report, with its pictures, and writing it to a file."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from mlplab.errors import InputError
from mlplab.export.destinations import check_destination, write_outputs
from mlplab.formatting import describe_os_error
from mlplab.pictures.protocol import Fit, fit_of
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker

# How page.html.jinja begins.
_SIGNATURE = b'<!doctype html>\n<html lang="en" data-generator="mlplab report">'


def write_report(runs: Sequence[Run], path: Path, force: bool = False) -> list[str]:
    """Write the page, and return a remark on each picture that had to be left out."""
    check_destination(path)  # before the wait for the pictures
    content, remarks = make_report(runs)
    write_outputs({path: content}, force, _SIGNATURE)
    return remarks


def make_report(runs: Sequence[Run]) -> tuple[bytes, list[str]]:
    """Return the page in UTF-8, and a remark on each picture that had to be left out."""
    drawable = [
        run for run in runs if run.ended and run.best and run.started and run.started.data.axes
    ]
    fits: dict[str, Fit | str | None] = {}
    with ExitStack() as stack:
        try:
            worker = stack.enter_context(Worker()) if drawable else None
        except OSError as error:  # a worker needs a log file in the home
            worker, fits = None, {run.id: describe_os_error(error) for run in drawable}
        from mlplab.report.page import page  # matplotlib loads while the worker loads torch

        if worker:
            fits = {run.id: _fit_or_reason(run, worker) for run in drawable}
    remarks = [
        f"Run {id} has no picture: {why}" for id, why in fits.items() if isinstance(why, str)
    ]
    return page(runs, fits).encode(), remarks


def _fit_or_reason(run: Run, worker: Worker) -> Fit | str | None:
    try:
        return fit_of(run, worker)
    except InputError as error:
        return str(error)
    except OSError as error:
        return describe_os_error(error)
