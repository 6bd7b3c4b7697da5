"""The part of the main screen that starts a run from the form, steers it and keeps up with it."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from textual.screen import Screen
from textual.timer import Timer

from mlplab.data.sources import SourceShape
from mlplab.errors import InputError
from mlplab.formatting import duration
from mlplab.runs.commands import Command, Pause
from mlplab.settings.presets import Preset
from mlplab.settings.schema import Settings
from mlplab.tui.common.actions import key_for, playground_keys
from mlplab.tui.common.dialog import Question, ask
from mlplab.tui.common.key_bar import KeyBar
from mlplab.tui.common.layout import set_layout
from mlplab.tui.common.run_view import RunView
from mlplab.tui.common.toasts import errors_shown
from mlplab.tui.form.form import Form
from mlplab.tui.form.undo import Draft, Undo
from mlplab.tui.lessons.panel import LessonPanel
from mlplab.tui.playground.live import LiveRuns, is_cheap
from mlplab.tui.playground.saved_form import save_form
from mlplab.tui.playground.steer import SteerPanel
from mlplab.tui.results.diagnosis import Diagnosis
from mlplab.tui.session import Session

_EAGER_SECONDS = 0.02  # between looks at a run that has no curve yet
_FRAME_SECONDS = 0.25
_ANSWER_SECONDS = 0.05  # in which a worker acts on a command
_DRAWING_SHARE = 0.08  # of one core, at most: the rest is the worker's
_LIVE_SECONDS = 0.05  # after an edit, so that a burst of keys starts one run
_LONG_RUN_SECONDS = 60  # a run that has trained for longer is not stopped without asking


class TrainingScreen(Screen[None]):
    """The base of the main screen: it starts runs, polls them, and passes them to the views."""

    form: Form
    steer_panel: SteerPanel
    lesson: LessonPanel

    def __init__(self, preset: Preset, session: Session) -> None:
        super().__init__()
        self.preset, self.session = preset, session
        self.undo = Undo(Draft(preset, preset.settings))
        self.live = False
        self.live_runs = LiveRuns()
        self._next_poll: Timer | None = None
        self._next_live_run: Timer | None = None

    def forget(self, id: str) -> None:
        """Take a run off the screen, if it is the one on show."""
        self.session.forget(id)
        self._show()

    def action_train(self) -> None:
        """Train the form's settings; or pause or continue the run, if it already has them."""
        settings, run = self.form.checked(), self.session.running
        if settings is None:
            set_layout(self, no_form=False)
        elif run is None or run is self.session.stopping:
            self._train(settings)
        elif run.settings == settings and self.session.steerable:
            if run.started:  # before that, a second F5 is only impatience
                self.action_steer("pause")
        elif self.session.watched.sweep_id:  # cut short, it would be ranked on a poor score
            self._train(settings, self.session.unpause)
        elif self.session.trains_here and run.seconds < _LONG_RUN_SECONDS:
            self._train(settings, self.session.stop)
        else:
            train = partial(self._train, settings)
            answers = {
                "Stop it, and train the new settings": self.session.stop,
                "Train both": self.session.unpause,
                "Cancel": None,
            }
            words = f"{run.name} has been training for {duration(run.seconds)}."
            ask(self, Question("Train", words, answers), train)

    def action_live(self) -> None:
        """Switch live mode on or off."""
        self.live = not self.live
        self._train_if_live()
        if self.live and self._is_cheap(self.form.settings):
            self.notify(
                f"Live mode: each edit now trains at once. Press {key_for('live')} to turn it off."
            )
        elif self.live:
            self.notify(
                "Live mode trains only what takes a few seconds, and a table after its first run."
                f" For this one, press {key_for('train')}."
            )

    def on_unmount(self) -> None:
        self.live_runs.delete_all_but([self.session.watched.run])

    def action_stop(self) -> None:
        """Stop the run on show."""
        with errors_shown(self):
            self.session.stop()

    def action_steer(self, verb: str) -> None:
        """Act on the run. `verb` is pause, batch, epoch, more or speed."""
        run = self.session.running
        with errors_shown(self):
            if verb != "speed":
                self.session.require_steerable()
            if verb == "speed":
                self.session.set_paced(not self.session.watched.paced)
            elif verb == "more":
                self.form.require_unlocked(["train.epochs"])
                self.session.more_epochs(self.steer_panel.pop_changes())
            elif run and verb == "pause":
                self.session.pause_or_play(run)
            elif run:
                self.session.step(run, whole_epoch=verb == "epoch")
            elif settings := self.form.checked():
                self._train(settings, first=() if verb == "pause" else (Pause(),))
        self._show()
        self._poll_in(_ANSWER_SECONDS)

    def on_steer_panel_changed(self) -> None:
        if self.session.running:
            with errors_shown(self):
                self.session.steer(self.steer_panel.pop_changes())
            self._poll_in(_ANSWER_SECONDS)

    def on_screen_resume(self) -> None:
        shown, watched = self.steer_panel.watched, self.session.watched
        if (shown.run, shown.testing) != (watched.run, watched.testing):  # as after a deletion
            self._show()
        if self.session.job_workers:
            self._warm()

    def _warm(self) -> None:
        with errors_shown(self):
            self.session.preload(self.form.settings.data)

    def _is_cheap(self, settings: Settings) -> bool:
        shape = self.form.shape if settings == self.form.settings else None
        return is_cheap(settings, shape, self.session.watched.run)

    def _train_if_live(self) -> None:
        """In live mode, train the form's settings as soon as the edits pause."""
        cheap = self.live and self._is_cheap(self.form.settings)
        self.form.live_button.say("Live on" if cheap else "Too big" if self.live else "Live off")
        if self._next_live_run:
            self._next_live_run.stop()
        if cheap and not self.form.error:
            self._next_live_run = self.set_timer(_LIVE_SECONDS, self._train_live)

    def _train_live(self) -> None:
        settings = self.form.settings
        shown, running = self.session.watched.run, self.session.running
        if not self.is_current or (shown and shown.settings == settings):
            return
        if running and not (self.session.trains_here and self._is_cheap(running.settings)):
            return  # only the user stops a run that is worth something
        with errors_shown(self):
            self.session.stop()
            self.live_runs.add(self.session.start(settings, self.preset.name, live=True))
            self._show()
            self._poll()

    def _train(
        self,
        settings: Settings,
        end_previous: Callable[[], None] = lambda: None,
        first: tuple[Command, ...] = (),
    ) -> None:
        self.undo.end_step()
        set_layout(self, code=False)
        save_form(Draft(self.preset, settings))
        with errors_shown(self):
            end_previous()
            self.session.start(settings, self.preset.name, *first)
            self._show()
            self._poll()

    def _poll(self) -> None:
        """Read the run's new events. It repeats until the run ends, so idling needs no timer."""
        if self._next_poll:
            self._next_poll.stop()
        began = time.thread_time()
        try:
            if self.session.poll():
                self._show()
        except InputError as refusal:
            self._show()
            set_layout(self, no_form=False)
            self.form.refuse(refusal)
        if run := self.session.running:
            under_way = run.progress or run.paused_at == 0 or (run.preparing and run.preparing.done)
            pause = _FRAME_SECONDS if under_way else _EAGER_SECONDS
            if run.epochs:
                pause = max(pause, (time.thread_time() - began) / _DRAWING_SHARE)
            self._poll_in(pause)
        else:
            if self.session.experiments:
                self._poll_in(_FRAME_SECONDS)
            self._warm()
            self.live_runs.delete_all_but([self.session.watched.run, self.session.watched.previous])

    def _poll_in(self, seconds: float) -> None:
        if self._next_poll:
            self._next_poll.stop()
        self._next_poll = self.set_timer(seconds, self._poll)

    def _show(self) -> None:
        watched = self.session.watched
        if self.lesson.hides_diagnosis:  # the marks on the curves would give it away
            watched = replace(watched, findings=())
        for view in self.walk_children(RunView):
            view.show(watched)
        if run := self.session.watched.run:
            self.form.copy_steering(run.settings)
            if data := run.started and run.started.data:
                self.form.set_data_shape(run.settings.data, SourceShape(data.inputs, data.outputs))
        self._update_key_bar()
        self._fit_diagnosis()

    @property
    def _is_crowded(self) -> bool:
        """Whether a lesson shares a short screen, so that every line counts."""
        return self.lesson.display and self.has_class("-short")

    def _fit_diagnosis(self) -> None:
        """Leave the diagnosis's room to the pictures until it has something to say."""
        watched, panel = self.session.watched, self.query_one(Diagnosis)
        crowded = self._is_crowded
        failed = watched.run and watched.run.ended and watched.run.ended.message
        has_news = watched.faulty or watched.previous or failed
        panel.set_class(not (has_news if crowded else watched.run), "-quiet")
        panel.set_class(not has_news, "-brief")
        panel.set_class(crowded, "-one-line")
        panel.set_class(self.lesson.hides_diagnosis, "-hidden")

    def _update_key_bar(self) -> None:
        run, train = self.session.running, "Train"
        if run and run.started and self.session.steerable and run.settings == self.form.settings:
            train = "Pause" if run.paused_at is None else "Go on"
        self.form.train_button.say(f"{'‖' if train == 'Pause' else '▶'} {train}")
        watched = self.session.watched
        faulty = watched.faulty and not self.lesson.hides_diagnosis
        self.query_one(KeyBar).set_actions(playground_keys(bool(run), train, watched.paced, faulty))
