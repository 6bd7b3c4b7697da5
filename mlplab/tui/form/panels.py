"""One section of the settings as a panel, which folds to a summary when room is short."""

from collections.abc import Callable, Collection
from itertools import groupby
from pathlib import Path
from typing import Any

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalScroll
from textual.widgets import Label, Static

from mlplab.settings.keys import Key, keys
from mlplab.settings.schema import Settings
from mlplab.tui.form.fields import Field, field_for
from mlplab.tui.form.layers import LAYER_KEYS, LayerTable
from mlplab.views.text import plain

_TITLES = {"model": "Network", "train": "Training"}
_MOVING = (
    "↑ ↓ and Tab move from field to field, and PgUp PgDn from panel to panel. Type a number, or"
    " adjust it with ← →, + − or the wheel. Enter lists a field's choices."
)
_HELP = {
    "model": "Each row is a hidden layer. It takes weighted sums of the layer before, and applies"
    " its activation, a non-linear function. Dropout sets a random share of its outputs to 0 during"
    " training. More units fit finer detail, and more layers build on the features before them."
    " With no activation, any number of layers is still a linear model. The row named all sets"
    " every layer at once.",
    "data": "What the network learns from. The examples are split three ways: it trains on the"
    " training set, each epoch is scored on the validation set, and the test set is scored once, at"
    " the end, so that no choice of yours can have been fitted to it.",
    "optimizer": "After each batch, the optimizer steps along the gradient to lower the loss. The"
    " learning rate is the size of that step, and the first thing to tune: too high and the loss"
    " oscillates or diverges, too low and it falls slowly.",
    "train": "An epoch is one pass over the training set, a batch at a time. The seed decides the"
    " initial weights and the order of the examples, so the same settings give the same run."
    " Early stopping ends a run after that many epochs with no better validation loss. Whenever it"
    " ends, a run keeps the weights of its best validation epoch.",
}

# A table has some thirty data settings. These go under headings, after those that no group lists.
_DATA_GROUPS = {
    "Split": "split split_by folds validation test test_file train_size seed",
    "Preprocessing": "normalize bins gap_codes gap_flags date_parts target_scale features augment",
    "File format": "header missing decimal dates separator encoding sheet rules",
}
_GROUP_OF = {f"data.{key}": group for group, names in _DATA_GROUPS.items() for key in names.split()}

_SUMMARIES: dict[str, Callable[[Settings], str]] = {
    "model": lambda s: (
        ", ".join(f"{layer.width} {layer.activation}" for layer in s.model.layers)
        or "no hidden layers"
    ),
    "data": lambda s: (
        f"{s.data.target} from {Path(s.data.source).name}"
        if s.data.is_table and s.data.target
        else f"{Path(s.data.source).name}, scaling {s.data.normalize}"
    ),
    "optimizer": lambda s: f"{s.optimizer.name} at {s.optimizer.lr:g}, {s.optimizer.schedule}",
    "train": lambda s: (
        f"{s.train.epochs:,} epochs, "
        + ("with steering" if s.train.changes else f"batches of {s.train.batch_size:,}")
    ),
}


class FieldRow(HorizontalGroup):
    """A label and a field. They are mounted when first shown, to keep the first frame quick."""

    def __init__(self, key: Key, value: Any) -> None:
        super().__init__()
        self.field = field_for(key, value)

    def show(self, shown: bool) -> None:
        """Show or hide the row."""
        self.display = shown
        if shown and not self.children:
            self.mount(Label(self.field.key.label), self.field)

    def on_click(self) -> None:
        self.field.focus()


class Panel(VerticalScroll, can_focus=False):
    """The fields of one section of the settings."""

    def __init__(self, section: str, settings: Settings, table: LayerTable | None = None) -> None:
        super().__init__(id=section)
        self.section, self.table = section, table
        self.heading = _TITLES.get(section, section.title())
        self.help_title = "Layers" if table else self.heading  # a tab is called Network too
        self.HELP = f"{_HELP[section]}\n\n{_MOVING}"  # type: ignore[misc]
        self.subtitle()
        self.summary = Static(classes="summary")
        values = settings.flat()
        own = [name for name in values if name.startswith(f"{section}.") and name not in LAYER_KEYS]
        names = [name for name in own if name not in _GROUP_OF]
        names += [name for name in _GROUP_OF if name in own]
        self.rows = {name: FieldRow(keys()[name], values[name]) for name in names}
        self.group_labels = {
            _GROUP_OF[name]: Label(_GROUP_OF[name], classes="group")
            for name in names
            if name in _GROUP_OF
        }

    @property
    def grid(self) -> list[list[Field]]:
        """The fields on show, line by line."""
        layers = self.table.grid if self.table else []
        return layers + [[row.field] for row in self.rows.values() if row.display]

    @property
    def first_field(self) -> Field | None:
        """The field to arrive at. Among layers it is the first one's, and not the row `all`."""
        if self.table and self.table.rows:
            return self.table.rows[0].fields[0]
        return self.grid[0][0] if self.grid else None

    @property
    def line_count(self) -> int:
        """The number of lines that the open panel needs."""
        fields = sum(line.display for line in (*self.rows.values(), *self.group_labels.values()))
        return fields + (self.table.line_count if self.table else 0)

    def subtitle(self, *words: str) -> None:
        """Put these words after the panel's title."""
        title = f" {' · '.join([self.heading, *words])} "
        if self.border_title != title:  # setting it repaints the whole panel
            self.border_title = title

    def fold(self, folded: bool) -> None:
        """Show only the summary, or the fields. Folded fields can still take the focus."""
        self.summary.display = folded
        self.styles.overflow_y = "hidden" if folded else "auto"
        if folded:
            self.scroll_y = self.scroll_target_y = 0

    def compose(self) -> ComposeResult:
        yield self.summary
        if self.table:
            yield self.table
        for group, names in groupby(self.rows, _GROUP_OF.get):
            if group:
                yield self.group_labels[group]
            yield from (self.rows[name] for name in names)

    def show(self, shown: Collection[str], valid: Settings) -> None:
        """Show the fields with these keys, and summarise the last valid settings."""
        for name, row in self.rows.items():
            row.show(name in shown)
        groups = {_GROUP_OF.get(name) for name in shown}
        for group, label in self.group_labels.items():
            label.display = valid.data.is_table and group in groups  # only a table has so many
        if (summary := plain(_SUMMARIES[self.section](valid))) != self.summary.content:
            self.summary.update(summary, layout=False)

    def on_click(self) -> None:
        if self.summary.display and self.first_field:
            self.first_field.focus()
