"""The Network tab's diagram, and selecting its layers, units and weights."""

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.message import Message

from mlplab.pictures.protocol import Content, NetworkState, Part, PictureRequest
from mlplab.pictures.render.canvas import Target
from mlplab.pictures.render.diagram import draw_diagram
from mlplab.pictures.render.edges import edge_legend
from mlplab.pictures.render.inspector import inspector, with_detail
from mlplab.pictures.render.layout import side_by_side
from mlplab.pictures.render.marks import brief
from mlplab.pictures.render.pixels import beside, heading, sign_legend
from mlplab.pictures.render.scene import Scene, network_scene
from mlplab.settings.schema import Settings
from mlplab.tui.results.network_picture import NetworkPicture

_LEGEND_FROM = 15  # lines
_INSPECTOR_BESIDE = 64  # from this width on; below it, the inspector is under the diagram
_GAP = 3
_BLOCK_SECONDS = 1.5


class EditSetting(Message, namespace="view_area"):
    """The user wants to change a setting: of one hidden layer, counted from 0, or of the whole."""

    def __init__(self, key: str, layer: int | None = None) -> None:
        super().__init__()
        self.key, self.layer = key, layer


class NetworkView(NetworkPicture, can_focus=True):
    """The form's network, with a run's numbers if it has them. In focus, it has a selection."""

    HELP = (
        "The network that the form describes. An edge is a weight: green is positive, pink is"
        " negative, and thicker is larger. With no colour, they carry their signs. A node shows"
        " its unit's output across the inputs, and × is a dead unit. A wide layer is a block, with"
        " a dot for the mean output of some of its units. ∇ is the size of a layer's gradient, and"
        " a layer turns yellow or red if most of it is dead or saturated, or its gradient is far"
        " from the output's.\n\n"
        "Click a layer, unit or edge to see its numbers, and click again to go to its settings. A"
        " layer shows its activation beside its derivative: backpropagation multiplies the gradient"
        " by that, so a layer whose sums fall where it is near 0 hardly learns. Stddev is of its"
        " outputs, and update is the latest step over the size of its weights."
    )
    BAR_KEYS = (
        ("←→", "Layer"),
        ("↑↓", "Unit"),
        ("w", "Weight"),
        ("enter", "Edit"),
        ("esc", "Back"),
    )
    BINDINGS = [
        Binding("left", "layer(-1)", "Previous layer", tooltip="Select the layer before"),
        Binding("right", "layer(1)", "Next layer", tooltip="Select the layer after"),
        Binding(
            "up", "unit(-1)", "Previous unit", tooltip="Before the first comes the whole layer"
        ),
        Binding("down", "unit(1)", "Next unit", tooltip="Select the next unit of the layer"),
        Binding("pageup", "unit(-16)", show=False),
        Binding("pagedown", "unit(16)", show=False),
        Binding(
            "w", "weight(1)", "Next weight", tooltip="Select a weight into the unit; W goes back"
        ),
        Binding("W", "weight(-1)", show=False),
        Binding("enter", "edit", "Settings", tooltip="Go to the selection's settings in the form"),
        Binding("escape", "screen.form", show=False),
    ]

    class Selected(Message):
        """Another part has been selected."""

        def __init__(self, part: Part) -> None:
            super().__init__()
            self.part = part

    _part = Part(1)
    _targets: dict[tuple[int, int], Target] = {}

    @property
    def selected(self) -> Part | None:
        """The selected part, moved to the nearest one if the network has shrunk since."""
        if not self.has_focus:
            return None
        widths, (layer, unit, source) = self.outline.widths, self._part
        layer = min(layer, len(widths) - 1)
        if unit is None or not widths[layer]:
            return Part(layer)
        inputs = widths[layer - 1] if layer else 0
        source = None if source is None or not inputs else min(source, inputs - 1)
        return Part(layer, min(unit, widths[layer] - 1), source)

    def make_request(self, width: int, height: int, page: int) -> PictureRequest:
        diagram, panel = self._rooms(width, height)
        layout = side_by_side(self.outline, *diagram)
        request = PictureRequest(subject="network", columns=layout.map_side if layout else 0)
        part = self.selected
        return with_detail(request, self.outline, part, *panel) if part else request

    @property
    def least_rest(self) -> float:
        """Blocks alone have little to show from one moment to the next."""
        content = self._picture.content if self._picture else None
        has_edges = isinstance(content, NetworkState) and any(one.weights for one in content.layers)
        return 0 if has_edges or self.has_focus else _BLOCK_SECONDS

    def still_serves(self, settings: Settings) -> bool:
        """Old numbers stay until new ones come, unless the shape has changed."""
        now = self.outline.settings
        return (settings.model.hidden, settings.data) == (now.model.hidden, now.data)

    def without_picture(self, reason: str, width: int, height: int) -> Text:
        """Draw the outline, and any probes. They are in the log, so they outlast a divergence."""
        return self._draw(None, "" if reason == self.WAITING else reason, width, height)

    def draw_picture(
        self, content: Content, request: PictureRequest, width: int, height: int
    ) -> Text:
        assert isinstance(content, NetworkState)
        return self._draw(content, "", width, height)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        """Select what is under the pointer. If it is selected, or names a setting, edit it."""
        target = self._targets.get((event.x, event.y))
        if target and (target.setting or target.part == self.selected):
            self._edit(*target)
            return
        if target:
            self._select(target.part)
        self.screen.set_focus(self)

    def focus_on_click(self) -> bool:
        """Not before `on_mouse_down`, since the focus lays the diagram out anew."""
        return False

    def action_layer(self, by: int) -> None:
        """Select a neighbouring layer, or the unit at the same place in it."""
        if part := self.selected:
            self._select(Part(min(max(part.layer + by, 0), self.outline.last), part.unit))

    def action_unit(self, by: int) -> None:
        """Select another unit of the layer. Before the first comes the whole layer."""
        if part := self.selected:
            unit = (-1 if part.unit is None else part.unit) + by
            self._select(Part(part.layer, None if unit < 0 else unit))

    def action_weight(self, by: int) -> None:
        """Select the next or the previous weight into the unit."""
        part = self.selected
        if part and part.layer and (inputs := self.outline.widths[part.layer - 1]):
            source = min(by, 0) if part.source is None else part.source + by
            self._select(Part(part.layer, part.unit or 0, source % inputs))

    def action_edit(self) -> None:
        """Go to the selection's settings."""
        if part := self.selected:
            self._edit(part)

    def _edit(self, part: Part, setting: str = "") -> None:
        is_hidden = 0 < part.layer < self.outline.last
        usual = "model.hidden" if is_hidden else "train.loss" if part.layer else "data.source"
        key = setting or ("model.init" if part.source is not None else usual)
        of_layer = is_hidden and key in ("model.hidden", "model.activation", "model.dropout")
        self.post_message(EditSetting(key, part.layer - 1 if of_layer else None))

    def _select(self, part: Part) -> None:
        self._part = part
        self._part = self.selected or part
        self.redraw()
        self.post_message(self.Selected(self._part))

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.redraw()
        if part := self.selected:
            self.post_message(self.Selected(part))

    def _rooms(self, width: int, height: int) -> tuple[tuple[int, int], tuple[int, int]]:
        """Return the size of the diagram, and of the inspector."""
        if not self.has_focus:
            return (width, height - (height >= _LEGEND_FROM)), (0, 0)
        if width < _INSPECTOR_BESIDE:
            lines = max(height // 2, min(height, 7))
            return (width, lines), (width, height - lines)
        panel = min(max(width * 2 // 5, 36), 56)
        return (width - panel - _GAP, height - (height >= _LEGEND_FROM)), (panel, height)

    def _draw(self, state: NetworkState | None, reason: str, width: int, height: int) -> Text:
        run, part, palette = self.drawn_run, self.selected, self.palette
        probes = run.probes if run else []
        scene = network_scene(self.outline, state, probes[-1] if probes else None, part)
        (across, down), panel = self._rooms(width, height)
        canvas = draw_diagram(scene, palette, across, down)
        lines, self._targets = canvas.lines(), canvas.targets
        if down < height and (across < width or not part):
            lines.append(self._legend(scene, across))
        if part is None:
            return Text("\n").join(lines)
        detail = state.detail if state and state.part == part else None
        words = inspector(scene, detail, probes, palette, *panel) if panel[1] else []
        words = [*words, *Text(reason, "dim").wrap(self.app.console, panel[0])][: panel[1]]
        lines = (
            beside([lines, words], [across, panel[0]], _GAP) if across < width else lines + words
        )
        return Text("\n").join(lines)

    def _legend(self, scene: Scene, width: int) -> Text:
        layout = side_by_side(scene.outline, *self._rooms(*self.size)[0])
        kinds = {column.kind for column in layout.columns} if layout else {"block"}
        legend = Text()
        if scene.shades and "block" in kinds:
            legend = Text.assemble(
                (f"{'weight, ' * bool(scene.edges)}mean output ", "dim"), sign_legend(self.palette)
            )
        elif scene.edges:
            legend = Text.assemble(
                ("weight ", "dim"), edge_legend(self.palette, brief(scene.limit, 2))
            )
        run = self.drawn_run
        if run and not scene.shades:  # it has no picture, and any numbers are its probes'
            return heading(
                width, legend, *(f"probed at epoch {one.epoch:,}" for one in run.probes[-1:])
            )
        return heading(width, legend, self.when)
