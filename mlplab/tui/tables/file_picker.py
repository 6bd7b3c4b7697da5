"""The file picker for a table of the user's own."""

import os
from pathlib import Path

from mlplab.errors import InputError
from mlplab.settings.presets import table_preset
from mlplab.settings.schema import TABLE_SUFFIXES, names_a_table
from mlplab.storage import typed_path
from mlplab.tui.common.picker import Picker
from mlplab.tui.common.toasts import problems_shown
from mlplab.tui.playground.screen import Playground
from mlplab.tui.tables import columns


class FilePicker(Picker):
    KEYS = "↑↓ · or type a path · enter open · esc close"


def show(playground: Playground) -> None:
    data = playground.form.settings.data
    _open(playground, Path(data.source).parent if data.is_table else Path.cwd())


def _open(playground: Playground, path: Path) -> None:
    """A folder is listed, and a table is loaded."""
    with problems_shown(playground):
        path = path.resolve()
        if path.is_dir():

            def take(name: str) -> None:
                _open(playground, path / typed_path(name))

            playground.app.push_screen(FilePicker(str(path), _listing(path), "", take))
        elif names_a_table(path.name):
            playground.load(table_preset(path))
            columns.show(playground)
        else:
            raise InputError(f"{path} is no folder, and no table ({', '.join(TABLE_SUFFIXES)}).")


def _listing(folder: Path) -> list[str]:
    with os.scandir(folder) as entries:
        names = [f"{e.name}/" if e.is_dir() else e.name for e in entries if e.name[0] != "."]
    names.sort(key=str.casefold)
    return [*filter(names_a_table, names), *(name for name in names if name[-1] == "/"), "../"]
