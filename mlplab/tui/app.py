"""The playground as a program: its theme and palette, and the ways in which it ends."""

import asyncio
import os
import signal
import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

from textual.app import App, SystemCommand
from textual.screen import Screen

from mlplab.settings.presets import Preset, find_preset
from mlplab.tui.actions import ACTIONS
from mlplab.tui.screens.playground import Playground
from mlplab.tui.screens.question import Question
from mlplab.tui.themes import dress
from mlplab.tui.trainer import Trainer, Watched

DEFAULT_PRESET = "spirals"


class PlaygroundApp(App[None]):
    TITLE = "mlplab"
    CSS_PATH = ["playground.tcss", "dialogs.tcss"]

    def __init__(self, preset: Preset | None = None) -> None:
        # Without this, Textual answers NO_COLOR with shades of grey.
        super().__init__(ansi_color=True if os.environ.get("NO_COLOR") else None)
        self.animation_level = "none"  # every frame of an animation would cross the network
        self.trainer = Trainer()
        self.playground = Playground(preset or find_preset(DEFAULT_PRESET), self.trainer)
        dress(self)

    def get_default_screen(self) -> Playground:
        return self.playground

    def on_mount(self) -> None:
        if not self.is_headless:
            for number in (signal.SIGTERM, signal.SIGINT):
                leave = partial(self.exit, return_code=128 + number)
                asyncio.get_running_loop().add_signal_handler(number, leave)

    def on_unmount(self) -> None:
        self.trainer.release()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for one in ACTIONS:
            if screen is self.playground and one.action != "app.command_palette":
                words = f"{one.help} ({one.key_label})" if one.keys else one.help
                yield SystemCommand(one.title, words, partial(screen.run_action, one.action))

    async def action_quit(self) -> None:
        run = self.trainer.running
        if run is None or self.screen.id == "quit":
            self.exit()
            return

        def stop_and_quit() -> None:
            self.trainer.stop()
            self.trainer.watched = Watched()
            self.exit()

        answers = {
            "Quit, and let it carry on": self.exit,
            "Stop it and quit": stop_and_quit,
            "Stay": None,
        }
        words = f"{run.name} is still training. If it carries on, you can pick it up next time."
        self.push_screen(Question("Quit", words, answers, id="quit"))


def play(preset: Preset | None) -> None:
    # A hang-up must end this process even under nohup: Textual would spin on the dead terminal.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    app = PlaygroundApp(preset)
    app.run()
    if run := app.trainer.running:
        print(
            f"Run {run.id} is still training. `mlplab` picks it up again,"
            f" and `mlplab stop {run.id}` stops it.",
            file=sys.stderr,
        )
    if app.return_code:
        sys.exit(app.return_code)
