"""Saving the form as a preset."""

import re
from dataclasses import replace

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Label, Static

from mlplab.errors import InputError
from mlplab.settings.presets import BUILT_IN, Lesson, Preset, save_preset
from mlplab.settings.schema import Settings
from mlplab.tui.common.dialog import Dialog, Question, ask
from mlplab.tui.common.line_input import LineInput
from mlplab.tui.common.toasts import error_message, toast
from mlplab.views.text import plain


class SavePreset(Dialog[Preset]):
    """A dialog that saves settings under a name, and returns the saved preset."""

    BINDINGS = [Binding("up,down", "app.focus_next")]
    KEYS = "enter save · esc close"

    def __init__(self, origin: Preset, settings: Settings) -> None:
        super().__init__("Save as preset")
        self.origin = replace(origin, settings=settings)
        # Under its own name, a copy of a built-in preset would hide the original.
        built_in = (BUILT_IN / f"{origin.name[:60]}.toml").is_file()
        if built_in:  # its lesson need not be true of the copy
            self.origin = replace(self.origin, lesson=Lesson())
        name = " ".join(re.findall(r"\w[\w.-]*", origin.name))[:57]  # it will name a file
        self.name_line = LineInput(f"my-{name}" if built_in else name)
        self.description = LineInput("" if built_in else origin.description, "what to look for")
        self.problem = Static(classes="problem")

    def contents(self) -> ComposeResult:
        yield Label("Name")
        yield self.name_line
        yield Label("Description")
        yield self.description
        yield self.problem

    def on_input_submitted(self) -> None:
        self._save(overwrite=False)

    def _save(self, overwrite: bool) -> None:
        name, description = self.name_line.value.strip(), self.description.value.strip()
        preset = replace(self.origin, name=name, description=description)
        try:
            path = save_preset(preset, overwrite)
        except FileExistsError:
            answers = {"Choose another name": None, "Replace it": True}
            words = f"You already have a preset named {preset.name}."
            ask(self, Question(self.heading, words, answers), self._save)
        except (InputError, OSError) as error:
            self.problem.update(plain(error_message(error)))
        else:
            self.dismiss(replace(preset, path=path))
            toast(self, f"Saved as {path}")
