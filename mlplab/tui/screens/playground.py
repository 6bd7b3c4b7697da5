"""The one screen: the form beside the views, and the actions that join them."""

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
from mlplab.runs.commands import Command, Pause
from mlplab.runs.run import Run
from mlplab.settings.presets import Preset
from mlplab.settings.schema import Settings
from mlplab.tui.actions import bindings, playground_keys
from mlplab.tui.controls import Controls
from mlplab.tui.screens.question import Question
from mlplab.tui.trainer import Trainer
from mlplab.tui.undo import Draft, Undo
from mlplab.tui.widgets.curves import Curves
from mlplab.tui.widgets.diagnosis import Diagnosis
from mlplab.tui.widgets.form import Form
from mlplab.tui.widgets.hint import Hint
from mlplab.tui.widgets.key_bar import KeyBar
from mlplab.tui.widgets.probes import Layers
from mlplab.tui.widgets.run_view import RunView
from mlplab.tui.widgets.status import Status
from mlplab.tui.widgets.steer import SteerPanel
from mlplab.tui.widgets.view_area import ViewArea
from mlplab.views.text import duration, printable

_EAGER_SECONDS = 0.02  # between looks at a run that has no curve yet
_FRAME_SECONDS = 0.25
_ANSWER_SECONDS = 0.05  # in which a worker acts on a command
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
        self.controls = Controls(trainer)
        self._next_poll: Timer | None = None

    def compose(self) -> ComposeResult:
        self.form = Form(self.preset.settings)
        self.steer_panel, self.undo = SteerPanel(), Undo(Draft(self.preset, self.form.settings))
        yield Status()
        with Horizontal(id="body"):
            yield self.form
            yield self.steer_panel
            with Vertical(id="results"):
                yield ViewArea()
                with Container(id="health"):
                    yield Diagnosis()
                    yield Layers(id="probes")
        yield Hint()
        yield KeyBar(playground_keys(training=False, f5="Train", paced=True))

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
        if (before := self.trainer.running) and before.id != run.id:
            self.trainer.let_go()  # or F5 would wait behind it
        self.load(Preset(run.name, "", run.settings))
        self.trainer.watch(run)
        self._show()
        self._poll()

    def forget(self, id: str) -> None:
        self.trainer.forget(id)
        self._show()

    def compare(self, before: Run, after: Settings) -> None:
        """Draw `before` behind the next run of these settings."""
        self.trainer.compare(before, after)
        if not any(curves.region.area for curves in self.query(Curves)):
            self.query_one(ViewArea).action_select("Curves")

    def action_train(self) -> None:
        settings, run = self.form.checked(), self.trainer.running
        if settings is None:
            self.remove_class("-no-form")
        elif run is None or run is self.trainer.stopping:
            self._train(settings)
        elif run.settings == settings:
            if run.started:  # before that, a second F5 is only impatience
                self.action_steer("pause")
        elif (spent := sum(epoch.seconds for epoch in run.epochs)) < _PRECIOUS_SECONDS:
            self._train(settings, self.trainer.stop)
        else:
            answers = {
                "Stop it, and train the new settings": lambda: self._train(
                    settings, self.trainer.stop
                ),
                "Train both": lambda: self._train(settings, self.trainer.let_go),
                "Cancel": None,
            }
            words = f"{run.name} has been training for {duration(spent)}."
            self.app.push_screen(Question("Train", words, answers))

    def action_stop(self) -> None:
        with self._errors_shown():
            self.trainer.stop()

    def action_steer_panel(self) -> None:
        if self.has_class("-steering"):
            self.action_form()
        else:
            self.remove_class("-no-form").add_class("-steering")
            self.set_focus(self.steer_panel)

    def action_steer(self, verb: str) -> None:
        run = self.trainer.running
        with self._errors_shown():
            if verb == "speed":
                self.trainer.set_paced(not self.trainer.watched.paced)
            elif verb == "more":
                self.controls.more_epochs(self.steer_panel.take())
            elif run and verb == "pause":
                self.controls.pause_or_play(run)
            elif run:
                self.controls.step(run, whole_epoch=verb == "epoch")
            elif settings := self.form.checked():
                self._train(settings, first=() if verb == "pause" else (Pause(),))
        self._show()
        self._poll_in(_ANSWER_SECONDS)

    def on_steer_panel_turned(self) -> None:
        if self.trainer.running:
            with self._errors_shown():
                self.controls.steer(self.steer_panel.take())
            self._poll_in(_ANSWER_SECONDS)

    def action_undo(self) -> None:
        # What is half typed is no step yet, so it goes first.
        self._restore(self.undo.present if self.form.error else self.undo.back(), "undo")

    def action_redo(self) -> None:
        self._restore(self.undo.forward(), "redo")

    def action_open(self, name: str, *arguments: object) -> None:
        import_module(f"mlplab.tui.screens.{name}").show(self, *arguments)

    def action_next_view(self) -> None:
        self.query_one(ViewArea).step()

    async def action_view(self, action: str) -> None:
        await self.query_one(ViewArea).run_action(action)

    def action_log_scale(self) -> None:
        self.query_one(ViewArea).action_select("Curves")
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
        self.remove_class("-no-form", "-steering")
        self.form.take_focus()

    def action_hide_form(self) -> None:
        if self.has_class("-no-form"):
            self.action_form()
        else:
            self.set_focus(None)
            self.add_class("-no-form").remove_class("-steering")

    async def action_layers(self, edit: str) -> None:
        self.remove_class("-no-form", "-steering")
        await self.form.table.run_action(edit)

    def on_form_changed(self) -> None:
        self.query_one(ViewArea).sketch(self.form.settings.data)
        self.query_one(Status).name_preset(self.preset.name, self.form.edited)
        self.query_one(Hint).explain(self.focused, self.form.error)
        if not self.form.error:
            self.undo.record(Draft(self.preset, self.form.settings), self.focused)
        self._offer_keys()
        if self.trainer.worker:
            self._warm()

    def on_screen_resume(self) -> None:
        if self.trainer.handed_over:
            self._warm()

    def on_descendant_blur(self) -> None:
        self.set_class(isinstance(self.focused, Diagnosis), "-reading")

    def on_descendant_focus(self) -> None:
        if self.focused and self.form in self.focused.ancestors:
            self.remove_class("-steering")  # as when a field is at fault
        self.on_descendant_blur()
        self.query_one(Hint).explain(self.focused, self.form.error)

    def _describe_preset(self) -> None:
        self.query_one(Diagnosis).introduce(self.preset)

    def _settle_in(self) -> None:
        """What can wait until the first frame is up."""
        self._warm()
        self.run_worker(partial(import_module, "plotext"), thread=True)
        self.action_open("pick_up")
        if self.preset.settings.data.is_table:
            self.action_open("columns")

    def _warm(self) -> None:
        with self._errors_shown():
            self.trainer.preload(self.form.settings.data)

    def _restore(self, draft: Draft | None, verb: str) -> None:
        if draft is None:
            self.notify(f"There is nothing to {verb}.")
            return
        if (draft.preset.name, draft.preset.settings) != (self.preset.name, self.preset.settings):
            self.load(draft.preset)
        self.form.put(draft.settings)

    def _train(
        self,
        settings: Settings,
        make_way: Callable[[], None] = lambda: None,
        first: tuple[Command, ...] = (),
    ) -> None:
        self.undo.seal()
        with self._errors_shown():
            make_way()
            self.trainer.start(settings, self.preset.name, *first)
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
            under_way = run.progress or run.paused_at == 0 or (run.preparing and run.preparing.done)
            pause = _FRAME_SECONDS if under_way else _EAGER_SECONDS
            if run.epochs:
                pause = max(pause, (time.thread_time() - began) / _DRAWING_SHARE)
            self._poll_in(pause)
        else:
            self._warm()

    def _poll_in(self, seconds: float) -> None:
        if self._next_poll:
            self._next_poll.stop()
        self._next_poll = self.set_timer(seconds, self._poll)

    def _show(self) -> None:
        for view in self.walk_children(RunView):
            view.show(self.trainer.watched)
        if run := self.trainer.watched.run:
            self.form.keep_up_with(run.settings)
        self._offer_keys()

    def _offer_keys(self) -> None:
        run, f5 = self.trainer.running, "Train"
        if run and run.started and run.settings == self.form.settings:
            f5 = "Pause" if run.paused_at is None else "Go on"
        watched = self.trainer.watched
        self.query_one(KeyBar).offer(playground_keys(bool(run), f5, watched.paced, watched.faulty))

    @contextmanager
    def _errors_shown(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.notify(printable(str(error)), severity="error", markup=False)
        except OSError as error:
            words = printable(f"Cannot use {error.filename or 'the disk'}: {error.strerror}.")
            self.app.clear_notifications()
            self.notify(words, severity="error", markup=False)
