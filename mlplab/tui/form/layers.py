"""The network's layers as an editable table, with their shapes and parameter counts."""

from collections.abc import Sequence
from typing import Any

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from mlplab.data.sources import SourceShape
from mlplab.errors import InputError
from mlplab.formatting import short_count
from mlplab.settings.edit import change
from mlplab.settings.keys import keys
from mlplab.settings.schema import MAX_LAYERS, ModelSettings, Settings
from mlplab.tui.common.actions import key_for
from mlplab.tui.form.fields import ChoiceField, Edited, Field, TextField

LAYER_KEYS = ("model.hidden", "model.activation", "model.dropout")

_NEW_LAYER = (64, "relu", 0.0)
_OTHER_LINES = 4  # the heading, the input, the output and the buttons
_SHAPE_FROM = 44  # the width at which there is room for each layer's shape
_PARAMS_FROM = 36  # and for the word "params"


class LayerRow(Widget):
    """One hidden layer's fields. It draws its own number and sizes, to save widgets."""

    def __init__(self, values: Sequence[Any]) -> None:
        super().__init__()
        kinds: tuple[type[Field], ...] = (TextField, ChoiceField, TextField)
        self.fields = [
            kind(keys()[name], value).add_class(name.removeprefix("model."), update=False)
            for kind, name, value in zip(kinds, LAYER_KEYS, values, strict=True)
        ]
        self._words = "", ""

    def compose(self) -> ComposeResult:
        yield from self.fields

    def render(self) -> Content:
        number, sizes = self._words
        return Content(number + sizes.rjust(self.size.width - len(number)))

    def describe(self, number: int, sizes: str) -> None:
        """Set the layer's number, and the sizes shown at its right."""
        if self._words != (words := (str(number), sizes)):
            self._words = words
            self.refresh()

    def get(self) -> list[Any]:
        """Return the width, the activation and the dropout."""
        return [field.get() for field in self.fields]

    def put(self, values: Sequence[Any]) -> None:
        """Show a width, an activation and a dropout."""
        for field, value in zip(self.fields, values, strict=True):
            field.put(value)


class LayerTable(VerticalGroup):
    """A row of fields for each hidden layer, between the input and the output."""

    def __init__(self, model: ModelSettings) -> None:
        super().__init__()
        self.rows = list(map(LayerRow, _layers(model)))
        self.current: LayerRow | None = None  # the one that last had the focus
        self._top, self._bottom = Static(classes="top"), Static(classes="bottom")
        self._sized: tuple[ModelSettings, SourceShape | None] = model, None

    @property
    def line_count(self) -> int:
        """The number of lines that the table needs."""
        return len(self.rows) + _OTHER_LINES

    def compose(self) -> ComposeResult:
        yield from (self._top, *self.rows, self._bottom)
        markup = "  ".join(
            f"[@click=screen.layers('{edit}')][b]{key_for(f'layers({edit!r})')}[/b] {edit}[/]"
            for edit in ("add", "remove")
        )
        yield Static(Content.from_markup(f"{markup}  [b]⇧↑↓[/b] move"), classes="buttons")

    def load(self, model: ModelSettings) -> None:
        """Show a model's layers. Existing rows are reused, so the focus can stay where it is."""
        layers = _layers(model)
        if len(layers) != len(self.rows):
            added = list(map(LayerRow, layers[len(self.rows) :]))
            self.remove_children(self.rows[len(layers) :])
            self.mount_all(added, before=self._bottom)
            self.rows = self.rows[: len(layers)] + added
            self.current = self.current if self.current in self.rows else None
        for row, layer in zip(self.rows, layers, strict=True):
            row.put(layer)

    def values(self) -> dict[str, Any]:
        """Return the layers' settings by dotted key, with one value where all layers agree."""
        hidden, *others = ([row.fields[column].get() for row in self.rows] for column in range(3))
        values: dict[str, Any] = {LAYER_KEYS[0]: hidden}
        for name, each in zip(LAYER_KEYS[1:], others, strict=True):
            shared = each[0] if each else keys()[name].default
            agree = all(value == shared for value in each) and not isinstance(shared, list)
            values[name] = shared if agree else each
        return values

    def field_at_fault(self, key: str) -> Field | None:
        """Return the first cell of a column that is invalid by itself, or else its first cell."""
        cells = [row.fields[LAYER_KEYS.index(key)] for row in self.rows]
        for cell in cells:
            try:
                change(Settings(), {"model.hidden": [1], key: [cell.get()]})
            except InputError:
                return cell
        return cells[0] if cells else None

    def show_sizes(self, model: ModelSettings, shape: SourceShape | None) -> None:
        """Show shapes and parameter counts. `shape` is None until the data's size is known."""
        self._sized = model, shape
        inputs, outputs = shape or (0, 0)
        widths = [str(width or "?") for width in (inputs, *model.hidden, outputs)]
        counts = model.parameter_counts(inputs or 1, outputs or 1)  # shown as ? if unknown
        roomy = self.size.width >= _SHAPE_FROM
        sizes = []
        for index, count in enumerate(counts):
            matrix = "×".join(widths[index : index + 2])
            parameters = "?" if "?" in matrix else short_count(count)
            sizes.append(f"{matrix} {parameters:>6}" if roomy else parameters)
        for index, (row, size) in enumerate(zip(self.rows, sizes, strict=False)):
            row.describe(index + 1, size)
            for field in row.fields:
                field.context = f"Layer {index + 1}: {widths[index]} → {widths[index + 1]}."
        title = "shape params" if roomy else "params" if self.size.width >= _PARAMS_FROM else "size"
        heading = self._line("    units activation  dropout", title)
        heading.stylize("dim")
        self._top.update(heading + "\n" + self._line(f"in  {widths[0]}", ""), layout=False)
        self._bottom.update(self._line(f"out {widths[-1]}", sizes[-1]), layout=False)

    def on_resize(self) -> None:
        self.show_sizes(*self._sized)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget.parent in self.rows:
            self.current = event.widget.query_ancestor(LayerRow)

    async def action_add(self) -> None:
        """Add a copy of the current layer after it."""
        if len(self.rows) >= MAX_LAYERS:
            self.notify(f"A network has at most {MAX_LAYERS} hidden layers.")
            return
        place = self._place + 1
        row = LayerRow(self.rows[place - 1].get() if self.rows else _NEW_LAYER)
        mounted = self.mount(row, after=self.rows[place - 1] if self.rows else self._top)
        self.rows.insert(place, row)
        await mounted
        self._focus_row(row)

    async def action_remove(self) -> None:
        """Remove the current layer."""
        if self.rows:
            place = self._place
            row = self.rows.pop(place)
            self._focus_row(self.rows[min(place, len(self.rows) - 1)] if self.rows else None)
            await row.remove()

    def action_up(self) -> None:
        """Move the current layer towards the input."""
        self._swap(self._place, self._place - 1)

    def action_down(self) -> None:
        """Move the current layer towards the output."""
        self._swap(self._place, self._place + 1)

    @property
    def _place(self) -> int:
        return self.rows.index(self.current) if self.current else len(self.rows) - 1

    def _swap(self, here: int, there: int) -> None:
        if self.rows and 0 <= there < len(self.rows):
            moved, displaced = self.rows[here].get(), self.rows[there].get()
            self.rows[here].put(displaced)
            self.rows[there].put(moved)
            self._focus_row(self.rows[there])

    def _focus_row(self, row: LayerRow | None) -> None:
        self.current = row
        if row:
            self.screen.set_focus(row.fields[0])
        self.post_message(Edited())

    def _line(self, left: str, right: str) -> Text:
        right = right if len(left) + len(right) < self.size.width else ""
        line = Text(left + right.rjust(self.size.width - len(left)), no_wrap=True, overflow="crop")
        line.stylize("dim", 0, 3)
        line.stylize("dim", len(left))
        return line


def _layers(model: ModelSettings) -> list[tuple[int, str, float]]:
    return [(layer.width, layer.activation, layer.dropout) for layer in model.layers]
