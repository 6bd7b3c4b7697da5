"""How the form's table will be read, shown before training. Asks for a missing target."""

import asyncio
import sys
from contextlib import suppress
from subprocess import DEVNULL, PIPE

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from mlplab.data.tables.preview import Preview
from mlplab.errors import InputError
from mlplab.settings.edit import change
from mlplab.settings.schema import DataSettings
from mlplab.tui.common.actions import key_for
from mlplab.tui.common.dialog import Dialog
from mlplab.tui.common.input_queue import READING
from mlplab.tui.common.picker import Picker
from mlplab.tui.playground.screen import Playground
from mlplab.views.columns import reading_view
from mlplab.views.text import plain


def show(playground: Playground) -> None:
    if playground.form.settings.data.is_table:
        playground.app.push_screen(Columns(playground))
    else:
        key = key_for("open('table')")
        playground.notify(f"This is for tables of your own. {key} opens one.")


class Columns(Dialog):
    HELP = (
        "How each column of the table is read: as the target, a number, a date or a category, or"
        " left out. Escape goes to the Data panel, where target, ignore, keep and categories"
        " change the reading."
    )
    BINDINGS = [Binding("enter,f5", "proceed")]
    KEYS = "↑↓ · enter train · esc change the settings"

    def __init__(self, playground: Playground) -> None:
        super().__init__("Columns")
        self.playground, self.form = playground, playground.form
        self.body = Static(plain(f"Reading {self.form.settings.data.source}…", "dim"))

    def contents(self) -> ComposeResult:
        yield VerticalScroll(self.body)

    def on_mount(self) -> None:
        # With no target a question follows, and keys that are typed ahead are the answer to it.
        group = "default" if self.form.settings.data.target else READING
        self.run_worker(self._read(), group=group)

    def action_proceed(self) -> None:
        self.dismiss()
        self.playground.action_train()

    async def _read(self) -> None:
        preview = await _preview(self.form.settings.data)
        if preview.reading:
            self.body.update(reading_view(preview.reading))
        elif preview.names and not self.is_active:  # a question has come up in front
            self.body.update("Name the column to predict in the Data panel.")
        elif preview.names:
            names = preview.names
            self.app.switch_screen(Picker("The column to predict", names, names[-1], self._aim))
        else:
            self.body.update(plain(preview.problem, "red"))
            self.form.refuse(InputError(preview.problem, preview.key))

    def _aim(self, target: str) -> None:
        self.form.put(change(self.form.settings, {"data.target": target}))
        show(self.playground)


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
