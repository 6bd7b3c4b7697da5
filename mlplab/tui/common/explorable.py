"""The keys of a chart by epoch: a cursor, zoom and smoothing."""

from textual.binding import Binding
from textual.message import Message

from mlplab.tui.common.run_view import Drawing
from mlplab.views.viewport import Viewport


class Explorable(Drawing, can_focus=True):
    HELP = (
        "← → read the values at an epoch (shift for longer steps) · + − zoom · s smooth (~)"
        " · l log scale · 0 reset · esc back\n\n"
        "The loss is what training lowers. Both curves should fall together. If validation turns"
        " up while training falls, the network is memorising; if both stay high, it is not"
        " learning. If you see boxes in place of curves, start with MLPLAB_NO_BRAILLE=1."
    )
    BINDINGS = [
        Binding("left", "move(-0.01)", "Earlier", tooltip="Move the cursor that reads values"),
        Binding("right", "move(0.01)", "Later", tooltip="Move the cursor that reads values"),
        Binding("shift+left,pageup", "move(-0.1)", show=False),
        Binding("shift+right,pagedown", "move(0.1)", show=False),
        Binding("home", "move(-1e9)", show=False),
        Binding("end", "move(1e9)", show=False),
        Binding("+,=", "zoom(2)", "Zoom in", tooltip="Around the cursor, or the newest epochs"),
        Binding("-", "zoom(0.5)", "Zoom out", tooltip="Show more epochs"),
        Binding("s", "smooth", "Smooth", tooltip="A moving mean: light, medium, strong, off"),
        Binding("l", "log", "Log scale", tooltip="Switch the loss between linear and log"),
        Binding("0", "reset", "Reset", tooltip="No cursor, zoom or smoothing"),
    ]

    class Changed(Message):
        pass

    viewport = Viewport()
    log_scale = False

    def epochs(self) -> int:
        """How many there are to look at."""
        raise NotImplementedError

    def action_move(self, share: float) -> None:
        if self.epochs():
            self._use(self.viewport.moved(share, self.epochs()))

    def action_zoom(self, factor: float) -> None:
        self._use(self.viewport.zoomed(factor, self.epochs()))

    def action_smooth(self) -> None:
        self._use(self.viewport.smoother())

    def action_log(self) -> None:
        self.log_scale = not self.log_scale
        self.redraw()

    def action_reset(self) -> None:
        self._use(Viewport())

    def _use(self, viewport: Viewport) -> None:
        self.viewport = viewport
        self.redraw()
        self.post_message(self.Changed())
