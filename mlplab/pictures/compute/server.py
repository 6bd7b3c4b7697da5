"""Answering picture requests: between the steps of a run, or from the files of an ended one."""

import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from mlplab.data.dataset import Dataset, load_dataset
from mlplab.errors import InputError
from mlplab.pictures.compute.fit import draw_fit
from mlplab.pictures.compute.signals import draw_signals
from mlplab.pictures.compute.snapshot import NetworkSnapshot, NotFinite
from mlplab.pictures.compute.tiles import draw_mistakes, draw_units, draw_weights
from mlplab.pictures.protocol import (
    Blank,
    Content,
    Picture,
    PictureRequest,
    requests_folder,
    respond,
)
from mlplab.runs.checkpoints import read_checkpoint
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.settings.schema import ModelSettings, Settings

# Returns a snapshot with the weights to draw, and the epoch that they are from.
SnapshotSource = Callable[[PictureRequest], tuple[NetworkSnapshot, float]]

_SUBJECTS: dict[str, Callable[[NetworkSnapshot, PictureRequest], Content]] = {
    "fit": draw_fit,
    "units": draw_units,
    "weights": draw_weights,
    "mistakes": draw_mistakes,
    "signals": draw_signals,
}
_SKETCH_ROWS = 30_000
_POLL_SECONDS = 0.04  # for each folder
_DRAWING_FRACTION = 0.04  # of the time, at most


class PictureServer:
    """Answers the picture requests in the folders of runs, between their training steps.

    The runs share the shape in `settings`. `weights_of(index)` gives the present weights of the run
    in `folders[index]`, or None if that run has ended and so is drawn from its files.
    """

    def __init__(
        self,
        folders: Sequence[RunFolder],
        settings: Settings,
        dataset: Dataset,
        weights_of: Callable[[int], Mapping[str, Tensor] | None],
    ) -> None:
        self._folders = [requests_folder(folder) for folder in folders]
        self._settings, self._dataset, self._weights_of = settings, dataset, weights_of
        self._snapshot: NetworkSnapshot | None = None
        self._next_poll = 0.0

    def serve(self, epoch: float, paused: bool) -> None:
        """Answer the waiting requests, unless it is too soon after the last time."""
        began = time.perf_counter()
        if began < self._next_poll and not paused:
            return
        for index, folder in enumerate(self._folders):
            for request_file in folder.glob("*.request") if folder.exists() else ():
                if weights := self._weights_of(index):
                    _answer(request_file, partial(self._live_snapshot, weights, epoch))
        rest = (time.perf_counter() - began) / _DRAWING_FRACTION
        self._next_poll = began + max(rest, _POLL_SECONDS * len(self._folders))

    def _live_snapshot(
        self, weights: Mapping[str, Tensor], epoch: float, request: PictureRequest
    ) -> tuple[NetworkSnapshot, float]:
        self._snapshot = self._snapshot or NetworkSnapshot(self._settings, self._dataset)
        self._snapshot.load(weights)
        return self._snapshot, epoch


def draw_picture(request: str) -> None:
    """Answer the request in this file, for an ended run or for data alone. A worker job."""
    with torch.inference_mode(), np.errstate(all="ignore"):
        _answer(Path(request), partial(_saved_snapshot, RunFolder(Path(request).parents[1])))


def _answer(request_file: Path, source: SnapshotSource) -> None:
    """Draw and store one picture. An error becomes a blank one, so that training goes on."""
    try:
        request = PictureRequest.model_validate_json(request_file.read_bytes())
    except (OSError, ValueError):  # withdrawn
        return
    epoch = 0.0
    try:
        snapshot, epoch = source(request)
        content = _SUBJECTS[request.subject](snapshot, request)
    except NotFinite:
        content = Blank(reason="Nothing to draw: the network's numbers are NaN or infinite.")
    except InputError as error:
        content = Blank(reason=str(error))
    except Exception as error:
        traceback.print_exception(error)
        content = Blank(reason=f"Cannot draw this: {type(error).__name__}: {error}")
    respond(request_file, Picture(epoch=epoch, content=content))


def _saved_snapshot(folder: RunFolder, request: PictureRequest) -> tuple[NetworkSnapshot, float]:
    """Load an ended run's last or best weights, and return them with their epoch."""
    if request.sketch:
        samples = min(request.sketch.samples, _SKETCH_ROWS)
        data = request.sketch.model_copy(update={"samples": samples})
        untrained = NetworkSnapshot(Settings(model=ModelSettings(hidden=())), load_dataset(data))
        return untrained, 0  # its weights are all zero, so it favours no class
    run = Run(folder)
    if not (run.started and run.best and folder.weights_file.exists()):
        raise InputError("Nothing to draw: this run ended before it had weights to keep.")
    snapshot = _snapshot_for(run.settings, run.started.data_checksum)
    last = None if request.best else read_checkpoint(folder)
    if last and last.epoch >= run.best.epoch:
        snapshot.load(last.current)
        return snapshot, last.epoch
    try:
        snapshot.load(safetensors.torch.load_file(folder.weights_file))
    except safetensors.SafetensorError:
        raise InputError(f"Run {run.id} is damaged: cannot read its weights.") from None
    return snapshot, run.best.epoch


@lru_cache(maxsize=1)  # a reader goes from view to view of one run
def _snapshot_for(settings: Settings, checksum: int) -> NetworkSnapshot:
    dataset = load_dataset(settings.data)
    if dataset.checksum != checksum:
        raise InputError(f"Nothing to draw: {settings.data.source} has changed since this run.")
    return NetworkSnapshot(settings, dataset)
