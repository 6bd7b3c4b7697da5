"""How the form's table will be read, shown before training. Asks for a missing target."""

import asyncio
import sys
from contextlib import suppress
from subprocess import DEVNULL, PIPE
from typing import Any, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from mlplab.data.tables.preview import Preview
from mlplab.errors import InputError
from mlplab.settings.schema import DataSettings
from mlplab.tui.common.dialog import Dialog, ask
from mlplab.tui.common.input_queue import READING
from mlplab.tui.common.picker import Picker
from mlplab.views.columns import reading_view
from mlplab.views.text import plain


class ColumnsResult(NamedTuple):
    """What the user did in the columns dialog."""

    changes: dict[str, Any]  # to the settings, by dotted key
    train: bool
    error: InputError | None  # why the table cannot be read


class ColumnsDialog(Dialog[ColumnsResult]):
    HELP = (
        "How each column of the table is read: as the target, a number, a date or a category, or"
        " left out. Escape goes to the Data panel, where target, ignore, keep and categories"
        " change the reading."
    )
    BINDINGS = [Binding("enter,f5", "proceed")]
    KEYS = "↑↓ · enter train · esc change the settings"

    def __init__(self, data: DataSettings) -> None:
        super().__init__("Columns")
        self.data = data
        self._error: InputError | None = None
        self.body = Static(plain(f"Reading {self.data.source}…", "dim"))

    def contents(self) -> ComposeResult:
        yield VerticalScroll(self.body)

    def on_mount(self) -> None:
        # With no target a question follows, and keys that are typed ahead are the answer to it.
        group = "default" if self.data.target else READING
        self.run_worker(self._read(), group=group)

    def action_proceed(self) -> None:
        self.dismiss(ColumnsResult({"data.target": self.data.target}, True, self._error))

    async def action_dismiss(self, result: ColumnsResult | None = None) -> None:
        self.dismiss(ColumnsResult({"data.target": self.data.target}, False, self._error))

    async def _read(self) -> None:
        preview = await _preview(self.data)
        if preview.reading:
            self.body.update(reading_view(preview.reading))
        elif preview.names:
            self.body.update("Name the column to predict in the Data panel.")
            if self.is_active:  # or a question has come up in front
                names = preview.names
                ask(self, Picker("The column to predict", names, names[-1]), self._set_target)
        else:
            self.body.update(plain(preview.problem, "red"))
            self._error = InputError(preview.problem, preview.key)

    def _set_target(self, target: str) -> None:
        self.data = self.data.model_copy(update={"target": target})
        self.run_worker(self._read())


async def _preview(data: DataSettings) -> Preview:
    command = (sys.executable, "-P", "-m", "mlplab.data.tables.preview")
    process = await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
    )
    try:
        answer, _ = await process.communicate(data.model_dump_json().encode())
    except asyncio.CancelledError:  # the dialog was closed
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        raise
    if process.returncode:
        return Preview(problem="The table could not be previewed. Training will say why.")
    return Preview.model_validate_json(answer)
