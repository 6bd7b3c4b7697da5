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
from mlplab.data.images import local_copy
from mlplab.errors import InputError
from mlplab.pictures.compute.backprop import draw_trace
from mlplab.pictures.compute.fit import draw_fit
from mlplab.pictures.compute.network import draw_network
from mlplab.pictures.compute.snapshot import NetworkSnapshot, NotFinite
from mlplab.pictures.compute.tiles import draw_mistakes, draw_samples, draw_weights
from mlplab.pictures.fit import sample_of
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
from mlplab.settings.schema import IMAGE_SOURCES, DataSettings, Settings

# Returns a snapshot with the weights to draw.
SnapshotSource = Callable[[PictureRequest], NetworkSnapshot]

_SUBJECTS: dict[str, Callable[[NetworkSnapshot, PictureRequest], Content]] = {
    "fit": draw_fit,
    "network": draw_network,
    "backprop": draw_trace,
    "weights": draw_weights,
    "mistakes": draw_mistakes,
    "samples": draw_samples,
}
# A sketch is drawn at every edit of the form, by the worker that is about to train it.
_SKETCH_PARAMETERS = 3_000_000
_SKETCH_ROWS = 30_000
_POLL_SECONDS = 0.04  # for each folder
_DRAWING_FRACTION = 0.04  # of the time, at most


class PictureServer:
    """Answers the picture requests in the folders of runs, between their training steps.

    The runs share the shape in `settings`. `weights_of(index)` gives the present state of the run
    in `folders[index]`, as a checkpoint holds it, or None if that run has ended and so is drawn
    from its files.
    """

    def __init__(
        self,
        folders: Sequence[RunFolder],
        settings: Settings,
        dataset: Dataset,
        weights_of: Callable[[int], Mapping[str, Tensor] | None],
    ) -> None:
        self._folders = [(folder, requests_folder(folder)) for folder in folders]
        self._settings, self._dataset, self._weights_of = settings, dataset, weights_of
        self._snapshot: NetworkSnapshot | None = None
        self._next_poll = 0.0

    def serve(self, epoch: float, paused: bool) -> None:
        """Answer the waiting requests, unless it is too soon after the last time."""
        began = time.perf_counter()
        if began < self._next_poll and not paused:
            return
        for index, (folder, requests) in enumerate(self._folders):
            for request_file in requests.glob("*.request") if requests.exists() else ():
                if weights := self._weights_of(index):
                    _answer(request_file, partial(self._live_snapshot, weights, folder, epoch))
        rest = (time.perf_counter() - began) / _DRAWING_FRACTION
        self._next_poll = began + max(rest, _POLL_SECONDS * len(self._folders))

    def _live_snapshot(
        self, state: Mapping[str, Tensor], folder: RunFolder, epoch: float, request: PictureRequest
    ) -> NetworkSnapshot:
        self._snapshot = self._snapshot or NetworkSnapshot(self._settings, sample_of(self._dataset))
        self._snapshot.load(state, folder, epoch)
        return self._snapshot


def draw_picture(request: str) -> None:
    """Answer the request in this file, for an ended run or for a sketch. A worker job."""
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
        snapshot = source(request)
        epoch = snapshot.epoch
        content = _SUBJECTS[request.subject](snapshot, request)
    except NotFinite:
        content = Blank(reason="Nothing to draw: the network's numbers are NaN or infinite.")
    except InputError as error:
        content = Blank(reason=str(error))
    except Exception as error:
        traceback.print_exception(error)
        content = Blank(reason=f"Cannot draw this: {type(error).__name__}: {error}")
    respond(request_file, Picture(epoch=epoch, content=content))


def _saved_snapshot(folder: RunFolder, request: PictureRequest) -> NetworkSnapshot:
    """Load an ended run's last weights, or its best if the checkpoint is older or lost."""
    if request.sketch:
        return _sketch(request.sketch)
    run = Run(folder)
    if not (run.started and run.best and folder.weights_file.exists()):
        raise InputError("Nothing to draw: this run ended before it had weights to keep.")
    snapshot = _snapshot_for(run.settings, run.started.data_checksum)
    last = read_checkpoint(folder)
    if last and last.epoch >= run.best.epoch:
        snapshot.load(last.current, folder, last.epoch)
        return snapshot
    try:
        snapshot.load(safetensors.torch.load_file(folder.weights_file), folder, run.best.epoch)
    except safetensors.SafetensorError:
        raise InputError(f"Run {run.id} is damaged: cannot read its weights.") from None
    return snapshot


def _sketch(settings: Settings) -> NetworkSnapshot:
    """Return the network that a run of these settings would start as."""
    data = settings.data
    if data.source in IMAGE_SOURCES and not local_copy(data.source, data.folder):
        raise InputError(f"{data.source} is downloaded when you first train on it.")
    dataset = _sketched_data(data.model_copy(update={"samples": min(data.samples, _SKETCH_ROWS)}))
    shape = dataset.summary.inputs, dataset.summary.outputs
    if sum(settings.model.parameter_counts(*shape)) > _SKETCH_PARAMETERS:
        raise InputError("A network this large has no numbers until it trains.")
    snapshot = NetworkSnapshot(settings, dataset)
    snapshot.initialize()
    return snapshot


@lru_cache(maxsize=1)
def _sketched_data(data: DataSettings) -> Dataset:
    return sample_of(load_dataset(data))


@lru_cache(maxsize=1)  # a reader goes from view to view of one run
def _snapshot_for(settings: Settings, checksum: int) -> NetworkSnapshot:
    dataset = load_dataset(settings.data)
    if dataset.checksum != checksum:
        raise InputError(f"Nothing to draw: {settings.data.source} has changed since this run.")
    return NetworkSnapshot(settings, sample_of(dataset))
