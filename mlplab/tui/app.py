"""The playground as a program: its theme and palette, and the ways in which it ends."""

import asyncio
import os
import signal
import sys
import termios
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from textual import events
from textual.app import App
from textual.command import CommandPalette

from mlplab.runs.host import logout_warning
from mlplab.runs.index import summaries
from mlplab.settings.presets import Preset
from mlplab.settings.schema import Settings
from mlplab.tui.common.actions import EVERYWHERE, bindings
from mlplab.tui.common.dialog import Question, ask
from mlplab.tui.common.input_queue import InputQueue, is_from_terminal
from mlplab.tui.playground.palette import PaletteEntries
from mlplab.tui.playground.saved_form import saved_form
from mlplab.tui.playground.screen import Playground
from mlplab.tui.session import Session, Watched
from mlplab.tui.tables.recipe import RecipePreset
from mlplab.tui.themes import apply_themes, save_theme


class PlaygroundApp(App[None]):
    """The Textual app: it owns the session, the main screen and the input queue."""

    TITLE = "mlplab"
    CSS_PATH = [*sorted(Path(__file__).parent.glob("*/*.tcss"))]  # each feature has its own
    BINDINGS = bindings(EVERYWHERE)
    COMMANDS = {PaletteEntries}
    # Textual's selection of text raises when a widget goes from under the pointer, as a toast does.
    # The terminal's own selection, with shift held, works everywhere.
    ALLOW_SELECT = False

    def __init__(self, preset: Preset, edited: Settings | None = None) -> None:
        # Without this, Textual answers NO_COLOR with shades of grey.
        super().__init__(ansi_color=True if os.environ.get("NO_COLOR") else None)
        self.animation_level = "none"  # every frame of an animation would cross the network
        self.session = Session()
        self.playground = Playground(preset, self.session, edited)
        self.input_queue = InputQueue(self, super().on_event)
        apply_themes(self)

    def get_default_screen(self) -> Playground:
        return self.playground

    async def on_event(self, event: events.Event) -> None:
        """Put the terminal's input in the queue. Textual calls this for every event."""
        if is_from_terminal(event):
            self.input_queue.put(event)
        else:
            await super().on_event(event)

    def on_mount(self) -> None:
        self.screen_change_signal.subscribe(self, self.input_queue.screen_changed, immediate=True)
        self.watch(self, "theme", save_theme, init=False)
        if not self.is_headless:
            handle = asyncio.get_running_loop().add_signal_handler
            for number in (signal.SIGTERM, signal.SIGINT):
                handle(number, partial(self.exit, return_code=128 + number))
            # Textual's own answer to SIGCONT, which `timeout` and job schedulers send unasked, is
            # a second reader of keys. With two, it hangs when it quits.
            for number in (signal.SIGTSTP, signal.SIGCONT):
                handle(number, self.call_later, self._suspend, number == signal.SIGTSTP)

    def on_unmount(self) -> None:
        self.session.release()

    def _suspend(self, stop: bool) -> None:
        """Give up the terminal and take it anew, since a shell changes its modes and its screen."""
        with self.suspend():
            if stop:
                signal.raise_signal(signal.SIGSTOP)
            termios.tcdrain(0)  # after `bg`, this stops the process again until `fg`

    async def action_help(self) -> None:
        """Open the help for the current screen, or close it."""
        from mlplab.tui.lessons.help import Help

        if isinstance(self.screen, Help):
            self.pop_screen()
        else:
            self.push_screen(Help(self.screen))

    def action_command_palette(self) -> None:
        """Open the palette, unless it is open under the help: Textual looks only at the top."""
        if not any(isinstance(screen, CommandPalette) for screen in self.screen_stack):
            super().action_command_palette()

    async def action_quit(self) -> None:
        """Quit, after asking what should become of a run that is training."""
        run = self.session.running
        if run is None or self.screen.id == "quit":
            self.exit()
            return

        def stop_and_quit() -> None:
            self.session.stop()
            self.session.watched = Watched()
            self.exit()

        def let_go_and_quit() -> None:
            self.session.unpause()
            run.paused_at = None
            self.exit()

        paused = run.paused_at is not None
        answers: dict[str, Callable[[], None] | None] = {
            "Quit, and let it continue": let_go_and_quit,
            **({"Quit, and leave it paused": self.exit} if paused else {}),
            "Stop it and quit": stop_and_quit,
            "Stay": None,
        }
        state = "paused" if paused else "still training"
        words = f"{run.name} is {state}. Unless you stop it, you can pick it up next time."
        if warning := logout_warning():
            words += f"\n\n{warning}"
        ask(self.screen, Question("Quit", words, answers, id="quit"), lambda leave: leave())


def play(preset: Preset, chosen: Collection[str] = (), restore: bool = False) -> None:
    """Run the playground until it quits, then say what is still training.

    `chosen` are the keys that the user has set, which a bare table's recipe must leave alone.
    With `restore`, it opens on the form as that was last left, if there is one.
    """
    if preset.path is None:
        preset = RecipePreset(**vars(preset), chosen=frozenset(chosen))
    # A hang-up must end this process even under nohup: Textual would spin on the dead terminal.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    app = PlaygroundApp(*saved) if restore and (saved := saved_form()) else PlaygroundApp(preset)
    app.run()
    if notices := _left_training(app.session):
        print(*filter(None, [*notices, logout_warning()]), sep="\n", file=sys.stderr)
    if app.return_code:
        sys.exit(app.return_code)


def _left_training(session: Session) -> list[str]:
    """Return a sentence on each thing that goes on training after the playground has quit."""
    notices = []
    if run := session.running:
        state = "still training" if run.paused_at is None else "paused"
        notices.append(
            f"Run {run.id} is {state}. `mlplab` picks it up again,"
            f" and `mlplab stop {run.id}` stops it."
        )
    busy = {worker.name for worker in session.job_workers if worker.alive}
    if busy and any(one.status == "running" and one.worker in busy for one in summaries()):
        notices.append("A batch of runs is still training. `mlplab` picks it up again.")
    return notices
