"""The preset browser."""

from collections.abc import Callable
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Static

from mlplab.errors import InputError
from mlplab.settings.edit import differences, format_value
from mlplab.settings.presets import BUILT_IN, Preset, preset_paths, read_preset
from mlplab.settings.schema import Settings
from mlplab.tui.screens.picker import Picker
from mlplab.tui.screens.playground import Playground
from mlplab.views.text import plain

# These lead the list: what works comes before what is broken on purpose.
_FIRST = ("spirals", "xor", "xor-linear", "sine", "fashion")


def show(playground: Playground) -> None:
    playground.app.push_screen(PresetBrowser(playground.preset, playground.load))


class PresetBrowser(Picker):
    KEYS = "↑↓ · enter load · esc close"

    def __init__(self, current: Preset, load: Callable[[Preset], None]) -> None:
        self.paths = preset_paths()
        names = sorted(self.paths, key=lambda name: _place(self.paths[name]))
        super().__init__("Presets", names, current.name, lambda name: load(self._read(name)))
        self.about = Static()

    def contents(self) -> ComposeResult:
        with Horizontal():
            with Vertical(id="names"):
                yield from super().contents()
            yield VerticalScroll(self.about, id="about", can_focus=False)

    def choose(self, name: str | None) -> None:
        if name and self._describe():
            super().choose(name)

    def on_mount(self) -> None:
        self._describe()

    def on_input_changed(self) -> None:  # type: ignore[override]
        self.call_later(self._describe)

    def on_option_list_option_highlighted(self) -> None:
        self._describe()

    def _read(self, name: str) -> Preset:
        return read_preset(self.paths[name])

    def _describe(self) -> bool:
        """Show the highlighted preset, and say whether it can be loaded."""
        if self.highlighted is None:
            self.about.update(Text("No preset has that name.", "dim"))
            return False
        try:
            self.about.update(_about(self._read(self.highlighted)))
        except InputError as error:
            self.about.update(Text.assemble(plain(str(error), "red")))
            return False
        return True


def _place(path: Path) -> tuple[bool, int]:
    """The user's own presets, then the leading ones, then the rest."""
    return path.parent == BUILT_IN, (*_FIRST, path.stem).index(path.stem)


def _about(preset: Preset) -> Text:
    lines = [plain(preset.name, "bold"), plain(preset.description), Text()]
    shown = {"data.source", "model.hidden", *differences(Settings(), preset.settings)}
    for key, value in preset.settings.flat().items():
        if key in shown:
            lines.append(Text.assemble((f"{key:<22} ", "dim"), plain(format_value(value))))
    return Text("\n").join(lines)
