"""The Backprop tab: walking one example forward and back, a step at a time."""

from collections.abc import Callable

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.message import Message

from mlplab.pictures.protocol import Content, Example, Part, PictureRequest, Trace
from mlplab.pictures.render.backprop import example_line, explanation, step_view, trace_request
from mlplab.pictures.render.canvas import Target
from mlplab.pictures.render.formulas import Explanation
from mlplab.pictures.render.scene import Outline
from mlplab.pictures.render.steps import Step, steps_of
from mlplab.settings.schema import Settings
from mlplab.tui.results.network_picture import NetworkPicture


class BackpropView(NetworkPicture, can_focus=True):
    """One step of one example's forward pass, backward pass and update."""

    HELP = (
        "One example goes forward through the network to the loss, and its gradient comes back to"
        " every weight. Each step shows its formula, the same formula with the real numbers, and"
        " its place in the diagram. Nodes hold values on the way forward, and gradients on the way"
        " back, where ∇ is the norm of a layer's gradient: watch it shrink through sigmoids, or"
        " stop at a ReLU that is off. Dropout and batch norm act differently in training and in"
        " evaluation mode. A click on the boundary chooses that point. Nothing here changes the"
        " run; pause it to hold the numbers still."
    )
    BAR_KEYS = (
        ("←→", "Step"),
        ("↑↓", "Row"),
        ("n p", "Example"),
        ("m", "Mode"),
        ("esc", "Back"),
        ("b", "Backward pass"),
        ("w", "Worst example"),
        ("r", "New mask"),
    )
    BINDINGS = [
        Binding("right,space,enter", "step(1)", "Next step", tooltip="Go on through the pass"),
        Binding("left", "step(-1)", "Previous step", tooltip="Go back a step"),
        Binding("home", "step(-1000000)", show=False),
        Binding("end", "step(1000000)", show=False),
        Binding("b", "turn", "Backward pass", tooltip="Jump to its start, or back to the example"),
        Binding("down", "row(1)", "Next row", tooltip="Select the next unit or weight"),
        Binding("up", "row(-1)", "Previous row", tooltip="Select the one before"),
        Binding("pagedown", "row(8)", show=False),
        Binding("pageup", "row(-8)", show=False),
        Binding("n", "example(1)", "Next example", tooltip="Stay at this step, with another"),
        Binding("p", "example(-1)", "Previous example", tooltip="Go back to the one before"),
        Binding(
            "m", "mode", "Training or evaluation", tooltip="The mode of dropout and batch norm"
        ),
        Binding("w", "hardest", "Worst example", tooltip="The one with the highest loss"),
        Binding("r", "mask", "New dropout mask", tooltip="Draw other units to drop"),
        Binding("escape", "screen.form", show=False),
    ]

    class Stepped(Message):
        """Another step is on show, or the same one in the other mode."""

        def __init__(self, step: Step, training: bool) -> None:
            super().__init__()
            self.kind, self.layer, self.training = step.kind, step.layer, training

    HAS_BEST = False  # only the last weights have the optimizer's state beside them
    example = Example()
    _place = 0  # among the steps
    # Keys can come before the trace that says which steps there are, so they wait for it.
    _moves: tuple[Callable[[int, list[Step]], int], ...] = ()
    _part: Part | None = None  # the selected row's, if the step has one for it
    # The update of a deep network has thousands of rows, which a key should not write again.
    _explained: tuple[object, Explanation, Trace] | None = None
    _announced: object = None
    _targets: dict[tuple[int, int], Target] = {}

    @property
    def trace(self) -> Trace | None:
        """The numbers on show, once the worker has sent them."""
        content = self._picture.content if self._picture else None
        return content if isinstance(content, Trace) else None

    def make_request(self, width: int, height: int, page: int) -> PictureRequest:
        request = trace_request(self.outline, width, height - 1)
        return request.model_copy(update={"example": self.example})

    def still_serves(self, settings: Settings) -> bool:
        """A trace says which network and example it is of, so it can stay until the next."""
        return True

    def draw_picture(
        self, content: Content, request: PictureRequest, width: int, height: int
    ) -> Text:
        assert isinstance(content, Trace)
        outline, steps = self._outline_of(content), steps_of(content)
        step, explained, cursor = self._position(content)
        way = "backward" if step.is_backward else "forward"
        place = f"{way} {steps.index(step) + 1}/{len(steps)}"
        lines, targets = step_view(
            content, outline, step, explained, cursor, place, self.palette, width, height - 1
        )
        self._targets = {(x, y + 1): target for (x, y), target in targets.items()}
        if self._announced != (shown := (step, content.example, self.has_focus)):
            self._announced = shown
            self.post_message(self.Stepped(step, content.example.training))
        return Text("\n").join([example_line(content, outline, self.when, width), *lines])

    def show_example(self, number: int, validation: bool) -> None:
        """Start again from the first step, with this example."""
        self._place, self._moves = 0, ()
        self._change(number=number, validation=validation, hardest=False)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        """Select the unit, the weight or the row that is under the pointer."""
        if target := self._targets.get((event.x, event.y)):
            self._part = target.part
            self._repaint()
        self.screen.set_focus(self)

    def focus_on_click(self) -> bool:
        """Not before `on_mouse_down`, since the focus lays the view out anew."""
        return False

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self._repaint()

    def action_step(self, by: int) -> None:
        """Go forward or back through the steps."""
        self._move(lambda place, steps: place + by)

    def action_turn(self) -> None:
        """Jump to the start of the backward pass, or from within it to the example."""

        def turned(place: int, steps: list[Step]) -> int:
            turn = [step.is_backward for step in steps].index(True)
            return turn if place < turn else 0

        self._move(turned)

    def _move(self, move: Callable[[int, list[Step]], int]) -> None:
        self._moves = (*self._moves, move)
        self._repaint()

    def action_row(self, by: int) -> None:
        """Select another row of the step."""
        if self.trace:
            _, explained, cursor = self._position(self.trace)
            self._part = explained.rows[min(max(cursor + by, 0), len(explained.rows) - 1)].part
            self._repaint()

    def action_example(self, by: int) -> None:
        """Take the next or the previous example."""
        shown = self.trace.example if self.trace and self.example.hardest else self.example
        self._change(number=shown.number + by, hardest=False)

    def action_hardest(self) -> None:
        """Take the example with the highest loss, whose gradient has the most to show."""
        self._change(hardest=True)

    def action_mode(self) -> None:
        """Switch between training and evaluation mode."""
        self._change(training=not self.example.training)

    def action_mask(self) -> None:
        """Draw new dropout masks."""
        self._change(mask=self.example.mask + 1)

    def _change(self, **changes: int) -> None:
        self.example = self.example.model_copy(update=changes)
        self.redraw()

    def _outline_of(self, trace: Trace) -> Outline:
        return Outline(trace.settings, trace.data, trace.input_names)

    def _position(self, trace: Trace) -> tuple[Step, Explanation, int]:
        """Return the step, what it says, and the row nearest to the selected part."""
        steps = steps_of(trace)
        for move in self._moves:
            self._place = min(max(move(min(self._place, len(steps) - 1), steps), 0), len(steps) - 1)
        step, self._moves = steps[min(self._place, len(steps) - 1)], ()
        subject = id(trace), step, self.size.width
        if not self._explained or self._explained[0] != subject:
            explained = explanation(trace, self._outline_of(trace), step, self.size.width)
            self._explained = subject, explained, trace  # kept, so that no other has its id
        explained = self._explained[1]
        parts = [row.part for row in explained.rows]
        near = [n for n, part in enumerate(parts) if self._part and part[:2] == self._part[:2]]
        return step, explained, parts.index(self._part) if self._part in parts else (near or [0])[0]
