"""What a diagram shows: a network's outline from its settings, and any numbers to colour it by."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from mlplab.data.sources import SHAPES, input_names
from mlplab.diagnosis.rules.layers import (
    DeadUnits,
    ExplodingGradients,
    SaturatedUnits,
    VanishingGradients,
)
from mlplab.model.architecture import HiddenLayer
from mlplab.model.losses import LOSSES, LossSpec
from mlplab.model.tasks import TASKS
from mlplab.pictures.protocol import Grid, NetworkState, Part
from mlplab.runs.events import DataSummary, LayerProbe, Probe
from mlplab.settings.schema import GENERATED_SOURCES, IMAGE_SOURCES, Settings
from mlplab.views.text import shortened

_NAME = 12  # columns


class Caption(NamedTuple):
    """The words for one operation of a layer."""

    operation: str
    wordings: tuple[str, ...]  # from the longest to the shortest
    setting: str


@dataclass(frozen=True)
class Outline:
    """A network's shape and names. Layer 0 is the inputs, and the last is the outputs."""

    settings: Settings
    data: DataSummary | None = None  # a table's shape is unknown until it has been read
    columns: Sequence[str] = ()  # the names of the first inputs, if the data has its own

    @cached_property
    def hidden(self) -> list[HiddenLayer]:
        """The hidden layers."""
        return self.settings.model.layers

    @cached_property
    def widths(self) -> list[int]:
        """The units in each layer, or 0 where that is not known yet."""
        data = self.settings.data
        inputs, outputs = SHAPES.get(data.source, (0, 0))
        if self.data:
            inputs, outputs = self.data.inputs, self.data.outputs
        elif data.bins:  # their number depends on the values
            inputs = 0
        elif data.features:
            inputs = len(self._input_names)
        return [inputs, *self.settings.model.hidden, outputs]

    @property
    def last(self) -> int:
        """The number of the output layer."""
        return len(self.hidden) + 1

    @property
    def has_maps(self) -> bool:
        """Whether there are only one or two numbers to draw a unit's output across."""
        return bool(self.data.axes) if self.data else self.settings.data.source in GENERATED_SOURCES

    @property
    def has_images(self) -> bool:
        """Whether the examples are images."""
        return self.settings.data.source in IMAGE_SOURCES

    @cached_property
    def classes(self) -> list[str]:
        """The names of the classes, as far as they are known."""
        if self.data:
            return [shortened(name, _NAME) for name in self.data.classes]
        generated = self.settings.data.source in GENERATED_SOURCES
        return list("ABCD"[: self.widths[-1]]) if generated and self.widths[-1] > 1 else []

    @property
    def loss(self) -> LossSpec | None:
        """The loss function, unless it depends on a table that has not been read."""
        name, outputs = self.settings.train.loss, self.widths[-1]
        if name == "auto" and outputs:
            name = TASKS["classification" if outputs > 1 else "regression"].default_loss
        return LOSSES.get(name)

    def layer_name(self, layer: int) -> str:
        """Return what to call a layer in a title."""
        return {0: "Inputs", self.last: "Output layer"}.get(layer, f"Layer {layer}")

    def unit_name(self, layer: int, unit: int) -> str:
        """Return the name of an input or a class, or else the unit's number from 1."""
        if layer == 0:
            if self.data and self.data.image_shape:
                row, column = divmod(unit, self.data.image_shape[1])
                return f"px {row + 1},{column + 1}"
            names = self._input_names
            if unit < len(names):
                return shortened(names[unit], _NAME)
            bins = unit - self.widths[0] + (self.data.bin_inputs if self.data else 0)
            return f"bin {bins + 1}" if bins >= 0 else f"input {unit + 1}"
        if layer == self.last and self.widths[-1] == 1:
            return "y"
        return self.classes[unit] if layer == self.last and self.classes else str(unit + 1)

    def shape(self, layer: int) -> str:
        """Return the shape of a layer's weights, as inputs×units."""
        return "×".join(str(width or "?") for width in self.widths[layer - 1 : layer + 1])

    def captions(self, layer: int) -> list[Caption]:
        """Return the operations that follow a layer's weighted sums, in their order."""
        model, captions = self.settings.model, []
        if 0 < layer < self.last:
            _, activation, dropout, _ = self.hidden[layer - 1]
            if model.batch_norm:
                captions.append(Caption("batch norm", ("batch norm", "norm"), "model.batch_norm"))
            captions.append(Caption("activation", (activation,), "model.activation"))
            if dropout:
                wordings = f"dropout {dropout:g}", f"drop {dropout:g}", "drop"
                captions.append(Caption("dropout", wordings, "model.dropout"))
        elif layer:
            if (activation := model.output_activation) != "linear":
                captions.append(Caption("activation", (activation,), "model.output_activation"))
            loss = self.loss
            if loss and loss.takes_logits:
                captions.append(Caption("softmax", ("softmax",), "train.loss"))
            titles = (loss.title, loss.title.removeprefix("mean ")) if loss else ()
            captions.append(Caption("loss", (*titles, "loss"), "train.loss"))
        return captions

    def has_skip(self, layer: int) -> bool:
        """Whether a layer adds its input to its output."""
        return 0 < layer < self.last and self.hidden[layer - 1].residual

    @cached_property
    def _input_names(self) -> list[str]:
        data = self.settings.data
        if data.source in GENERATED_SOURCES:
            return input_names(["x1", "x2"][: SHAPES[data.source].inputs], data.features)
        return list(self.columns)


class Health(NamedTuple):
    """The size of a layer's gradient, and anything that is amiss with the layer."""

    gradient: float
    fault: tuple[str, ...] = ()  # wordings, from the longest to the shortest
    severe: bool = False


@dataclass(frozen=True)
class Scene:
    """An outline with the numbers to draw on it, each by layer. Any of them may be missing."""

    outline: Outline
    edges: Mapping[int, Grid] = field(default_factory=dict)  # [units, inputs]
    limit: float = 1  # the size of the strongest edge
    shades: Mapping[int, Sequence[float]] = field(default_factory=dict)  # of sampled units, to ±1
    numbers: Mapping[int, Sequence[float]] | None = None  # to write in the nodes
    maps: Mapping[int, Sequence[Grid]] = field(default_factory=dict)
    off: Mapping[int, Collection[int]] = field(default_factory=dict)  # dead or dropped units
    health: Mapping[int, Health] = field(default_factory=dict)
    selected: Part | None = None
    lit: str = ""  # an operation of the selected layer
    all_edges: bool = False  # whether they keep their colours while a unit is selected
    backward: bool = False  # whether the selected unit's outgoing edges matter, and not the others


def network_scene(
    outline: Outline, state: NetworkState | None, probe: Probe | None, selected: Part | None
) -> Scene:
    """Return the scene of a network's weights and units, tinted by its latest probe."""
    layers = dict(enumerate(state.layers if state else []))
    edges = {layer: one.weights for layer, one in layers.items() if one.weights}
    sizes = (abs(weight) for grid in edges.values() for row in grid for weight in row)
    return Scene(
        outline,
        edges,
        limit=max([1, *filter(math.isfinite, sizes)]),
        shades={layer: one.means for layer, one in layers.items()},
        maps={layer: one.maps for layer, one in layers.items()},
        off={layer: one.dead for layer, one in layers.items()},
        health=dict(enumerate(_layer_health(probe, outline.widths), 1)) if probe else {},
        selected=selected,
    )


def _layer_health(probe: Probe, widths: Sequence[int]) -> list[Health]:
    """Judge each layer of a probe by the diagnosis's own thresholds. `widths` has the inputs too.

    The words state what was measured. Whether it harms the run is for the diagnosis to say.
    """
    norms = [one.backflow * math.sqrt(n) for one, n in zip(probe.layers, widths[1:], strict=True)]

    def judged(layer: LayerProbe, norm: float) -> Health:
        gain = norm / norms[-1] if norms[-1] else 1
        if not math.isfinite(layer.gradient + layer.activation):
            return Health(layer.gradient, ("NaN or infinite", "NaN"), severe=True)
        if layer.dead >= DeadUnits.FRACTION:
            return Health(layer.gradient, (f"{layer.dead:.0%} dead", "dead"))
        if layer.saturated >= SaturatedUnits.FRACTION:
            return Health(layer.gradient, (f"{layer.saturated:.0%} saturated", "saturated", "sat."))
        if not VanishingGradients.GAIN < gain < ExplodingGradients.GAIN:
            size = "huge" if gain > 1 else "tiny" if gain else "no"
            return Health(layer.gradient, (f"{size} gradient", f"{size} ∇"), severe=True)
        return Health(layer.gradient)

    return list(map(judged, probe.layers, norms))
