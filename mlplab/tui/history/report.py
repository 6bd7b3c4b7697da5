"""Writing runs up as an HTML page."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from textual.app import ComposeResult
from textual.widgets import Label, Static

from mlplab.errors import InputError
from mlplab.formatting import counted
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.storage import typed_path
from mlplab.tui.common.dialog import Dialog
from mlplab.tui.common.line_input import LineInput
from mlplab.tui.common.toasts import error_message, toast
from mlplab.views.text import plain


class WriteReport(Dialog[None]):
    """A dialog that asks for a file name, and writes the report on some runs there."""

    HELP = "One HTML page with the settings, curves and findings, and the command that repeats it."
    KEYS = "enter write · esc close"

    def __init__(self, ids: Sequence[str]) -> None:
        super().__init__(f"Report on {counted(len(ids), 'run')}")
        self.ids = ids
        self.path, self.problem = LineInput(f"report-{ids[0]}.html"), Static(classes="problem")

    def contents(self) -> ComposeResult:
        yield from (Label("File"), self.path, self.problem)

    def on_input_submitted(self) -> None:
        self.path.disabled = True
        self.problem.update(plain("Writing…", "dim"))
        self.run_worker(self._write(typed_path(self.path.value.strip()).absolute()))

    async def _write(self, path: Path) -> None:
        try:
            remarks = await asyncio.to_thread(_write, self.ids, path)
        except (InputError, OSError) as error:
            self.problem.update(plain(error_message(error)))
            self.path.disabled = False
            self.path.focus()
        else:
            toast(self, " ".join([f"Wrote {path}.", *remarks]))
            self.dismiss()


def _write(ids: Sequence[str], path: Path) -> list[str]:
    from mlplab.report.writing import write_report

    return write_report([Run(RunFolder.of(id)) for id in ids], path)
