"""The preset browser, in the order of a course."""

from collections.abc import Mapping

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Static
from textual.widgets.option_list import Option

from mlplab.errors import InputError
from mlplab.formatting import counted
from mlplab.lessons.progress import Progress
from mlplab.settings.edit import differences, format_value
from mlplab.settings.presets import Preset
from mlplab.settings.schema import Settings
from mlplab.settings.sweep_plan import plan_table
from mlplab.tui.common.picker import Picker
from mlplab.views.lessons import chapter_of, lesson_parts
from mlplab.views.text import plain


class PresetBrowser(Picker):
    """The presets, each beside its lesson. It returns the name of one that can be loaded."""

    KEYS = "↑↓ · enter load · esc close"
    HELP = (
        "The presets make a short course, from the top down. Load one with Enter, and its lesson"
        " leads you step by step. ✓ marks those that you have finished. Typing narrows the list by"
        " name. A folder of lessons comes first, then the presets that you have saved."
    )

    def __init__(self, presets: Mapping[str, Preset | InputError], current: str) -> None:
        self.presets = presets
        self.progress = {
            name: Progress(preset) for name, preset in presets.items() if isinstance(preset, Preset)
        }
        super().__init__("Presets", list(presets), current)
        self.about = Static()

    def contents(self) -> ComposeResult:
        with Horizontal():
            with Vertical(id="names"):
                yield from super().contents()
            yield VerticalScroll(self.about, id="about", can_focus=False)

    def entries(self, names: list[str]) -> list[Option]:
        """Return the options under their chapters, unless a search has changed the order."""
        if names != self.names:
            return super().entries(names)
        options, last = [], None
        for name in names:
            preset = self.presets[name]
            chapter = chapter_of(preset) if isinstance(preset, Preset) else "Cannot be read"
            if chapter != last:
                options.append(Option(plain(chapter), disabled=True))
            options.append(Option(self._mark(name) + plain(name), name))
            last = chapter
        return options

    def choose(self, name: str | None) -> None:
        if name and isinstance(self.presets[name], Preset):
            super().choose(name)

    def on_mount(self) -> None:
        self._describe()

    def on_input_changed(self) -> None:  # type: ignore[override]
        self.call_later(self._describe)

    def on_option_list_option_highlighted(self) -> None:
        self._describe()
        if self.options.highlighted == 1:
            self.options.scroll_home(animate=False)  # to show the first chapter's name too

    def _mark(self, name: str) -> Text:
        """A tick for a finished lesson, and a cross for a file that cannot be read."""
        if name not in self.progress:
            return Text.assemble(("✗ ", "red"))
        return Text.assemble(("✓ " if self.progress[name].finished else "  ", "green"))

    def _describe(self) -> None:
        preset = self.presets.get(self.highlighted or "")
        if preset is None:
            self.about.update(Text("No preset has that name.", "dim"))
        elif isinstance(preset, InputError):
            self.about.update(Text.assemble(plain(str(preset), "red")))
        else:
            self.about.update(_about(preset, self.progress[self.highlighted or ""]))


def _about(preset: Preset, progress: Progress) -> Group:
    shown = {"data.source", "model.hidden", *differences(Settings(), preset.settings)}
    values = {key: value for key, value in preset.settings.flat().items() if key in shown}
    if preset.sweep:
        values |= {
            f"sweep {key}": value for key, value in plan_table(preset.sweep).items() if value
        }
    settings = Table.grid(padding=(0, 2))
    for key, value in values.items():
        settings.add_row(Text(key, "dim"), plain(format_value(value)))
    title = Text.assemble(plain(preset.name, "bold"))
    if progress.steps:
        title.append(f"  {progress.met_count} of {counted(len(progress.steps), 'goal')} met", "dim")
    return Group(Text("\n\n").join([title, *lesson_parts(preset)]), "", settings)
