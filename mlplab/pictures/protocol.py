"""Pictures of a run's network: what can be asked for, what comes back, and how.

A reader leaves a request in the run's folder, and a worker replaces it with a picture. Each gets
one picture, so nothing is computed faster than it is looked at, or after the reader has gone.
Grids are lists of rows, from the top down.
"""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from mlplab.runs.events import DataSummary, Record
from mlplab.runs.folder import RunFolder
from mlplab.runs.workers import Worker
from mlplab.settings.schema import Settings
from mlplab.storage import private_folder, write_atomically

Grid = list[list[float]]

MOST_NODES = 16  # in a layer whose units and weights are sent, and drawn, one by one
_MOST_SAMPLED = 128


def sampled_units(width: int) -> list[int]:
    """Return the units that stand for a layer in the diagram: all, or some evenly spaced."""
    count = min(width, _MOST_SAMPLED)
    return [place * width // count for place in range(count)]


class UnitRange(NamedTuple):
    """Some neighbouring units of the first layer."""

    first: int
    units: int


class Part(NamedTuple):
    """A layer, a unit of it, or a weight into that unit. Layer 0 is the inputs."""

    layer: int
    unit: int | None = None
    source: int | None = None  # the unit of the layer before, from which the weight comes


class Example(Record):
    """Which example to take through the network, and how."""

    number: int = 0  # in the worker's sample of its set; it wraps around
    validation: bool = False
    hardest: bool = False  # in place of that number: the one that the network is most wrong about
    training: bool = True  # the mode of dropout and batch norm
    mask: int = 0  # seeds the dropout masks


class PictureRequest(Record):
    """What a reader wants drawn, and at what size."""

    subject: Literal["fit", "network", "backprop", "weights", "mistakes", "samples"]
    columns: int = 0  # of the grid, or of each tile; 0 for no tiles
    rows: int = 1
    count: int = 0  # of data points, or of images
    ranges: tuple[UnitRange, ...] = ()
    part: Part | None = None  # of the network, to describe in detail
    detail: int = 0  # the pixels across that part's map, or the bars of its histograms
    example: Example = Example()
    sketch: Settings | None = None  # in place of a run: this network, with its initial weights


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
    """One small image: a unit's weights, or an example."""

    values: Grid  # from -1 to 1
    actual: int = 0  # an example's class
    predicted: int = 0  # for a mistake, as is the confidence
    confidence: float = 0.0


class Tiles(Record):
    """Rows of tiles: one for each range of units, one of mistakes, or one for each sample.

    A sample's row is the image itself, and then the image as augmentation changes it.
    """

    kind: Literal["tiles"] = "tiles"
    rows: list[list[Tile]]
    classes: list[str]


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


class LayerDetail(Record):
    """One layer's histograms of weights and outputs, and its activation function."""

    weights: Histogram | None  # the inputs have none
    outputs: Histogram
    activation: ActivationCurve | None


class Link(NamedTuple):
    """A weight between a unit and a unit of a neighbouring layer."""

    unit: int  # the other one
    weight: float
    gradient: float


class UnitDetail(Record):
    """One unit's numbers, on a sample of the training set and in evaluation mode."""

    mean: float  # of its output
    deviation: float
    slope: float | None  # the mean size of its activation's derivative
    is_dead: bool
    bias: Link | None  # the inputs have none
    incoming: list[Link]  # all, or the strongest
    outgoing: list[Link]
    selected: Link | None  # the weight that the request named
    picture: Grid  # its map, or its weights as an image, from -1 to 1; empty if it has neither


class LayerState(Record):
    """What the diagram shows of one layer."""

    weights: Grid  # [units, inputs]; empty if either is over `MOST_NODES`
    means: list[float]  # the mean output of each of its `sampled_units`, over the largest
    dead: list[int]  # those of them whose activation has no slope on any example
    maps: list[Grid]  # each unit's output across the inputs, from -1 to 1, if asked for


class NetworkState(Record):
    """The numbers of the network's diagram."""

    kind: Literal["network"] = "network"
    data: DataSummary
    input_names: list[str]  # of a table's first inputs
    layers: list[LayerState]  # from the inputs to the outputs
    part: Part | None
    detail: LayerDetail | UnitDetail | Tiles | None  # of that part; samples, for image inputs


class Vector(Record):
    """One example's values, or their gradients, at one place in the network."""

    listed: list[float]  # of the layer's `units`
    sampled: list[float]  # of its `sampled_units`
    norm: float
    zeros: int


class Term(NamedTuple):
    """One weight and the value that it multiplies, on the way forward or back."""

    unit: int  # where the value comes from
    weight: float
    value: float


class Change(NamedTuple):
    """What one step of the optimizer would do to a weight or a bias."""

    gradient: float
    before: float
    after: float
    state_before: list[float]  # the optimizer's own numbers for it, such as Adam's m and v
    state_after: list[float]


class UnitTrace(Record):
    """The weights around one unit. In a wide layer, the terms are the largest."""

    unit: int
    terms: list[Term]  # of its weighted sum
    changes: list[Change]  # of each term's weight, and last of the bias
    back_terms: list[Term]  # of its gradient: the next layer's weights, and their units' gradients
    # With batch norm: the mean, the standard deviation, the gain and the shift.
    norm: tuple[float, float, float, float] | None = None


class Stage(Record):
    """The result of one operation, and the gradient of the loss with respect to that result."""

    operation: Literal["input", "sums", "batch norm", "activation", "dropout", "skip"]
    values: Vector
    gradients: Vector
    factors: Vector | None = None  # the activation's derivative, or dropout's mask


class LayerTrace(Record):
    """One example's way through a layer, and back."""

    units: list[UnitTrace]  # all, or the strongest
    stages: list[Stage]
    weight_gradient: float  # the norm, over all its weights


class Trace(Record):
    """One example's forward pass, its backward pass, and the update that would follow."""

    kind: Literal["trace"] = "trace"
    data: DataSummary
    input_names: list[str]  # of a table's first inputs
    settings: Settings  # with any steering so far
    example: Example
    examples: int  # to choose from
    raw: list[tuple[str, str]]  # the names and values of its first columns
    image: Grid
    label: float  # its class number, or its target in the data's own units
    prediction: float  # likewise
    batch: int  # the examples that gave batch norm its statistics; 1 if there were no others
    layers: list[LayerTrace]  # from the inputs to the outputs
    targets: Vector  # what the loss compares the outputs with
    probabilities: Vector | None  # the softmax inside cross-entropy
    target_sum: float  # 1, unless class weights and label smoothing act together
    loss: float
    step: int  # the number that the update would have, from 1
    rate: float
    clipping: float  # the factor on every gradient


class Blank(Record):
    """The answer when nothing can be drawn, with the reason for the user."""

    kind: Literal["blank"] = "blank"
    reason: str


Content = Fit | Tiles | NetworkState | Trace | Blank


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


def _answer_file(request_file: Path) -> Path:
    return request_file.with_suffix(".json")
