"""Each picture of a run: when it applies, what to ask the worker for, and how to show it."""

from rich.text import Text

from mlplab.data.sources import SHAPES, input_names
from mlplab.model.architecture import HiddenLayer
from mlplab.pictures.protocol import Content, Fit, PictureRequest, Signals, Tiles
from mlplab.pictures.render import fit, tiles
from mlplab.pictures.render.signals import (
    activations_request,
    activations_view,
    health_request,
    health_view,
)
from mlplab.runs.events import DataSummary
from mlplab.settings.schema import GENERATED_SOURCES, DataSettings
from mlplab.tui.results.picture_view import PictureView


class RunPicture(PictureView):
    """A picture that depends on the run's data and layers."""

    @property
    def data(self) -> DataSummary | None:
        """The run's data, once it has been loaded."""
        run = self.watched.run
        return run.started.data if run and run.started else None

    @property
    def hidden(self) -> list[HiddenLayer]:
        """The run's hidden layers."""
        return self.watched.run.settings.model.layers if self.watched.run else []

    @property
    def widths(self) -> list[int]:
        """The width of each layer, from the inputs to the outputs."""
        assert self.data
        return [self.data.inputs, *(layer.width for layer in self.hidden), self.data.outputs]


class FitView(RunPicture):
    """The decision boundary or fitted function; before any run, the form's generated set."""

    HELP = (
        "The network's prediction everywhere, with the data on top. For classes this shows the"
        " decision boundary: the colour is the predicted class, and fades where the network is"
        " unsure. For regression it is the fitted surface or curve. Hollow points are validation"
        " examples, which it never trained on."
    )
    sketch: DataSettings | None = None

    @property
    def is_generated(self) -> bool:
        """Whether the data is a generated set."""
        return self._source in GENERATED_SOURCES

    @property
    def _source(self) -> str:
        data = self.watched.run.settings.data if self.watched.run else self.sketch
        return data.source if data else ""

    def tab_title(self, usual: str) -> str | None:
        if self.is_generated:
            axes, outputs = SHAPES[self._source]
        elif self.data and self.data.axes:
            axes, outputs = len(self.data.axes), self.data.outputs
        else:
            return None
        return usual if outputs > 1 else "Surface" if axes == 2 else "Fit"

    def make_request(self, width: int, height: int, page: int) -> PictureRequest:
        request = fit.fit_request(self.tab_title("Boundary") == "Fit", width, height)
        if self.watched.run:
            return request
        # With no boundary for them to hide, there is room for more points.
        return request.model_copy(update={"sketch": self.sketch, "count": 4 * request.count})

    def draw_picture(
        self, content: Content, request: PictureRequest, width: int, height: int
    ) -> Text:
        assert isinstance(content, Fit)
        return fit.fit_view(content, self.when, self.palette, width, height)


class Units(RunPicture):
    """A map of each unit's output across the inputs."""

    HELP = (
        "A small map for each unit, showing its output across the inputs. Units in the first"
        " layer each draw one line, and later layers combine those into shapes. The bars under a"
        " map are that unit's outgoing weights: height is strength, and colour is sign."
    )

    def tab_title(self, usual: str) -> str | None:
        return usual if self.data and self.data.axes else None

    def make_request(self, width: int, height: int, page: int) -> PictureRequest:
        return tiles.units_request(self.widths, width, height, page)

    def draw_picture(
        self, content: Content, request: PictureRequest, width: int, height: int
    ) -> Text:
        assert isinstance(content, Tiles) and self.data and self.watched.run
        inputs = _input_labels(self.data, self.watched.run.settings.data)
        ends = inputs, self.data.classes
        return tiles.units_view(
            content, request, self.widths, ends, self.when, self.palette, *self.size
        )


class ImagePicture(RunPicture):
    """A picture that applies only to image sets."""

    def tab_title(self, usual: str) -> str | None:
        return usual if self.side else None

    @property
    def side(self) -> int:
        """The images' side in pixels, or 0 if the data is not images."""
        return self.data.image_shape[0] if self.data and self.data.image_shape else 0


class WeightImages(ImagePicture):
    """The first layer's weights, as images."""

    HELP = (
        "Each first-layer unit's weights, laid out as an image. A unit responds most to images"
        " that look like its picture, so strokes and outlines mean that it has learnt something,"
        " and noise that it has not."
    )

    def make_request(self, width: int, height: int, page: int) -> PictureRequest:
        return tiles.weights_request(self.widths[1], self.side, width, height, page)

    def draw_picture(
        self, content: Content, request: PictureRequest, width: int, height: int
    ) -> Text:
        assert isinstance(content, Tiles) and self.data
        names = [] if self.hidden else self.data.classes
        units = self.widths[1]
        return tiles.weights_view(content, request, units, names, self.when, self.palette, width)


class Misclassified(ImagePicture):
    """The validation images with the most confident wrong predictions."""

    HELP = (
        "The validation images on which the network is most confidently wrong, each with its"
        " true class and the network's prediction. They often show which classes look alike, and"
        " which labels are doubtful."
    )

    def make_request(self, width: int, height: int, page: int) -> PictureRequest:
        return tiles.mistakes_request(self.side, width, height)

    def draw_picture(
        self, content: Content, request: PictureRequest, width: int, height: int
    ) -> Text:
        assert isinstance(content, Tiles) and self.data
        return tiles.mistakes_view(
            content, request, self.data.classes, self.when, self.palette, width
        )


class Health(RunPicture):
    """Each layer's gradient and dead units through the run, with histograms."""

    HELP = (
        "A row for each layer: its gradient and its share of dead or saturated units through the"
        " run, then histograms of its outputs and weights now. Gradients that shrink from the last"
        " layer to the first are vanishing. Dead or saturated units pass no gradient back."
    )

    def tab_title(self, usual: str) -> str | None:
        return usual if self.data else None

    def make_request(self, width: int, height: int, page: int) -> PictureRequest:
        return health_request(len(self.hidden) + 1, width, height)

    def draw_picture(
        self, content: Content | None, request: PictureRequest | None, width: int, height: int
    ) -> Text:
        probes = self.watched.run.probes if self.watched.run else []
        if not probes:
            return super().without_picture("Each layer is probed as it trains.", width, height)
        signals = content if isinstance(content, Signals) else None
        return health_view(probes, signals, self.palette, width, height)

    def without_picture(self, reason: str, width: int, height: int) -> Text:
        """Draw the probes alone. They are in the run's log, so they outlast a divergence."""
        return self.draw_picture(None, None, width, height)


class Activations(RunPicture):
    """Each layer's activation function, over a histogram of its pre-activations."""

    HELP = (
        "Each layer's activation beside its derivative, over a histogram of its pre-activations"
        " (the weighted sums that reach it). Backpropagation multiplies the gradient by that"
        " derivative, so a layer whose sums fall where it is near 0 hardly learns."
    )

    def tab_title(self, usual: str) -> str | None:
        return usual if self.data and self.hidden else None

    def make_request(self, width: int, height: int, page: int) -> PictureRequest:
        return activations_request(len(self.hidden), width, height, page)

    def draw_picture(
        self, content: Content, request: PictureRequest, width: int, height: int
    ) -> Text:
        assert isinstance(content, Signals)
        names = [layer.activation for layer in self.hidden]
        return activations_view(content, request, names, self.palette, width, height)


def _input_labels(data: DataSummary, settings: DataSettings) -> list[str]:
    """Return a label for each input: the columns, then flags and cycles, and last the bins."""
    named = input_names(data.axes, settings.features)
    others = data.inputs - len(named) - data.bin_inputs
    extras = [f"extra {number + 1}" for number in range(others)]
    return [*named, *extras, *(f"bin {number + 1}" for number in range(data.bin_inputs))]
