"""The half of the playground that starts a run from the form, steers it and keeps up with it."""

import time
from collections.abc import Callable
from functools import partial

from textual.screen import Screen
from textual.timer import Timer

from mlplab.data.sources import SourceShape
from mlplab.errors import InputError
from mlplab.formatting import duration
from mlplab.runs.commands import Command, Pause
from mlplab.settings.presets import Preset
from mlplab.settings.schema import Settings
from mlplab.tui.actions import playground_keys
from mlplab.tui.controls import Controls
from mlplab.tui.screens.question import Question
from mlplab.tui.toasts import problems_shown
from mlplab.tui.trainer import Trainer
from mlplab.tui.undo import Draft, Undo
from mlplab.tui.widgets.form import Form
from mlplab.tui.widgets.key_bar import KeyBar
from mlplab.tui.widgets.run_view import RunView
from mlplab.tui.widgets.steer import SteerPanel

_EAGER_SECONDS = 0.02  # between looks at a run that has no curve yet
_FRAME_SECONDS = 0.25
_ANSWER_SECONDS = 0.05  # in which a worker acts on a command
_DRAWING_SHARE = 0.08  # of one core, at most: the rest is the worker's
_PRECIOUS_SECONDS = 60  # a run that has trained for longer is not stopped without asking


class TrainingScreen(Screen[None]):
    form: Form
    steer_panel: SteerPanel

    def __init__(self, preset: Preset, trainer: Trainer) -> None:
        super().__init__()
        self.preset, self.trainer, self.controls = preset, trainer, Controls(trainer)
        self.undo = Undo(Draft(preset, preset.settings))
        self._next_poll: Timer | None = None

    def forget(self, id: str) -> None:
        self.trainer.forget(id)
        self._show()

    def action_train(self) -> None:
        settings, run = self.form.checked(), self.trainer.running
        if settings is None:
            self.remove_class("-no-form")
        elif run is None or run is self.trainer.stopping:
            self._train(settings)
        elif run.settings == settings and self.trainer.steerable:
            if run.started:  # before that, a second F5 is only impatience
                self.action_steer("pause")
        elif self.trainer.watched.sweep_id:  # cut short, it would be ranked on a poor score
            self._train(settings, self.trainer.unpause)
        elif self.trainer.trains_here and run.seconds < _PRECIOUS_SECONDS:
            self._train(settings, self.trainer.stop)
        else:
            train = partial(self._train, settings)
            answers = {
                "Stop it, and train the new settings": partial(train, self.trainer.stop),
                "Train both": partial(train, self.trainer.unpause),
                "Cancel": None,
            }
            words = f"{run.name} has been training for {duration(run.seconds)}."
            self.app.push_screen(Question("Train", words, answers))

    def action_stop(self) -> None:
        with problems_shown(self):
            self.trainer.stop()

    def action_steer(self, verb: str) -> None:
        run = self.trainer.running
        with problems_shown(self):
            if verb != "speed":
                self.controls.require_steerable()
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
            with problems_shown(self):
                self.controls.steer(self.steer_panel.take())
            self._poll_in(_ANSWER_SECONDS)

    def on_screen_resume(self) -> None:
        if self.trainer.handed_over:
            self._warm()

    def _warm(self) -> None:
        with problems_shown(self):
            self.trainer.preload(self.form.settings.data)

    def _train(
        self,
        settings: Settings,
        make_way: Callable[[], None] = lambda: None,
        first: tuple[Command, ...] = (),
    ) -> None:
        self.undo.seal()
        with problems_shown(self):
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
            if data := run.started and run.started.data:
                self.form.learn_shape(run.settings.data, SourceShape(data.inputs, data.outputs))
        self._offer_keys()

    def _offer_keys(self) -> None:
        run, f5 = self.trainer.running, "Train"
        if run and run.started and self.trainer.steerable and run.settings == self.form.settings:
            f5 = "Pause" if run.paused_at is None else "Go on"
        watched = self.trainer.watched
        self.query_one(KeyBar).offer(playground_keys(bool(run), f5, watched.paced, watched.faulty))
