"""The network's layers as an editable table, with their shapes and parameter counts."""

from collections.abc import Sequence
from contextlib import suppress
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
from mlplab.tui.form.fields import MIXED, ChoiceField, Edited, Field, NumberField

LAYER_KEYS = ("model.hidden", "model.activation", "model.dropout")

_HEADING = "    units activation  dropout"
_NEW_WIDTH = 64
_FIRST_ROWS = 12  # that have their fields from the first frame on
_OTHER_LINES = 4  # the heading, the input, the output and the buttons
_SHAPE_FROM = 44  # the width at which there is room for each layer's shape
_PARAMS_FROM = 36  # and for its number of parameters


class LayerRow(Widget):
    """One hidden layer's fields. It draws its own number and sizes, to save widgets.

    Every mounted widget slows the whole screen, so in a deep network the fields are mounted only
    when their row comes into view, or the focus comes near it.
    """

    def __init__(self, values: Sequence[Any], classes: str = "layer") -> None:
        super().__init__(classes=classes)
        kinds: tuple[type[Field], ...] = (NumberField, ChoiceField, NumberField)
        self.fields = [
            kind(keys()[name], value).add_class(name.removeprefix("model."), update=False)
            for kind, name, value in zip(kinds, LAYER_KEYS, values, strict=True)
        ]
        self._words = "", ""
        self._in_use = False

    def compose(self) -> ComposeResult:
        if self._in_use and not self.children:
            yield from self.fields

    def mount_fields(self) -> None:
        """Mount the fields: now, or along with the row if that is still to come."""
        self._in_use = True
        if self.is_attached and not self.children:
            self.mount_all(self.fields)

    def render(self) -> Content:
        if not self._in_use:
            self.call_later(self.mount_fields)
        number, sizes = self._words
        return Content(number + sizes.rjust(self.size.width - len(number)))

    def describe(self, number: int | str, sizes: str) -> None:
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
    """A row of fields for each hidden layer, and above them a row that sets every layer."""

    def __init__(self, model: ModelSettings) -> None:
        super().__init__()
        self.rows = list(map(LayerRow, _layers(model)))
        self.all = LayerRow([None] * len(LAYER_KEYS), "all")
        self.all.describe("all", "")
        for field in self.all.fields:
            field.context = "All layers."
            if isinstance(field, NumberField):
                field.placeholder = MIXED
        self.current: LayerRow | None = None  # the one that last had the focus
        self._first_layer = _first_layer(model)  # what is added to a network that has none
        self._heading, self._top, self._bottom = Static(), Static(), Static()
        self._sized: tuple[ModelSettings, SourceShape | None] = model, None
        self._mount_reachable()
        self._show_shared()

    @property
    def grid(self) -> list[list[Field]]:
        """The fields on show, line by line."""
        return [row.fields for row in (self.all, *self.rows) if row.display]

    @property
    def line_count(self) -> int:
        """The number of lines that the table needs."""
        return len(self.grid) + _OTHER_LINES

    def compose(self) -> ComposeResult:
        yield from (self._heading, self.all, self._top, *self.rows, self._bottom)
        markup = "  ".join(
            f"[@click=screen.layers('{edit}')]{words} ({key_for(f'layers({edit!r})')})[/]"
            for edit, words in (("add", "Add layer"), ("remove", "Remove"))
        )
        yield Static(Content.from_markup(markup), classes="buttons")

    def load(self, model: ModelSettings) -> None:
        """Show a model's layers. Existing rows are reused, so the focus can stay where it is."""
        layers = _layers(model)
        if len(layers) != len(self.rows):
            added = list(map(LayerRow, layers[len(self.rows) :]))
            self.remove_children(self.rows[len(layers) :])
            self.mount_all(added, before=self._bottom)
            self.rows = self.rows[: len(layers)] + added
            self.current = self.current if self.current in self.rows else None
            self._mount_reachable()
        for row, layer in zip(self.rows, layers, strict=True):
            row.put(layer)
        self._first_layer = _first_layer(model)
        self._show_shared()

    def values(self) -> dict[str, Any]:
        """Return the layers' settings by dotted key, with one value where all layers agree."""
        hidden, *others = ([row.fields[column].get() for row in self.rows] for column in range(3))
        values: dict[str, Any] = {LAYER_KEYS[0]: hidden}
        for name, each, unused in zip(LAYER_KEYS[1:], others, self._first_layer[1:], strict=True):
            shared = each[0] if each else unused
            agree = all(value == shared for value in each) and not isinstance(shared, list)
            values[name] = shared if agree else each
        return values

    def field(self, key: str, layer: int | None) -> Field | None:
        """Return a layer's field, counting from 0; or by default, one that sets every layer."""
        if not self.rows:
            return None
        row = self.all if self.all.display else self.rows[0]
        if layer is not None or key == "model.hidden":
            row = self.rows[min(layer or 0, len(self.rows) - 1)]
        row.mount_fields()
        return row.fields[LAYER_KEYS.index(key)]

    def field_at_fault(self, key: str) -> Field | None:
        """Return the first cell of a column that is invalid by itself, or else its first cell."""
        cells = [row.fields[LAYER_KEYS.index(key)] for row in self.rows]
        for layer, cell in enumerate(cells):
            try:
                change(Settings(), {"model.hidden": [1], key: [cell.get()]})
            except InputError:
                return self.field(key, layer)
        return self.field(key, 0)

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
        if self.size.width < _PARAMS_FROM:
            sizes = [""] * len(sizes)
        for index, (row, size) in enumerate(zip(self.rows, sizes, strict=False)):
            row.describe(index + 1, size)
            for field in row.fields:
                field.context = f"Layer {index + 1}: {widths[index]} → {widths[index + 1]}."
        title = "shape params" if roomy else "params"
        gap = " " if self.size.width < len(_HEADING) else "  "  # beside a scroll bar
        heading = self._line(_HEADING.replace("n  ", f"n{gap}"), title)
        heading.stylize("dim")
        top = self._line(f"in  {widths[0]}", "")
        bottom = self._line(f"out {widths[-1]}", sizes[-1])
        for line, text in ((self._heading, heading), (self._top, top), (self._bottom, bottom)):
            if line.content != text:
                line.update(text, layout=False)

    def on_edited(self, event: Edited) -> None:
        if event.field and event.field in self.all.fields:
            for row in self.rows:
                row.fields[self.all.fields.index(event.field)].put(event.field.get())
        self._show_shared(but=event.field)

    def on_number_field_nudged(self, event: NumberField.Nudged) -> None:
        """Where the layers differ, nudge each from its own value."""
        if event.field in self.all.fields:
            for row in self.rows:
                field = row.fields[self.all.fields.index(event.field)]
                if isinstance(field, NumberField):
                    field.nudge(event.by)
            self.post_message(Edited())  # the fields' own stop here, since they were sent from here

    def on_resize(self) -> None:
        self.show_sizes(*self._sized)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget.parent in self.rows:
            self.current = event.widget.query_ancestor(LayerRow)
            self._mount_reachable()

    async def action_add(self) -> None:
        """Add a copy of the current layer after it."""
        if len(self.rows) >= MAX_LAYERS:
            self.notify(f"A network has at most {MAX_LAYERS} hidden layers.")
            return
        place = self._place + 1
        row = LayerRow(self.rows[place - 1].get() if self.rows else self._first_layer)
        row.mount_fields()
        mounted = self.mount(row, after=self.rows[place - 1] if self.rows else self._top)
        self.rows.insert(place, row)
        await mounted
        self._focus_row(row)

    async def action_remove(self) -> None:
        """Remove the current layer."""
        if self.rows:
            place = self._place
            row = self.rows.pop(place)
            with suppress(InputError, IndexError):  # it may be half typed
                removed = dict(zip(LAYER_KEYS, row.get(), strict=True))
                self._first_layer = _layers(change(Settings(), removed).model)[0]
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

    def _mount_reachable(self) -> None:
        """Mount the fields of the first rows, and of those that a key can move the focus to."""
        around = self.rows[max(self._place - 1, 0) : self._place + 2]
        for row in (self.all, *self.rows[:_FIRST_ROWS], *around, *self.rows[-1:]):
            row.mount_fields()

    def _show_shared(self, but: Field | None = None) -> None:
        """Show in the row `all` what all layers have in common. `but` is being typed in."""
        self.all.display = len(self.rows) > 1
        for column, field in enumerate(self.all.fields):
            each = [row.fields[column].get() for row in self.rows]
            shared = each[0] if each and each.count(each[0]) == len(each) else None
            if field is not but and field.get() != shared:
                field.put(shared)

    def _swap(self, here: int, there: int) -> None:
        if self.rows and 0 <= there < len(self.rows):
            moved, displaced = self.rows[here].get(), self.rows[there].get()
            self.rows[here].put(displaced)
            self.rows[there].put(moved)
            self._focus_row(self.rows[there])

    def _focus_row(self, row: LayerRow | None) -> None:
        self.current = row
        self._mount_reachable()
        if row:
            self.screen.set_focus(row.fields[0])
        self.post_message(Edited())

    def _line(self, left: str, right: str) -> Text:
        right = right if len(left) + len(right) < self.size.width else ""
        line = Text((left + right.rjust(self.size.width - len(left)))[: self.size.width])
        line.stylize("dim", 0, 3)
        line.stylize("dim", len(left))
        return line


def _first_layer(model: ModelSettings) -> Sequence[Any]:
    shared = (model.activation, model.dropout)
    defaults = (keys()[name].default for name in LAYER_KEYS[1:])
    pairs = zip(shared, defaults, strict=True)
    return _NEW_WIDTH, *(default if isinstance(one, tuple) else one for one, default in pairs)


def _layers(model: ModelSettings) -> list[tuple[int, str, float]]:
    return [(layer.width, layer.activation, layer.dropout) for layer in model.layers]
