"""Every setting as a field. A setting that is added to the schema appears here by itself."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup, Vertical
from textual.message import Message
from textual.widget import Widget

from mlplab.data.sources import SHAPES, SourceShape, input_names
from mlplab.errors import InputError
from mlplab.settings.edit import change, differences
from mlplab.settings.keys import keys
from mlplab.settings.schema import GENERATED_SOURCES, TRAITS, DataSettings, Settings
from mlplab.tui.common.toasts import errors_shown
from mlplab.tui.form.buttons import ActionButton
from mlplab.tui.form.fields import ChoiceField, Edited, Field, TextField
from mlplab.tui.form.layers import LAYER_KEYS, LayerTable
from mlplab.tui.form.panels import Panel

_CHANGES = "train.changes"
_FOLDED = 2  # lines: the title and the summary
_BUTTON_LINES = 2
_LEAST_NETWORK_LINES = 7
_MOST_UNTITLED_LINES = 10  # a longer list is hard to read without its titles
_ROOMY = 34  # columns
_MORE = {False: "▸ More settings", True: "▾ Fewer settings"}


class Form(Vertical):
    """The panels of settings. `settings` is the latest valid state, and `error` what is wrong.

    At first it shows the basic settings and any that are off their defaults, so nothing that is
    hidden is unusual.
    """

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

    class SourceChosen(Message):
        """The user chose other data. The form is unchanged, since more must change with it."""

        def __init__(self, source: str) -> None:
            super().__init__()
            self.source = source

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.train_button = ActionButton("train", "▶ Train", "Train the network in the form.")
        self.live_button = ActionButton(
            "live", "Live off", "Live mode trains a small network again after every edit."
        )
        self.more_button = ActionButton(
            "more", _MORE[False], "Show every setting, or only the main and the changed ones."
        )
        self.shows_all = False
        self.locked: frozenset[str] = frozenset()
        self._revealed: set[str] = set()  # the keys on show that are not basic
        self.settings = settings  # the latest that were valid
        self.error: InputError | None = None
        self.table = LayerTable(settings.model)
        others = [section for section in Settings.model_fields if section != "model"]
        self.panels = [Panel("model", settings, self.table)]
        self.panels += [Panel(section, settings) for section in others]
        self._rows = {name: row for panel in self.panels for name, row in panel.rows.items()}
        self._recent = sorted(self.panels, key=lambda p: p.section not in ("model", "optimizer"))
        self.unedited = settings  # as they were loaded
        self._accepted = self._values()  # before the edit that is being made
        self._last_focused: Field | None = None
        self._at_fault: Field | None = None
        self._run_settings: Settings | None = None  # of the run on show, as last seen
        self._shapes_seen: dict[DataSettings, SourceShape] = {}  # of data that a run has read

    @property
    def edited(self) -> bool:
        """Whether the fields differ from what was last loaded."""
        return bool(self.error) or self.settings != self.unedited

    @property
    def shape(self) -> SourceShape | None:
        """The number of inputs and outputs of the valid settings' network, if both are known."""
        shape = self._shape(self.settings.flat())
        return shape if shape and shape.inputs else None

    def compose(self) -> ComposeResult:
        yield HorizontalGroup(self.train_button, self.live_button)
        yield from self.panels
        yield self.more_button

    def on_mount(self) -> None:
        self._read()

    def load(self, settings: Settings) -> None:
        """Start afresh from these settings."""
        self._revealed.clear()
        self.unedited = settings
        self.put(settings)

    def put(self, settings: Settings, but: Widget | None = None) -> None:
        """Change the fields, as if the user had. The field `but` is being typed in, and stays."""
        self.table.load(settings.model)
        for name, value in settings.flat().items():
            if name in self._rows and self._rows[name].field is not but:
                self._rows[name].field.put(value)
        self._read()
        self.call_after_refresh(self._keep_focus)

    def set_locked(self, names: Collection[str]) -> None:
        """Refuse the user's edits to the settings with these keys, and to no others."""
        self.locked = frozenset(names)
        self._mark_locked()

    def require_unlocked(self, names: Collection[str]) -> None:
        """Raise InputError if any of these keys is locked."""
        if locked := [name for name in names if name in self.locked]:
            raise InputError(f"The lesson has locked {locked[0]} for now.", locked[0])

    def show_all(self, shown: bool) -> None:
        """Show every setting that applies, or only the basic and the changed ones."""
        self.shows_all = shown
        self.more_button.say(_MORE[shown])
        self._revealed.clear()
        self._show(self.error)

    def reveal(self, key: str, layer: int | None = None) -> None:
        """Show a setting's field and focus it, even if it has no effect at the moment.

        `layer` counts the hidden layers from 0.
        """
        field = self.table.field(key, layer) if key in LAYER_KEYS else self._rows[key].field
        if field is None:
            raise InputError("The network has no hidden layers. Add one first.")
        self._show(self.error, key)
        self.call_after_refresh(self.screen.set_focus, field)  # it may only now be mounted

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
        last = self._last_focused
        self.screen.set_focus(last if last in self._fields() else self._first_field())

    def focus_first(self) -> None:
        """Focus the first field, and let go of any that was on show only for being in use."""
        self._last_focused = first = self._first_field()

        def focus() -> None:
            self.screen.set_focus(first)
            self._revealed.clear()
            self._show(self.error)

        self.call_later(focus)  # a new layer's row is not mounted yet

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
        here = self.panels.index(self._recent[0])
        others = (self.panels[(here + by * step) % len(self.panels)] for step in (1, 2))
        self.screen.set_focus(next(panel.first_field for panel in others if panel.grid))

    def on_edited(self, event: Edited) -> None:
        values, source = self._values(), self._rows["data.source"].field
        if changed := [name for name in self.locked if values[name] != self._accepted[name]]:
            self.put(self.settings)
            with errors_shown(self):
                self.require_unlocked(changed)
            return
        if event.field is source:
            source.put(self._accepted["data.source"])
            if values["data.source"] != source.get():
                self.post_message(self.SourceChosen(values["data.source"]))
            return
        changes = self._rows[_CHANGES].field
        if self.settings == self._run_settings and not changes.has_focus:
            # This is a new experiment, and the old one's steering would override it part-way.
            changes.put(list(self.unedited.train.changes))
        self._read()
        self._keep_focus()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        # These messages bubble up from different depths, so an old one can arrive last.
        if (
            isinstance(event.widget, TextField | ChoiceField)
            and event.widget is self.screen.focused
        ):
            self._last_focused = event.widget
            panel = event.widget.query_ancestor(Panel)
            if not panel.has_class("-in-use"):  # :focus-within would repaint it on every move
                self._recent.sort(key=lambda other: other is not panel)
                for other in self.panels:
                    other.set_class(other is panel, "-in-use")
                self._fold()
            if any(event.widget in line for line in panel.grid[:2]):  # with the headings above
                self.call_after_refresh(panel.scroll_home, animate=False)
            else:
                self.call_after_refresh(event.widget.scroll_visible, animate=False)

    def on_resize(self) -> None:
        self._show_sizes(self._values())
        self._fold()

    def _first_field(self) -> Field | None:
        return next(panel.first_field for panel in self.panels if panel.grid)

    def _fields(self) -> list[Field]:
        return [field for panel in self.panels for line in panel.grid for field in line]

    def _grid(self) -> list[Sequence[Widget]]:
        fields = (line for panel in self.panels for line in panel.grid)
        return [[self.train_button, self.live_button], *fields, [self.more_button]]

    def _mark_locked(self) -> None:
        layers = (field for row in (*self.table.rows, self.table.all) for field in row.fields)
        for field in (*layers, *(row.field for row in self._rows.values())):
            if (locked := field.key.name in self.locked) != field.has_class("-locked"):
                field.set_class(locked, "-locked")

    def _keys_to_show(self, values: dict[str, Any], wanted: set[str | None]) -> set[str]:
        """A field that has appeared stays, or setting it to its default would make it vanish."""
        wanted = wanted | {
            name for name, row in self._rows.items() if row.field is self.screen.focused
        }
        self._revealed |= {
            name for name in self._rows if name in wanted or values[name] != keys()[name].default
        }
        return {
            name
            for name in self._rows
            if name in wanted
            or (
                (self.shows_all or TRAITS[name].basic or name in self._revealed)
                and TRAITS[name].applies(values)
            )
        }

    def _keep_focus(self) -> None:
        """Focus another field if the focused one has been removed."""
        fields, focused = self._fields(), self.screen.focused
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

    def _show(self, error: InputError | None, also: str | None = None) -> None:
        self.error, key = error, error.key if error else None
        if self._at_fault:
            self._at_fault.remove_class("-wrong")
        self._at_fault = self._field_for(key) if key else None
        if self._at_fault:
            self._at_fault.add_class("-wrong")
        self._accepted = values = self._values()
        shown = self._keys_to_show(values, {key, also})
        self._mark_locked()
        for panel in self.panels:
            panel.show(shown, self.settings)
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
                noun = "parameters" if self.size.width >= _ROOMY else "params"
                self.panels[0].subtitle(f"{sum(model.parameter_counts(*shape)):,} {noun}")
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
        """Share out the lines. Where they are short, titles go first, and then panels fold."""
        room, (network, *others) = self.size.height - _BUTTON_LINES, self.panels
        rest = sum(panel.line_count for panel in others)
        needed = network.line_count + rest + len(self.panels)
        untitled = needed > room >= rest + min(network.line_count + 1, _LEAST_NETWORK_LINES)
        untitled &= rest <= _MOST_UNTITLED_LINES
        if untitled:
            heights = {panel: panel.line_count for panel in others}
            heights[network] = min(network.line_count + 1, room - rest)
        else:
            heights = self._folded_heights(room)
        gap = int(room - needed > len(self.panels))
        for panel, height in heights.items():
            panel.fold(not untitled and height <= panel.line_count and panel is not self._recent[0])
            panel.set_class(untitled and panel is not network, "-untitled")
            panel.styles.height, panel.styles.margin = height, (gap, 0)

    def _folded_heights(self, room: int) -> dict[Panel, int]:
        """Open the panel in use, then as many as fit of the others, the latest used first."""
        spare = room - _FOLDED * len(self.panels)
        heights = dict.fromkeys(self.panels, _FOLDED)
        for panel in self._recent:
            more = panel.line_count + 1 - _FOLDED
            if more <= spare or panel is self._recent[0]:
                heights[panel] += max(min(more, spare), 0)
                spare -= heights[panel] - _FOLDED
        return heights
