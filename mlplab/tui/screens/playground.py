"""The one screen: the form beside the views, and the actions that join them."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module

from textual.app import ComposeResult
from textual.containers import Container, Horizontal, Vertical
from textual.reactive import Reactive
from textual.screen import Screen
from textual.timer import Timer
from textual.widget import Widget

from mlplab.errors import InputError
from mlplab.runs.run import Run
from mlplab.settings.presets import Preset
from mlplab.settings.schema import Settings
from mlplab.tui.actions import bindings
from mlplab.tui.screens.question import Question
from mlplab.tui.trainer import Trainer, newest_running
from mlplab.tui.widgets.curves import Curves
from mlplab.tui.widgets.diagnosis import Diagnosis
from mlplab.tui.widgets.form import Form
from mlplab.tui.widgets.hint import Hint
from mlplab.tui.widgets.key_bar import KeyBar
from mlplab.tui.widgets.probes import Layers
from mlplab.tui.widgets.run_view import RunView
from mlplab.tui.widgets.status import Status
from mlplab.tui.widgets.view_area import ViewArea
from mlplab.views.text import duration, printable

_EAGER_SECONDS = 0.02  # between looks at a run that has no curve yet
_FRAME_SECONDS = 0.25
_DRAWING_SHARE = 0.08  # of one core, at most: the rest is the worker's
_PRECIOUS_SECONDS = 60  # a run that has trained for longer is not stopped without asking


class Playground(Screen[None]):
    BINDINGS = bindings()
    AUTO_FOCUS = "Form TextField"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-medium"), (160, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]

    # Textual's own sends the whole screen again whenever the focus moves.
    focused: Reactive[Widget | None] = Reactive(None, repaint=False)

    def __init__(self, preset: Preset, trainer: Trainer) -> None:
        super().__init__()
        self.preset, self.trainer = preset, trainer
        self._next_poll: Timer | None = None

    def compose(self) -> ComposeResult:
        self.form = Form(self.preset.settings)
        yield Status()
        with Horizontal(id="body"):
            yield self.form
            with Vertical(id="results"):
                yield ViewArea()
                with Container(id="health"):
                    yield Diagnosis()
                    yield Layers(id="probes")
        yield Hint()
        yield KeyBar()

    def on_mount(self) -> None:
        self.query_one("#probes").border_title = "Layers"
        self._describe_preset()
        self.call_after_refresh(self._settle_in)

    def load(self, preset: Preset) -> None:
        self.preset = preset
        self.form.load(preset.settings)
        self._describe_preset()

    def follow(self, run: Run) -> None:
        """Show a run that was started elsewhere, with its settings in the form."""
        self.load(Preset(run.name, "", run.settings))
        self.trainer.watch(run)
        self._show()
        self._poll()

    def action_train(self) -> None:
        settings, run = self.form.checked(), self.trainer.running
        if settings is None:
            self.remove_class("-no-form")
        elif run is None or run is self.trainer.stopping:
            self._train(settings)
        elif run.settings == settings:
            self.notify("These settings are training now.")
        elif (spent := sum(epoch.seconds for epoch in run.epochs)) < _PRECIOUS_SECONDS:
            self._train(settings, self.trainer.stop)
        else:
            answers = {
                "Stop it, and train the new settings": lambda: self._train(
                    settings, self.trainer.stop
                ),
                "Train both": lambda: self._train(settings, self.trainer.release),
                "Cancel": None,
            }
            words = f"{run.name} has been training for {duration(spent)}."
            self.app.push_screen(Question("Train", words, answers))

    def action_stop(self) -> None:
        with self._disk_errors_shown():
            self.trainer.stop()

    def action_open(self, name: str) -> None:
        import_module(f"mlplab.tui.screens.{name}").show(self)

    def action_next_view(self) -> None:
        self.query_one(ViewArea).step()

    def action_log_scale(self) -> None:
        self.query_one(Curves).action_log()

    def action_charts(self) -> None:
        curves = self.query_one(Curves)
        if curves.has_focus:
            self.action_form()
        else:
            self.query_one(ViewArea).action_select("Curves")
            self.set_focus(curves)

    def action_diagnosis(self) -> None:
        diagnosis = self.query_one(Diagnosis)
        if diagnosis.has_focus:
            self.action_form()
        else:
            self.set_focus(diagnosis)

    def action_form(self) -> None:
        self.remove_class("-no-form")
        self.form.take_focus()

    def action_hide_form(self) -> None:
        if self.has_class("-no-form"):
            self.action_form()
        else:
            self.set_focus(None)
            self.add_class("-no-form")

    async def action_layers(self, edit: str) -> None:
        self.remove_class("-no-form")
        await self.form.table.run_action(edit)

    def on_form_changed(self) -> None:
        self.query_one(Status).name_preset(self.preset.name, self.form.edited)
        self.query_one(Hint).explain(self.focused, self.form.error)
        if self.trainer.worker:
            self._warm()

    def on_descendant_blur(self) -> None:
        self.set_class(isinstance(self.focused, Diagnosis), "-reading")

    def on_descendant_focus(self) -> None:
        self.on_descendant_blur()
        self.query_one(Hint).explain(self.focused, self.form.error)

    def _describe_preset(self) -> None:
        self.query_one(Diagnosis).introduce(self.preset)

    def _settle_in(self) -> None:
        """What can wait until the first frame is up."""
        self._warm()
        self.run_worker(partial(import_module, "plotext"), thread=True)
        self.run_worker(self._offer_to_pick_up())
        if self.preset.settings.data.is_table:
            self.action_open("columns")

    def _warm(self) -> None:
        with self._disk_errors_shown():
            self.trainer.preload(self.form.settings.data)

    async def _offer_to_pick_up(self) -> None:
        run = await asyncio.to_thread(newest_running)
        if run and self.trainer.watched.run is None:
            words = (
                f"{run.name} (run {run.id}) is still training:"
                f" {len(run.epochs):,} of {run.planned_epochs:,} epochs are done."
            )
            answers = {"Pick it up": lambda: self.follow(run), "Leave it running": None}
            self.app.push_screen(Question("A run is under way", words, answers))

    def _train(self, settings: Settings, make_way: Callable[[], None] = lambda: None) -> None:
        with self._disk_errors_shown():
            make_way()
            self.trainer.start(settings, self.preset.name)
            self._show()
            self._poll()

    def _poll(self) -> None:
        """Runs for as long as a run does, so that an idle playground has no timer at all."""
        if self._next_poll:
            self._next_poll.stop()
        began = time.thread_time()
        try:
            if self.trainer.poll():
                self._show()
        except InputError as refusal:
            self._show()
            self.remove_class("-no-form")
            self.form.refuse(refusal)
        if run := self.trainer.running:
            pause = (
                _FRAME_SECONDS
                if run.progress or (run.preparing and run.preparing.done)
                else _EAGER_SECONDS
            )
            if run.epochs:
                pause = max(pause, (time.thread_time() - began) / _DRAWING_SHARE)
            self._next_poll = self.set_timer(pause, self._poll)
        else:
            self._warm()

    def _show(self) -> None:
        for view in self.walk_children(RunView):
            view.show(self.trainer.watched)

    @contextmanager
    def _disk_errors_shown(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            words = printable(f"Cannot use {error.filename or 'the disk'}: {error.strerror}.")
            self.app.clear_notifications()
            self.notify(words, severity="error", markup=False)
