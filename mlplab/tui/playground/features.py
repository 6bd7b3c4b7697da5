"""The part of the main screen that opens the other features, and takes their results.

A feature is imported by the action that opens it, so that the first frame does not wait for it.
"""

import asyncio
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mlplab import api
from mlplab.diagnosis.findings import all_remedies
from mlplab.runs.run import Run
from mlplab.settings.edit import change, differences
from mlplab.settings.presets import Preset
from mlplab.settings.schema import Settings
from mlplab.sweeps.store import Sweep
from mlplab.tui.common.dialog import Question, ask
from mlplab.tui.common.toasts import errors_shown
from mlplab.tui.playground.editing import EditingScreen
from mlplab.tui.playground.pick_up import newest_running, pick_up_question

if TYPE_CHECKING:
    from mlplab.tui.sweeps.planner import PlannerResult


class FeatureScreen(EditingScreen):
    """A base of the main screen: its actions for remedies, searches, sweeps and past runs."""

    def follow(self, run: Run) -> None:
        """Show a run that was started elsewhere, with its settings in the form."""
        if (before := self.session.running) and before.id != run.id:
            self.session.unpause()  # or F5 would wait behind it
        self.load(Preset(run.name, "", change(run.settings, {"train.changes": []})))
        self.form.put(run.settings)  # any steering lasts only until the next edit
        self.session.watch(run)
        self._show()
        self._poll()

    # Better settings

    def _diagnosis_is_hidden(self) -> bool:
        """Whether the lesson hides the diagnosis, in which case the user is told so."""
        if self.lesson.hides_diagnosis:
            self.notify("This step hides the diagnosis until its goal is met.")
        return self.lesson.hides_diagnosis

    def action_remedy(self, number: int = 1) -> None:
        """Apply a remedy to the form and train again, with the old run in view to compare."""
        if self._diagnosis_is_hidden():
            return
        run, remedies = self.session.watched.run, all_remedies(self.session.watched.findings)
        if run is None or number > len(remedies):
            self.notify("The diagnosis offers no such remedy." if run else "Train first.")
            return
        remedy = remedies[number - 1]

        def apply_to(settings: Settings) -> None:
            with errors_shown(self):
                after = change(settings, remedy.changes)
                self.form.require_unlocked(differences(self.form.settings, after))
                self.action_form()
                if settings == run.settings and self.preset.name != run.name:
                    self.load(Preset(run.name, "", run.settings))
                self.form.put(after)
                self.action_train()

        if self.form.settings == run.settings:
            apply_to(run.settings)
            return
        answers = {
            "Apply it to the run's settings": run.settings,
            "Apply it on top of the form": self.form.settings,
            "Cancel": None,
        }
        words = f"{remedy.title}. The form has changed since this run."
        ask(self, Question("Remedy", words, answers), apply_to)

    def action_diagnose(self) -> None:
        """Test the findings of the run on show by experiment."""
        from mlplab.tui.tuning.fix import DiagnoseDialog

        if run := self._run_to_test():
            self.session.experiments = None  # if they are under way, the dialog follows them
            self.app.push_screen(
                DiagnoseDialog(self.session, run), partial(self._after_trials, run)
            )

    def action_fix(self) -> None:
        """Find the changes that experiments confirm, and follow the fixed run."""
        from mlplab.tui.tuning.fix import FixDialog

        if run := self._run_to_test():
            self.app.push_screen(FixDialog(self.session, run), partial(self._after_trials, run))

    def _run_to_test(self) -> Run | None:
        """Return the run on show if experiments can be made on it, or else say why not."""
        with errors_shown(self):
            if not self._diagnosis_is_hidden() and (run := self._run_to_use()):
                api.require_diagnosable(run)
                return run
        return None

    def _after_trials(self, run: Run, fixed: Run | None) -> None:
        if fixed:
            self.session.compare(run, fixed.settings)
            self.follow(fixed)
        else:
            self.session.watch(run)  # for the findings that the trials left
            self._show()

    def action_find_lr(self) -> None:
        """Run the learning-rate range test, and put its rate in the form."""
        from mlplab.tui.tuning.find_lr import FindLrDialog

        def set_rate(rate: float) -> None:
            with errors_shown(self):
                self.put(change(self.form.settings, {"optimizer.lr": rate}))

        if settings := self.form.checked():
            ask(self, FindLrDialog(self.session, settings), set_rate)

    def action_tune(self) -> None:
        """Tune the form's settings for a time that the user gives, and follow the kept run."""
        from mlplab.tui.tuning.tune import MinutesDialog, TuneDialog

        def tune(settings: Settings, minutes: float) -> None:
            ask(self, TuneDialog(self.session, settings, self.preset.name, minutes), self.follow)

        if settings := self.form.checked():
            ask(self, MinutesDialog(), partial(tune, self._unsteered(settings)))

    def action_sweep(self) -> None:
        """Plan a sweep over the form's settings."""
        from mlplab.tui.sweeps.planner import SweepPlanner

        if settings := self.form.checked():
            planner = SweepPlanner(self.session, self.preset, self._unsteered(settings))
            ask(self, planner, self._after_planner)

    def _unsteered(self, settings: Settings) -> Settings:
        """Leave out a run's steering, which would override the values that a search compares."""
        return change(settings, {"train.changes": self.preset.settings.train.changes})

    def _after_planner(self, result: "PlannerResult") -> None:
        if result.saved:
            self.load(result.saved)
        if result.plan:
            self.preset = replace(self.preset, sweep=result.plan)
        if result.sweep:
            self._open_board(result.sweep)

    def _open_board(self, sweep: Sweep) -> None:
        from mlplab.tui.sweeps.board import SweepBoard

        def after_board(result: Run | Literal["plan"]) -> None:
            if isinstance(result, Run):
                self.follow(result)
            else:
                self.action_sweep()

        ask(self, SweepBoard(self.session, sweep), after_board)

    # Other runs

    def action_history(self) -> None:
        """List the past runs, and follow the chosen one."""
        from mlplab.tui.history.screen import History

        self.session.stop_experiments()  # or their run could not be deleted
        ask(self, History(self.session), self.follow)

    def action_report(self) -> None:
        """Write the run on show up as an HTML page."""
        from mlplab.tui.history.report import WriteReport

        if run := self._run_to_use():
            self.app.push_screen(WriteReport([run.id]))

    def action_export(self) -> None:
        """Export the run on show, in a format and to a file that the user chooses."""
        from mlplab.tui.history.export import export_dialog, format_picker

        if run := self._run_to_use():
            ask(self, format_picker(), lambda kind: self.app.push_screen(export_dialog(run, kind)))

    def action_predict(self) -> None:
        """Write the predictions of the run on show, for a table that the user chooses."""
        from mlplab.tui.history.export import predict_dialog
        from mlplab.tui.tables.file_picker import FilePicker

        def predict(run: Run, table: str) -> None:
            self.app.push_screen(predict_dialog(run, Path(table)))

        if run := self._run_to_use():
            with errors_shown(self):
                picker = FilePicker(Path(), "Choose the table of rows to predict for")
                ask(self, picker, partial(predict, run))

    def _run_to_use(self) -> Run | None:
        """Return the run on show, which live mode then keeps; or say that there is none."""
        run = self.session.watched.run
        if run is None:
            self.notify("Train first, or load a run from the history.")
        self.live_runs.keep(run)
        return run

    async def _ask_to_pick_up(self) -> None:
        """Ask whether to follow what an earlier playground left training."""

        def pick_up(found: Run | Sweep) -> None:
            if isinstance(found, Sweep):
                self._open_board(found)
            else:
                self.follow(found)

        found = await asyncio.to_thread(newest_running)
        if found and not self.session.watched.run:
            ask(self, pick_up_question(found), pick_up)
