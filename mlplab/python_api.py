"""The public Python API: `mlplab.train` and `mlplab.load`. docs/python.md describes it.

Like the commands and the playground, it holds no rules of its own. Training runs in a worker
process, so the caller's process never loads torch.
"""

import os
import re
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.console import Console

from mlplab import api
from mlplab.data.tables.frames import parquet_bytes
from mlplab.diagnosis.findings import Finding
from mlplab.diagnosis.tested import current_findings
from mlplab.errors import InputError, TrainingError
from mlplab.export.evaluation import evaluate_file
from mlplab.export.importance import permutation_importance
from mlplab.export.predictions import predict_file
from mlplab.runs.frames import discard_unused_frame, store_frame
from mlplab.runs.lookup import find_run
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker
from mlplab.views.findings import findings_text
from mlplab.views.progress import progress_words
from mlplab.views.record import evaluation_record, metrics_record, run_record
from mlplab.views.summary import heading, outcome

TableOrPath = pd.DataFrame | str | os.PathLike[str]

_POLL_SECONDS = 0.05


class TrainedRun:
    """A stored run, as it stood when `train` or `load` returned it."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.id, self.name, self.status, self.metric = run.id, run.name, run.status, run.metric

    @property
    def findings(self) -> list[Finding]:
        """What the diagnosis found, root cause first."""
        return current_findings(self._run)

    @property
    def epochs(self) -> pd.DataFrame:
        """A row for each epoch, with the columns of `epochs` in the JSON."""
        return pd.DataFrame(self.to_dict()["epochs"])

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting under its dotted key, as `train` takes them."""
        return self._run.settings.flat()

    @property
    def val_score(self) -> float | None:
        """The accuracy or R² of the kept weights on the validation set."""
        return self._run.best.val_score if self._run.best else None

    @property
    def metrics(self) -> dict[str, Any] | None:
        """`metrics` of the JSON, measured on the validation set. None if the run recorded none."""
        return metrics_record(self._run.metrics)

    def to_dict(self) -> dict[str, Any]:
        """Return all that `mlplab show --json` prints."""
        return run_record(self._run)

    def predict(
        self, table: TableOrPath, settings: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """Return the columns of `mlplab predict`, with a row for each row of the table.

        A DataFrame's index is kept. `settings` say how a file is written, where that is in doubt.
        Filled gaps and unseen categories are reported as warnings.
        """
        with _as_file(table) as path:
            predicted = predict_file(self._run.folder, path, _plain(settings or {}))
        for note in predicted.notes:
            warnings.warn(note, stacklevel=2)
        index = table.index if isinstance(table, pd.DataFrame) else None
        values = (
            _labels(predicted.classes)[predicted.values] if predicted.classes else predicted.values
        )
        names = [f"probability_{label}" for label in predicted.classes]
        columns = dict(zip(names, predicted.probabilities.T, strict=True))
        return pd.DataFrame({"prediction": values} | columns, index)

    def evaluate(
        self, table: TableOrPath, settings: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """Score the model on a table with the target, and return `mlplab evaluate`'s JSON."""
        with _as_file(table) as path:
            evaluation = evaluate_file(self._run, path, _plain(settings or {}))
        for note in evaluation.notes:
            warnings.warn(note, stacklevel=2)
        return evaluation_record(self._run, evaluation)

    def importance(self) -> pd.DataFrame:
        """Return each column's permutation `importance` and its `std`, indexed by its name."""
        return pd.DataFrame(permutation_importance(self._run).columns).set_index("name")

    def __repr__(self) -> str:
        parts = [heading(self._run), outcome(self._run)]
        if self._run.started:
            parts.append(findings_text(self.findings, self._run))
        return "\n".join(part.plain for part in parts)


def train(
    data: TableOrPath,
    target: str | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    progress: bool | None = None,
) -> TrainedRun:
    """Train on a DataFrame, a table's path or a preset, and return the run once it has ended.

    `settings` are changes by dotted key. Progress shows in a terminal or a notebook, unless
    `progress` says otherwise. An interrupt stops the run, which keeps its best weights.

    Raises `InputError` for bad data or settings, and `TrainingError` if the run fails. A run that
    diverges is returned, since its findings say why.
    """
    is_frame = isinstance(data, pd.DataFrame)
    source = store_frame(parquet_bytes(data)) if isinstance(data, pd.DataFrame) else data
    run = None
    try:
        with Worker() as worker:  # first, so that torch loads while the table is measured
            preset = api.choose_preset(os.fspath(source), _plain(settings or {}), target)
            name = name or ("DataFrame" if is_frame else preset.name)
            run = api.start_run(preset.settings, name, worker)
        _follow(run, _has_audience() if progress is None else progress)
        api.raise_if_refused(run)
    except KeyboardInterrupt:
        if run:
            api.stop(run)
        raise
    except InputError:
        if is_frame:
            discard_unused_frame(Path(source))
        raise
    if run.ended and run.status in ("failed", "interrupted"):
        raise TrainingError(f"Run {run.id} is {run.status}. {run.ended.message}")
    return TrainedRun(run)


def load(run: str = "last") -> TrainedRun:
    """Return a stored run, by its id, the start of its id, its label's name, or `last`."""
    return TrainedRun(Run(find_run(run)))


@contextmanager
def _as_file(table: TableOrPath) -> Iterator[Path]:
    if not isinstance(table, pd.DataFrame):
        yield Path(table).expanduser()
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "DataFrame.parquet")
        path.write_bytes(parquet_bytes(table))
        yield path


def _follow(run: Run, shown: bool) -> None:
    width = 0
    try:
        while not run.ended:
            time.sleep(_POLL_SECONDS)
            run.refresh()
            if shown:  # a carriage return redraws the line in terminals and notebooks alike
                words = progress_words(run)
                print(f"\r{words:{width}}", end="", file=sys.stderr, flush=True)
                width = len(words)
    finally:
        if shown:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)


def _has_audience() -> bool:
    console = Console(stderr=True)
    return console.is_terminal or console.is_jupyter


def _plain(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With NumPy's numbers and arrays as Python's, and paths as text, as in a preset."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    return {key: plain(value) for key, value in settings.items()}


def _labels(classes: list[str]) -> "np.ndarray[Any, Any]":
    """Labels are stored as text. Whole numbers and booleans return as such, as from a CSV file."""
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in classes):
        return np.array(classes).astype(np.int64)
    if {label.lower() for label in classes} == {"true", "false"}:
        return np.array([label.lower() == "true" for label in classes])
    return np.array(classes, object)
