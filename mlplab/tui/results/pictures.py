"""Each picture of a run: when it applies, what to ask the worker for, and how to show it."""

from rich.text import Text
from textual import events
from textual.message import Message

from mlplab.data.sources import SHAPES
from mlplab.pictures.protocol import Content, Fit, PictureRequest, Tiles
from mlplab.pictures.render import fit, tiles
from mlplab.runs.events import DataSummary
from mlplab.runs.run import Run
from mlplab.settings.schema import GENERATED_SOURCES, IMAGE_SOURCES, ModelSettings, Settings
from mlplab.tui.results.picture_view import PictureView


class RunPicture(PictureView):
    """A picture that depends on the run's data."""

    @property
    def data(self) -> DataSummary | None:
        """The run's data, once it has been loaded."""
        run = self.drawn_run
        return run.started.data if run and run.started else None


class DataPicture(RunPicture):
    """A picture of the form's data: with the run's predictions, if the run is on that data."""

    @property
    def drawn_run(self) -> Run | None:
        run = self.watched.run
        return None if run and self.planned and self.planned.data != run.settings.data else run

    @property
    def sketch(self) -> Settings | None:
        """A network whose weights are all zero, so that it favours no class."""
        model = ModelSettings(hidden=(), init="zeros")
        return self.planned and Settings(data=self.planned.data, model=model)

    @property
    def source(self) -> str:
        """The data's source."""
        settings = run.settings if (run := self.drawn_run) else self.planned
        return settings.data.source if settings else ""


class FitView(DataPicture):
    """The decision boundary or fitted function; before any run, the form's generated set."""

    HELP = (
        "The network's prediction everywhere, with the data on top. For classes this shows the"
        " decision boundary: the colour is the predicted class, and fades where the network is"
        " unsure. For regression it is the fitted surface or curve. Hollow points are validation"
        " examples, which it never trained on. Click a point to follow it through backpropagation."
    )

    class Chosen(Message):
        """A data point has been clicked. Its number is its place in the worker's sample."""

        def __init__(self, number: int, validation: bool) -> None:
            super().__init__()
            self.number, self.validation = number, validation

    def tab_title(self, usual: str) -> str | None:
        if self.source in GENERATED_SOURCES:
            axes, outputs = SHAPES[self.source]
        elif self.data and self.data.axes:
            axes, outputs = len(self.data.axes), self.data.outputs
        else:
            return None
        return usual if outputs > 1 else "Surface" if axes == 2 else "Fit"

    def make_request(self, width: int, height: int, page: int) -> PictureRequest:
        request = fit.fit_request(self.tab_title("Boundary") == "Fit", width, height)
        if self.drawn_run:
            return request
        # With no boundary for them to hide, there is room for more points.
        return request.model_copy(update={"count": 4 * request.count})

    def draw_picture(
        self, content: Content, request: PictureRequest, width: int, height: int
    ) -> Text:
        assert isinstance(content, Fit)
        return fit.fit_view(content, self.when, self.palette, width, height)

    def on_click(self, event: events.Click) -> None:
        content = self._picture.content if self._picture else None
        if isinstance(content, Fit) and (point := fit.point_at(content, *self.size, *event.offset)):
            self.post_message(self.Chosen(*point))


class Samples(DataPicture):
    """Some training images, with their augmentation. They have no tab of their own."""

    HELP = (
        "Some of the training images, with their classes. With data.augment, each is followed by"
        " random changes of it, like those that every training batch gets."
    )

    @property
    def drawn_run(self) -> Run | None:
        """None, since the images depend on the form alone."""
        return None

    def tab_title(self, usual: str) -> str | None:
        return usual if self.source in IMAGE_SOURCES else None

    def make_request(self, width: int, height: int, page: int) -> PictureRequest:
        return tiles.samples_request(width, height)

    def still_serves(self, settings: Settings) -> bool:
        return bool(self.planned and self.planned.data == settings.data)

    def draw_picture(
        self, content: Content, request: PictureRequest, width: int, height: int
    ) -> Text:
        assert isinstance(content, Tiles) and self._picture_of
        augment = self._picture_of[1].data.augment
        return tiles.samples_view(content, augment, self.palette, width, height)

    def _run_position(self) -> object:
        """Whether a run has started, which may have downloaded the images."""
        return bool(self.watched.run and self.watched.run.started)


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
        return tiles.weights_request(self._units, self.side, width, height, page)

    def draw_picture(
        self, content: Content, request: PictureRequest, width: int, height: int
    ) -> Text:
        assert isinstance(content, Tiles) and self.data
        units, is_hidden = self._units, self.watched.run and self.watched.run.settings.model.hidden
        names = [] if is_hidden else self.data.classes
        return tiles.weights_view(content, request, units, names, self.when, self.palette, width)

    @property
    def _units(self) -> int:
        assert self.data and self.watched.run
        return (*self.watched.run.settings.model.hidden, self.data.outputs)[0]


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
