"""The dialog that shows how a table will be read, and sets its target, roles and split."""

from functools import partial
from typing import Any, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static
from textual.worker import Worker

from mlplab.data.tables.preview import Preview
from mlplab.errors import InputError
from mlplab.runs.events import TableReading
from mlplab.settings.edit import change
from mlplab.settings.schema import DataSettings, Settings
from mlplab.tui.common.actions import Action, bindings
from mlplab.tui.common.dialog import Dialog, Question, ask
from mlplab.tui.common.input_queue import READING
from mlplab.tui.common.picker import Picker
from mlplab.tui.common.subprocesses import run_module
from mlplab.tui.common.toasts import errors_shown
from mlplab.tui.tables.column_table import ColumnTable
from mlplab.views.text import plain

_ACTIONS = (
    Action("space", "role", "Role", "Choose how the highlighted column is used"),
    Action("t", "target", "Target", "Choose the column to predict"),
    Action("s", "split", "Split", "Choose how rows are held out for validation and test"),
    Action("enter,f5", "train", "Train", "Train on the table as it is read here"),
)
# Each answer names the list of the data settings that the column goes into, if any.
_ROLES = {
    "Input, as it is read": "",
    "Category, even if it holds numbers": "categories",
    "Left out": "ignore",
    "Kept, even if it looks like an id or text": "keep",
}
_TASKS = {
    "Decide from its values": "auto",
    "Classification: each value is a class": "classification",
    "Regression: the values are amounts": "regression",
}
_SPLITS = {
    "Decide from the data": "auto",
    "At random": "random",
    "By group, such as a patient or a shop": "group",
    "By time, holding out the latest rows": "time",
}


class ColumnsResult(NamedTuple):
    """What the user did in the columns dialog."""

    settings: Settings
    recipe: dict[str, Any]  # changes that suit the table's size and task; none if it was not read
    train: bool
    error: InputError | None  # why the table cannot be read


class ColumnsDialog(Dialog[ColumnsResult]):
    """A dialog that reads the table again after each choice, and returns the changed settings."""

    HELP = (
        "How each column of the table is read: as the target, a number, a date or a category, or"
        " left out. The range of an input is that of the training rows. Your choices go into the"
        " Data panel, which also has the settings for the file's format. Tab moves to the notes,"
        " to scroll them."
    )
    AUTO_FOCUS = "ColumnTable"
    BINDINGS = [*bindings(_ACTIONS), Binding("escape", "dismiss", "Close")]
    KEYS = "↑↓ · space role · t target · s split · enter train · esc form"

    def __init__(self, settings: Settings) -> None:
        super().__init__("Columns")
        self.settings = settings
        self.table, self.notes = ColumnTable(), Static()
        self._preview: Preview | None = None  # of the settings as they are now
        self._names: list[str] = []  # of the columns, in the file's order where that is known
        self._reader: Worker[None] | None = None
        self._train_when_read = False

    def contents(self) -> ComposeResult:
        yield self.table
        yield VerticalScroll(self.notes)

    def on_mount(self) -> None:
        self._start_reading(self.settings.data)

    def action_role(self) -> None:
        """Ask how the highlighted column is to be used; or for the target, which task it sets."""
        if not (column := self.table.current):
            return
        words = f"{column.role.capitalize()}: {column.detail}"
        if column.role == "target":
            question = Question(column.name, words, _TASKS, current=self.settings.data.task)
            ask(self, question, lambda task: self._change({"data.task": task}))
        else:
            roles = (role for role in _ROLES.values() if role)
            now = next((role for role in roles if self._is_listed(column.name, role)), "")
            question = Question(column.name, words, _ROLES, current=now)
            ask(self, question, lambda role: self._change(self._role_changes(column.name, role)))

    def action_target(self) -> None:
        """Ask for the column to predict."""
        if self._names:
            current = self.settings.data.target or self._names[-1]
            ask(self, Picker("The column to predict", self._names, current), self._set_target)
        else:  # the table was refused, perhaps for its target; without one, its names come back
            self._start_reading(self.settings.data.model_copy(update={"target": ""}))

    def action_split(self) -> None:
        """Ask how rows are held out, and then by which column."""

        def set_split(kind: str, column: str = "") -> None:
            self._change({"data.split": kind, "data.split_by": column})

        def ask_for_column(kind: str) -> None:
            if kind in ("auto", "random"):
                set_split(kind)
                return
            names = [one.name for one in self.table.columns if one.role != "target"]
            highlighted = self.table.current.name if self.table.current else ""
            picker = Picker(f"The column with the {kind}", names, data.split_by or highlighted)
            ask(self, picker, partial(set_split, kind))

        data = self.settings.data
        words = "Held-out rows should differ from the training rows as new data will."
        if self.table.columns:
            ask(self, Question("Split", words, _SPLITS, current=data.split), ask_for_column)

    def action_train(self) -> None:
        """Close and train, as soon as the table has been read and its recipe is known."""
        if self._preview is None:
            self._train_when_read = True
        elif self._preview.reading:
            self._close(train=True)
        elif self._preview.names:
            self.action_target()
        else:
            self._close(train=not self._preview.key)  # or the form shows the setting at fault

    async def action_dismiss(self, result: ColumnsResult | None = None) -> None:
        self._close(train=False)

    def _close(self, train: bool) -> None:
        preview = self._preview or Preview()
        error = InputError(preview.problem, preview.key) if preview.problem else None
        self.dismiss(ColumnsResult(self.settings, preview.recipe, train, error))

    def _set_target(self, name: str) -> None:
        data = self.settings.data
        changes = self._role_changes(name, "") | {"data.target": name}
        if data.target and not self._refers_to(data.target, name):
            changes["data.task"] = "auto"  # it was chosen for the other column
        if self._refers_to(data.split_by, name):
            changes |= {"data.split": "auto", "data.split_by": ""}
        self._change(changes)

    def _role_changes(self, name: str, role: str) -> dict[str, Any]:
        """Return the changes that put a column in the list `role`, and in no other."""
        changes = {}
        for key in filter(None, _ROLES.values()):
            listed = getattr(self.settings.data, key)
            others = [entry for entry in listed if not self._refers_to(entry, name)]
            changes[f"data.{key}"] = [*others, name] if key == role else others
        return changes

    def _is_listed(self, name: str, key: str) -> bool:
        return any(self._refers_to(entry, name) for entry in getattr(self.settings.data, key))

    def _refers_to(self, entry: str, name: str) -> bool:
        """Whether a setting's entry means this column. It may differ in case or spacing."""
        if not entry or entry in self._names:
            return entry == name
        from mlplab.data.tables.cells import name_key  # Arrow is slow to load

        return name_key(entry) == name_key(name)

    def _change(self, changes: dict[str, Any]) -> None:
        with errors_shown(self):
            self.settings = change(self.settings, changes)
            self._start_reading(self.settings.data)

    def _start_reading(self, data: DataSettings) -> None:
        # With no target a question follows, and keys that are typed ahead are the answer to it.
        group = "default" if data.target else READING
        if self._reader:
            self._reader.cancel()
        self._preview, self._train_when_read = None, False
        self.notes.update(plain(f"Reading {data.source}…", "dim"))
        self._reader = self.run_worker(self._read(data), group=group)

    async def _read(self, data: DataSettings) -> None:
        self._preview = preview = await read_preview(data)
        if preview.reading:
            names = [one.name for one in preview.reading.columns]
            self._names = self._names if set(names) == set(self._names) else names
            self.table.fill(preview.reading.columns)
            self.notes.update(_notes(preview.reading))
        elif preview.names:
            self._names = preview.names
            self.notes.update("Press t to choose the column to predict.")
        else:  # any earlier columns stay listed, so that the choice can be taken back
            self.notes.update(plain(preview.problem, "red"))
        if self.is_active and (preview.names or (preview.reading and self._train_when_read)):
            self.action_train()


def _notes(reading: TableReading) -> Text:
    """Return how the rows are split, and then whatever was skipped or assumed."""
    split = plain(f"{reading.rows:,} rows. {reading.split}")
    return Text("\n").join([split, *(plain(note, "yellow") for note in reading.notes)])


async def read_preview(data: DataSettings) -> Preview:
    """Read a table in another process, and return its columns and its recipe."""
    done = await run_module("mlplab.data.tables.preview", stdin=data.model_dump_json())
    if done.returncode:
        return Preview(problem="The table could not be previewed. Training will say why.")
    return Preview.model_validate_json(done.stdout)
