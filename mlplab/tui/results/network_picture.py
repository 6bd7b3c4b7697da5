"""What the Network and Backprop tabs share: they draw the form's network, trained or not."""

from functools import lru_cache

from mlplab.pictures.protocol import NetworkState, Trace
from mlplab.pictures.render.scene import Outline
from mlplab.runs.run import Run
from mlplab.settings.schema import ModelSettings, Settings
from mlplab.tui.results.picture_view import PictureView


class NetworkPicture(PictureView):
    """A picture of the run's network, or of the form's initial one once the form has another."""

    _outline = Outline(Settings())

    @property
    def drawn_run(self) -> Run | None:
        run, planned = self.watched.run, self.planned
        if run is None or planned is None:
            return run
        is_same = run.settings.data == planned.data and (
            _are_alike(run.settings.model, planned.model)
            or _are_alike(run.settings_now.model, planned.model)
        )
        return run if is_same else None

    @property
    def sketch(self) -> Settings | None:
        return self.planned

    @property
    def outline(self) -> Outline:
        """The network's shape, with whatever a run or the worker has told of its data."""
        drawn, run = self.drawn_run, self.watched.run
        settings = drawn.settings_now if drawn else self.planned or Settings()
        outline = Outline(settings)
        if run and run.started and run.settings.data == settings.data:
            outline = Outline(settings, run.started.data)
        content = self._picture.content if self._picture else None
        is_of_same_data = self._picture_of and self._picture_of[1].data == settings.data
        if isinstance(content, NetworkState | Trace) and is_of_same_data:
            outline = Outline(settings, content.data, content.input_names)
        if outline != self._outline:  # or else keep the one that has worked out its shapes
            self._outline = outline
        return self._outline


@lru_cache(maxsize=4)  # asked many times a frame, and slow for a deep network
def _are_alike(one: ModelSettings, other: ModelSettings) -> bool:
    """Whether they give one network, though only one of them may list a value for each layer."""
    return one.hidden == other.hidden and one.architecture(1, 1) == other.architecture(1, 1)
