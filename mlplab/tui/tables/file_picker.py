"""The file picker for a table of the user's own."""

import os
from pathlib import Path

from textual.app import ComposeResult
from textual.widgets import Label

from mlplab.errors import InputError
from mlplab.settings.schema import TABLE_SUFFIXES, names_a_table
from mlplab.storage import typed_path
from mlplab.tui.common.picker import Picker
from mlplab.tui.common.toasts import errors_shown
from mlplab.views.text import plain


class FilePicker(Picker):
    """A list of a folder's tables and folders. It returns the full path of the chosen table."""

    KEYS = "↑↓ · or type a path · enter open · esc close"

    def __init__(self, folder: Path, purpose: str = "Open a table") -> None:
        self.folder, self.purpose = folder.resolve(), purpose
        super().__init__(str(self.folder), _listing(self.folder))

    def contents(self) -> ComposeResult:
        yield Label(self.purpose)
        yield from super().contents()

    def choose(self, name: str | None) -> None:
        with errors_shown(self):
            self._open((self.folder / typed_path(name or self.search.value.strip())).resolve())

    def _open(self, path: Path) -> None:
        """List a folder, or return a table."""
        if path.is_dir():
            self.names, self.folder = _listing(path), path
            self.query_one("#box").border_title = plain(str(path))
            self.search.value = ""
            self.narrow("")
        elif names_a_table(path.name):
            self.dismiss(str(path))
        else:
            raise InputError(f"{path} is no folder, and no table ({', '.join(TABLE_SUFFIXES)}).")


def _listing(folder: Path) -> list[str]:
    """Return the names of a folder's tables, then of its folders, then of its parent."""
    with os.scandir(folder) as entries:
        names = [f"{e.name}/" if e.is_dir() else e.name for e in entries if e.name[0] != "."]
    names.sort(key=str.casefold)
    return [*filter(names_a_table, names), *(name for name in names if name[-1] == "/"), "../"]
