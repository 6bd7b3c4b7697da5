"""Pictures of a run's network: what can be asked for, what comes back, and how.

A reader leaves a request in the run's folder, and a worker replaces it with a picture. Each gets
one picture, so nothing is computed faster than it is looked at, or after the reader has gone.
Grids are lists of rows, from the top down.
"""

import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from mlplab.errors import InputError
from mlplab.runs.events import Record
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker
from mlplab.settings.schema import DataSettings
from mlplab.storage import private_folder, write_atomically

Grid = list[list[float]]

_LONGEST_WAIT_SECONDS = 300  # enough to read a very large table again


class UnitRange(NamedTuple):
    """Some neighbouring units. Layer 0 is the inputs, and the last is the outputs."""

    layer: int
    first: int
    units: int


class PictureRequest(Record):
    """What a reader wants drawn, and at what size."""

    subject: Literal["fit", "units", "weights", "mistakes", "signals"]
    columns: int  # of the grid, of each tile, or of each histogram
    rows: int = 1
    count: int = 0  # of data points, or of misclassified images
    ranges: tuple[UnitRange, ...] = ()
    best: bool = False  # for a run that has ended: its best weights, rather than its last
    sketch: DataSettings | None = None  # with no run: a generated set, to show before any training


class Span(Record):
    """The name and the limits of one axis."""

    name: str = ""
    low: float
    high: float


class Fit(Record):
    """What the network answers across one or two inputs, in the data's own units.

    With classes, this is the decision boundary; with one input, `up` is a lane for each class.
    For regression it is a surface, or with one input a curve: one row, and `up` is the target.
    """

    kind: Literal["fit"] = "fit"
    shape: Literal["boundary", "surface", "curve"]
    across: Span
    up: Span
    target: Span  # its range is for regression
    classes: list[str]
    values: Grid  # the prediction, or the probability of the likeliest class, mid-cell
    predicted: list[list[int]]  # the likeliest class; empty for regression
    train: list[tuple[float, float, float]]  # across, up, and the class number or the target
    validation: list[tuple[float, float, float]]


class Tile(Record):
    """One small image: a unit's output, a unit's weights, or a misclassified example."""

    values: Grid  # from -1 to 1
    outgoing: list[float] = []  # noqa: RUF012 (pydantic copies it); over the layer's largest
    actual: int = 0  # for a mistake, as are the next two
    predicted: int = 0
    confidence: float = 0.0


class Tiles(Record):
    """A row of tiles for each requested range of units, or one row of misclassified images."""

    kind: Literal["tiles"] = "tiles"
    rows: list[list[Tile]]


class Histogram(Record):
    """The fraction of the values in each of some equal bins, from `low` to `high`."""

    low: float
    high: float
    fractions: list[float]


class ActivationCurve(Record):
    """An activation and its derivative, across the range of what really reaches it."""

    inputs: Histogram
    values: list[float]  # evenly spaced from the histogram's low end to its high end
    slopes: list[float]
    mean_slope: float


class LayerSignals(Record):
    """One layer's histograms of weights and outputs, and its activation function."""

    weights: Histogram
    outputs: Histogram
    activation: ActivationCurve | None  # the output layer has none


class Signals(Record):
    """The signals of the requested layers."""

    kind: Literal["signals"] = "signals"
    layers: list[LayerSignals]  # for the request's ranges


class Blank(Record):
    """The answer when nothing can be drawn, with the reason for the user."""

    kind: Literal["blank"] = "blank"
    reason: str


Content = Fit | Tiles | Signals | Blank


class Picture(Record):
    """The answer to a request."""

    epoch: float  # how far the weights had been trained
    content: Annotated[Content, Field(discriminator="kind")]


class PendingPicture:
    """A request that has been sent. Unless the run is training, it needs a `worker` to draw it."""

    def __init__(
        self, folder: RunFolder | None, request: PictureRequest, worker: Worker | None = None
    ) -> None:
        self.worker = worker
        directory = requests_folder(folder) if folder else private_folder("sketches")
        directory.mkdir(exist_ok=True)
        self._file = directory / f"{secrets.token_hex(4)}.request"
        write_atomically(self._file, request.model_dump_json().encode())
        if worker:
            worker.submit("draw_picture", request=str(self._file))

    def collect(self) -> Picture | None:
        """Return the picture, a blank one if none can come, or None while it may yet."""
        lost = self.worker and not self.worker.alive
        if self._file.exists() and not lost:
            return None
        try:
            picture = Picture.model_validate_json(_answer_file(self._file).read_bytes())
        except FileNotFoundError:
            if lost:
                reason = "The worker ended before it had drawn this."
            elif self._file.parent.exists():
                reason = "The picture could not be stored. Is the disk of mlplab's home full?"
            else:
                reason = "The run is gone."
            picture = Picture(epoch=0, content=Blank(reason=reason))
        self.cancel()
        return picture

    def cancel(self) -> None:
        """Withdraw the request, and discard any answer."""
        self._file.unlink(missing_ok=True)
        _answer_file(self._file).unlink(missing_ok=True)


def requests_folder(folder: RunFolder) -> Path:
    """Return the folder for a run's picture requests and their answers."""
    return folder.path / ".pictures"


def respond(request_file: Path, picture: Picture) -> None:
    """Answer a request. Its file goes last, which tells the reader that no more is coming."""
    answer_file = _answer_file(request_file)
    with suppress(OSError):  # the disk is full, or the run is gone
        write_atomically(answer_file, picture.model_dump_json().encode())
    with suppress(OSError):
        try:
            request_file.unlink()
        except FileNotFoundError:  # withdrawn meanwhile
            answer_file.unlink()


def fit_of(run: Run, worker: Worker, size: int = 200, points: int = 600) -> Fit | None:
    """The boundary, surface or curve of an ended run's best weights, on a grid `size` wide.

    None unless the data has one or two inputs, both numbers. It waits for the worker, and raises
    InputError if the picture cannot be had, or OSError if the home cannot be written.
    """
    if not (run.started and run.started.data.axes):
        return None
    request = PictureRequest(subject="fit", columns=size, rows=size, count=points, best=True)
    pending = PendingPicture(run.folder, request, worker)
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while not (picture := pending.collect()):
        if time.monotonic() > deadline:
            pending.cancel()
            raise InputError(f"The worker had not drawn it after {_LONGEST_WAIT_SECONDS} seconds.")
        time.sleep(0.02)
    if isinstance(picture.content, Blank):
        raise InputError(picture.content.reason)
    assert isinstance(picture.content, Fit)
    return picture.content


def _answer_file(request_file: Path) -> Path:
    return request_file.with_suffix(".json")
