"""Every setting as a field. A setting that is added to the schema appears here by itself."""

from contextlib import suppress
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.message import Message

from mlplab.data.sources import SHAPES, SourceShape, input_names
from mlplab.errors import InputError
from mlplab.settings.edit import change, differences
from mlplab.settings.schema import GENERATED_SOURCES, DataSettings, Settings
from mlplab.tui.form.fields import ChoiceField, Field, TextField
from mlplab.tui.form.layers import LAYER_KEYS, LayerTable
from mlplab.tui.form.panels import Panel

_CHANGES = "train.changes"
_FOLDED = 2  # lines: the title and the summary


class Form(Vertical):
    """The panels of settings. `settings` is the latest valid state, and `error` what is wrong."""

    # With priority, or the panel around a field would take these keys to scroll.
    BINDINGS = [
        Binding("up", "line(-1)", priority=True),
        Binding("down", "line(1)", priority=True),
        Binding("shift+tab", "app.focus_previous", priority=True),
        Binding("tab", "app.focus_next", priority=True),
        Binding("pageup", "panel(-1)", priority=True),
        Binding("pagedown", "panel(1)", priority=True),
    ]

    class Changed(Message):
        """The settings or the error are not what they were."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings  # the latest that were valid
        self.error: InputError | None = None
        self.table = LayerTable(settings.model)
        others = [section for section in Settings.model_fields if section != "model"]
        self.panels = [Panel("model", settings, self.table)]
        self.panels += [Panel(section, settings) for section in others]
        self._rows = {name: row for panel in self.panels for name, row in panel.rows.items()}
        self._recent = sorted(self.panels, key=lambda p: p.section not in ("model", "optimizer"))
        self._loaded = self._values()
        self._last_focused: Field | None = None
        self._at_fault: Field | None = None
        self._run_settings: Settings | None = None  # of the run on show, as last seen
        self._shapes_seen: dict[DataSettings, SourceShape] = {}  # of data that a run has read

    @property
    def edited(self) -> bool:
        """Whether the fields differ from what was last loaded."""
        return self._values() != self._loaded

    def compose(self) -> ComposeResult:
        yield from self.panels

    def on_mount(self) -> None:
        self._read()

    def load(self, settings: Settings) -> None:
        """Start afresh from these settings."""
        self.put(settings)
        self._loaded = self._values()

    def put(self, settings: Settings) -> None:
        """Change the fields, as if the user had."""
        self.table.load(settings.model)
        for name, value in settings.flat().items():
            if name in self._rows:
                self._rows[name].field.put(value)
        self._read()
        self.call_after_refresh(self._keep_focus)

    def copy_steering(self, run: Settings) -> None:
        """Copy a run's steering, so that F5 repeats it, unless the form has been edited since."""
        before, self._run_settings = self._run_settings, run
        newly_steered = before and differences(before, run).keys() == {_CHANGES}
        if newly_steered and run.train.changes and self.settings == before and not self.error:
            self._rows[_CHANGES].field.put(list(run.train.changes))
            self._read()

    def set_data_shape(self, data: DataSettings, shape: SourceShape) -> None:
        """Record how many inputs and outputs a run found in this data."""
        if self._shapes_seen.get(data) != shape:
            self._shapes_seen[data] = shape
            self._show_sizes(self._values())
            self.post_message(self.Changed())

    def checked(self) -> Settings | None:
        """Return the settings; or None, with the focus moved to the field that is wrong."""
        self._read()
        if self.error:
            self.refuse(self.error)
        return None if self.error else self.settings

    def refuse(self, error: InputError) -> None:
        """Show an error, and focus the field that it names."""
        self._show(error)
        if self._at_fault:
            self.screen.set_focus(self._at_fault)

    def take_focus(self) -> None:
        """Focus the field that last had the focus, or the first."""
        fields = [field for line in self._grid() for field in line]
        self.screen.set_focus(self._last_focused if self._last_focused in fields else fields[0])

    def action_line(self, by: int) -> None:
        """Move the focus up or down by a line."""
        grid, focused = self._grid(), self.screen.focused
        for index, line in enumerate(grid):
            if focused in line:
                column = line.index(focused)
                target = grid[(index + by) % len(grid)]
                self.screen.set_focus(target[min(column, len(target) - 1)])
                return

    def action_panel(self, by: int) -> None:
        """Move the focus to the next or the previous panel."""
        here = self.screen.focused.query_ancestor(Panel) if self.screen.focused else self._recent[0]
        panel = self.panels[(self.panels.index(here) + by) % len(self.panels)]
        self.screen.set_focus(panel.grid[0][0])

    def on_edited(self) -> None:
        changes = self._rows[_CHANGES].field
        if self.settings == self._run_settings and not changes.has_focus:
            # This is a new experiment, and the old one's steering would override it part-way.
            changes.put(self._loaded[_CHANGES])
        self._drop_old_rules()
        self._read()
        self._keep_focus()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, TextField | ChoiceField) and event.widget.is_attached:
            self._last_focused = event.widget
            panel = event.widget.query_ancestor(Panel)
            if not panel.has_class("-in-use"):  # :focus-within would repaint it on every move
                self._recent.sort(key=lambda other: other is not panel)
                for other in self.panels:
                    other.set_class(other is panel, "-in-use")
                self._fold()
            if any(event.widget in line for line in panel.grid[:1]):  # with the headings above
                self.call_after_refresh(panel.scroll_home, animate=False)
            else:
                self.call_after_refresh(event.widget.scroll_visible, animate=False)

    def on_resize(self) -> None:
        self._fold()

    def _drop_old_rules(self) -> None:
        """Leave release 0.1's reading and random split behind with the table that they are for."""
        data, values = self.settings.data, self._values()
        if data.rules != "current" and values["data.source"] != data.source:
            self._rows["data.rules"].field.put("current")
            if values["data.split"] == "random":
                self._rows["data.split"].field.put("auto")

    def _grid(self) -> list[list[Field]]:
        return [line for panel in self.panels for line in panel.grid]

    def _keep_focus(self) -> None:
        """Focus another field if the focused one has been removed."""
        fields, focused = [field for line in self._grid() for field in line], self.screen.focused
        gone = self._last_focused not in fields and focused not in fields
        if self.display and (gone or focused is None):
            self.take_focus()

    def _values(self) -> dict[str, Any]:
        return {name: row.field.get() for name, row in self._rows.items()} | self.table.values()

    def _read(self) -> None:
        try:
            self.settings = change(Settings(), self._values())
        except InputError as error:
            self._show(error)
        else:
            self._show(None)

    def _show(self, error: InputError | None) -> None:
        self.error, key = error, error.key if error else None
        if self._at_fault:
            self._at_fault.remove_class("-wrong")
        self._at_fault = self._field_for(key) if key else None
        if self._at_fault:
            self._at_fault.add_class("-wrong")
        values = self._values()
        for panel in self.panels:
            panel.show(values, self.settings, key)
            panel.set_class(bool(key and key.startswith(f"{panel.section}.")), "-wrong")
        self._show_sizes(values)
        self._fold()
        self.post_message(self.Changed())

    def _field_for(self, key: str) -> Field | None:
        if key in LAYER_KEYS:
            return self.table.field_at_fault(key)
        return self._rows[key].field if key in self._rows else None

    def _show_sizes(self, values: dict[str, Any]) -> None:
        """Show the layers' sizes, even while a field in another panel is wrong."""
        with suppress(InputError):
            own = {name: value for name, value in values.items() if name.startswith("model.")}
            model, shape = change(Settings(), own).model, self._shape(values)
            self.table.show_sizes(model, shape)
            if shape and shape.inputs:
                self.panels[0].subtitle(f"{sum(model.parameter_counts(*shape)):,} parameters")
            else:
                self.panels[0].subtitle()

    def _shape(self, values: dict[str, Any]) -> SourceShape | None:
        """Return the data's size as far as it is known, with 0 inputs if only a run can tell."""
        shape = SHAPES.get(values["data.source"])
        if shape is None or values["data.bins"]:  # the bins depend on the values in each column
            unknown = shape._replace(inputs=0) if shape else None
            return self._shapes_seen.get(self.settings.data, unknown)
        if values["data.source"] in GENERATED_SOURCES:
            extra = change(Settings(), {"data.features": values["data.features"]}).data.features
            return shape._replace(inputs=len(input_names(["x"] * shape.inputs, extra)))
        return shape

    def _fold(self) -> None:
        """Open the panel in use, then as many as fit of the others, the latest used first."""
        spare = self.size.height - _FOLDED * len(self.panels)
        heights = dict.fromkeys(self.panels, _FOLDED)
        for panel in self._recent:
            more = panel.line_count + 1 - _FOLDED
            in_use = panel is self._recent[0]
            panel.fold(more > spare and not in_use)
            if more <= spare or in_use:
                heights[panel] += max(min(more, spare), 0)
                spare -= heights[panel] - _FOLDED
        gap = int(spare >= len(self.panels) - 1)
        for panel, height in heights.items():
            panel.styles.height = height
            panel.styles.margin = (0, 0, 0 if panel is self.panels[-1] else gap, 0)
