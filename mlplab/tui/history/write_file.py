"""A dialog that asks for a file's name, and writes that file."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from textual.app import ComposeResult
from textual.widgets import Label, Static

from mlplab.errors import InputError
from mlplab.storage import typed_path
from mlplab.tui.common.dialog import Dialog
from mlplab.tui.common.line_input import LineInput
from mlplab.tui.common.toasts import error_message, toast
from mlplab.views.text import plain


class WriteFile(Dialog[None]):
    """A dialog that calls `write` in a thread, with the path that the user gives.

    `write` returns the sentences to show once it is done, or raises InputError or OSError.
    """

    KEYS = "enter write · esc close"

    def __init__(self, heading: str, name: str, write: Callable[[Path], list[str]]) -> None:
        super().__init__(heading)
        self.write = write
        self.path, self.problem = LineInput(name), Static(classes="problem")

    def contents(self) -> ComposeResult:
        yield from (Label("File"), self.path, self.problem)

    def on_input_submitted(self) -> None:
        self.path.disabled = True
        self.problem.update(plain("Writing…", "dim"))
        self.run_worker(self._write(typed_path(self.path.value.strip()).absolute()))

    async def _write(self, path: Path) -> None:
        try:
            remarks = await asyncio.to_thread(self.write, path)
        except (InputError, OSError) as error:
            words = error_message(error).replace(", or give the command --force", "")
            self.problem.update(plain(words))
            self.path.disabled = False
            self.path.focus()
        else:
            toast(self, " ".join(remarks))
            self.dismiss()
