"""Granting wishes for pictures: between the steps of a run, or from the files of an ended one."""

import time
import traceback
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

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
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.settings.schema import ModelSettings, Settings
from mlplab.training.checkpoints import read_checkpoint
from mlplab.training.member import Member
from mlplab.training.stack import Stack

SnapshotSource = Callable[
    [PictureRequest], tuple[NetworkSnapshot, float]
]  # a studio with weights loaded, and their epoch

_SUBJECTS: dict[str, Callable[[NetworkSnapshot, PictureRequest], Content]] = {
    "fit": draw_fit,
    "units": draw_units,
    "weights": draw_weights,
    "mistakes": draw_mistakes,
    "signals": draw_signals,
}
_SKETCH_ROWS = 30_000
_LOOK_SECONDS = 0.04  # between looks in a folder
_DRAWING_SHARE = 0.04  # of the time, at most


class PictureServer:
    """Draws the members of a stack while it trains. With no wishes, it only looks for some."""

    def __init__(self, members: Sequence[Member], stack: Stack, dataset: Dataset) -> None:
        self.stack, self.dataset = stack, dataset
        self._members = members
        self._folders = [requests_folder(one.folder) for one in members if stack.group.rank == 0]
        self._studio: NetworkSnapshot | None = None
        self._next_look = 0.0

    def attend(self, epoch: float, paused: bool) -> None:
        began = time.perf_counter()
        if began < self._next_look and not paused:
            return
        for member, folder in enumerate(self._folders):
            # A member that has ended is drawn from its files: in the stack, its weights move on.
            wanted = self._members[member].training and folder.exists()
            for wish_file in folder.glob("*.wish") if wanted else ():
                _answer(wish_file, partial(self._pose, member, epoch))
        rest = (time.perf_counter() - began) / _DRAWING_SHARE
        self._next_look = began + max(rest, _LOOK_SECONDS * len(self._folders))

    def _pose(
        self, member: int, epoch: float, wish: PictureRequest
    ) -> tuple[NetworkSnapshot, float]:
        self._studio = self._studio or NetworkSnapshot(self.stack.members[0], self.dataset)
        weights = {name: view[member] for name, view in self.stack.weights.items()}
        self._studio.network.load(0, weights)
        return self._studio, epoch


def draw_picture(wish: str) -> None:
    """The worker's job, for a run that has ended or one that is yet to be made."""
    with torch.inference_mode(), np.errstate(all="ignore"):
        _answer(Path(wish), partial(_saved_pose, RunFolder(Path(wish).parents[1])))


def _answer(wish_file: Path, pose: SnapshotSource) -> None:
    """Whatever goes wrong with a picture, the run and the worker go on."""
    try:
        wish = PictureRequest.model_validate_json(wish_file.read_bytes())
    except (OSError, ValueError):  # withdrawn
        return
    epoch = 0.0
    try:
        studio, epoch = pose(wish)
        content = _SUBJECTS[wish.subject](studio, wish)
    except NotFinite:
        content = Blank(reason="Nothing to draw: the network's numbers are NaN or infinite.")
    except InputError as error:
        content = Blank(reason=str(error))
    except Exception as error:
        traceback.print_exception(error)
        content = Blank(reason=f"Cannot draw this: {type(error).__name__}: {error}")
    respond(wish_file, Picture(epoch=epoch, content=content))


def _saved_pose(folder: RunFolder, wish: PictureRequest) -> tuple[NetworkSnapshot, float]:
    if wish.sketch:
        samples = min(wish.sketch.samples, _SKETCH_ROWS)
        data = wish.sketch.model_copy(update={"samples": samples})
        return NetworkSnapshot(
            Settings(model=ModelSettings(hidden=())), load_dataset(data)
        ), 0  # all zeros: it has no opinion
    run = Run(folder)
    if not (run.started and run.best and folder.weights_file.exists()):
        raise InputError("Nothing to draw: this run ended before it had weights to keep.")
    studio = _studio_for(run.settings, run.started.data_checksum)
    last = None if wish.best else read_checkpoint(folder)
    if last and last.epoch >= run.best.epoch:
        studio.network.load(0, last.current)
        return studio, last.epoch
    try:
        studio.network.load(0, safetensors.torch.load_file(folder.weights_file))
    except safetensors.SafetensorError:
        raise InputError(f"Run {run.id} is damaged: cannot read its weights.") from None
    return studio, run.best.epoch


@lru_cache(maxsize=1)  # a reader goes from view to view of one run
def _studio_for(settings: Settings, checksum: int) -> NetworkSnapshot:
    dataset = load_dataset(settings.data)
    if dataset.checksum != checksum:
        raise InputError(f"Nothing to draw: {settings.data.source} has changed since this run.")
    return NetworkSnapshot(settings, dataset)
