"""Making a report, with its pictures, and writing it to a file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mlplab.errors import InputError
from mlplab.export.destinations import check_destination, write_outputs
from mlplab.export.model import TrainedModel, original_dataset
from mlplab.pictures.fit import compute_fit, sample_of
from mlplab.pictures.protocol import Fit, PictureRequest
from mlplab.report.page import page
from mlplab.runs.run import Run

# How page.html.jinja begins.
_SIGNATURE = b'<!doctype html>\n<html lang="en" data-generator="mlplab report">'
_FIT = PictureRequest(subject="fit", columns=200, rows=200, count=600)


def write_report(runs: Sequence[Run], path: Path, force: bool = False) -> list[str]:
    """Write the page, and return a remark on each picture that had to be left out."""
    check_destination(path)  # before the wait for the pictures
    content, remarks = make_report(runs)
    write_outputs({path: content}, force, _SIGNATURE)
    return remarks


def make_report(runs: Sequence[Run]) -> tuple[bytes, list[str]]:
    """Return the page in UTF-8, and a remark on each picture that had to be left out."""
    fits = {
        run.id: _fit_or_reason(run)
        for run in runs
        if run.ended and run.best and run.started and run.started.data.axes
    }
    remarks = [
        f"Run {id} has no picture: {why}" for id, why in fits.items() if isinstance(why, str)
    ]
    return page(runs, fits).encode(), remarks


def _fit_or_reason(run: Run) -> Fit | str:
    """The boundary, surface or curve of a run's kept weights, or why it cannot be drawn."""
    try:
        model, dataset = TrainedModel.load(run.folder), original_dataset(run, "draw")
    except InputError as error:
        return str(error)
    with np.errstate(all="ignore"):
        fit = compute_fit(sample_of(dataset), model.predict, _FIT)
    return fit if np.isfinite(fit.values).all() else "The network's numbers are NaN or infinite."
