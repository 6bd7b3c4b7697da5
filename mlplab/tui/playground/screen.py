"""The main screen: the form beside the views, and the actions that open each other feature.

A feature is imported by the action that opens it, so that the first frame does not wait for it.
"""

import asyncio
import gc
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from textual.app import ComposeResult
from textual.containers import Container, Horizontal, Vertical
from textual.reactive import Reactive
from textual.widget import Widget

from mlplab import api
from mlplab.diagnosis.diagnose import root_fault
from mlplab.diagnosis.findings import all_remedies
from mlplab.runs.run import Run
from mlplab.settings.edit import change
from mlplab.settings.presets import Preset, course, table_preset
from mlplab.settings.schema import Settings
from mlplab.sweeps.store import Sweep
from mlplab.tui.common import WIDTH_CLASSES
from mlplab.tui.common.actions import bindings, key_for, playground_keys
from mlplab.tui.common.curves import Curves
from mlplab.tui.common.dialog import Question, ask
from mlplab.tui.common.input_queue import READING
from mlplab.tui.common.key_bar import KeyBar
from mlplab.tui.common.toasts import errors_shown
from mlplab.tui.form.form import Form
from mlplab.tui.form.hint import Hint
from mlplab.tui.form.undo import Draft
from mlplab.tui.playground.pick_up import newest_running, pick_up_question
from mlplab.tui.playground.status import StatusLine
from mlplab.tui.playground.steer import SteerPanel
from mlplab.tui.playground.training import TrainingScreen
from mlplab.tui.results.diagnosis import Diagnosis
from mlplab.tui.results.probes import LayerProbes
from mlplab.tui.results.view_area import ViewArea
from mlplab.tui.tables.recipe import RecipePreset

if TYPE_CHECKING:
    from mlplab.tui.sweeps.planner import PlannerResult
    from mlplab.tui.tables.columns import ColumnsResult


class Playground(TrainingScreen):
    """The main screen."""

    BINDINGS = bindings()
    AUTO_FOCUS = "Form TextField"
    HORIZONTAL_BREAKPOINTS = WIDTH_CLASSES
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]

    # Textual's own sends the whole screen again whenever the focus moves.
    focused: Reactive[Widget | None] = Reactive(None, repaint=False)

    def compose(self) -> ComposeResult:
        self.form, self.steer_panel = Form(self.preset.settings), SteerPanel(self.session)
        yield StatusLine()
        with Horizontal(id="body"):
            yield self.form
            yield self.steer_panel
            with Vertical(id="results"):
                yield ViewArea(self.session)
                with Container(id="health"):
                    yield Diagnosis()
                    yield LayerProbes(id="probes")
        yield Hint()
        yield KeyBar(playground_keys(training=False, f5="Train", paced=True))

    def on_mount(self) -> None:
        self.query_one("#probes").border_title = "Layers"
        self._describe_preset()
        self.call_after_refresh(self._after_first_frame)

    def load(self, preset: Preset) -> None:
        """Put a preset in the form."""
        # Another preset's results, left on show, would pass for this one's.
        run = self.session.watched.run
        if run and run.ended and preset.name != run.name and preset.settings != self.form.settings:
            self.forget(run.id)
        self.preset = preset
        self.form.load(preset.settings)
        self._describe_preset()

    def follow(self, run: Run) -> None:
        """Show a run that was started elsewhere, with its settings in the form."""
        if (before := self.session.running) and before.id != run.id:
            self.session.unpause()  # or F5 would wait behind it
        self.load(Preset(run.name, "", change(run.settings, {"train.changes": []})))
        self.form.put(run.settings)  # any steering lasts only until the next edit
        self.session.watch(run)
        self._show()
        self._poll()

    def compare(self, before: Run, after: Settings) -> None:
        """Draw `before` behind the next run of these settings."""
        self.session.compare(before, after)
        if not any(curves.region.area for curves in self.query(Curves)):
            self.query_one(ViewArea).action_select("Curves")

    # Moving around

    def action_steer_panel(self) -> None:
        """Show the steering panel in the form's place, or go back."""
        if self.has_class("-steering"):
            self.action_form()
        else:
            self.remove_class("-no-form").add_class("-steering")
            self.set_focus(self.steer_panel)

    def action_undo(self) -> None:
        """Take back the last change to the form."""
        # What is half typed is no step yet, so it goes first.
        self._restore(self.undo.present if self.form.error else self.undo.back(), "undo")

    def action_redo(self) -> None:
        """Make the last undone change again."""
        self._restore(self.undo.forward(), "redo")

    def action_next_view(self) -> None:
        """Show the next tab."""
        self.query_one(ViewArea).step()

    async def action_view(self, action: str) -> None:
        """Pass an action on to the tabs."""
        await self.query_one(ViewArea).run_action(action)

    def action_log_scale(self) -> None:
        """Show the curves, and switch the loss between a linear and a log scale."""
        self.query_one(ViewArea).action_select("Curves")
        self.query_one(Curves).action_log()

    def action_charts(self) -> None:
        """Focus the curves, or go back to the form."""
        curves = self.query_one(Curves)
        if curves.has_focus:
            self.action_form()
        else:
            self.query_one(ViewArea).action_select("Curves")
            self.set_focus(curves)

    def action_diagnosis(self) -> None:
        """Focus and enlarge the diagnosis, or go back to the form."""
        diagnosis = self.query_one(Diagnosis)
        if diagnosis.has_focus:
            self.action_form()
        else:
            self.set_focus(diagnosis)

    def action_form(self) -> None:
        """Show and focus the form."""
        self.remove_class("-no-form", "-steering")
        self.form.take_focus()

    def action_hide_form(self) -> None:
        """Hide the form, or bring it back."""
        if self.has_class("-no-form"):
            self.action_form()
        else:
            self.set_focus(None)
            self.add_class("-no-form").remove_class("-steering")

    async def action_layers(self, edit: str) -> None:
        """Pass an edit on to the layer table: add, remove, up or down."""
        self.remove_class("-no-form", "-steering")
        await self.form.table.run_action(edit)

    def on_form_changed(self) -> None:
        self.query_one(ViewArea).sketch(self.form.settings.data)
        self.query_one(StatusLine).show_preset(self.preset.name, self.form.edited)
        self.query_one(Hint).explain(self.focused, self.form.error)
        if not self.form.error:
            self.undo.record(Draft(self.preset, self.form.settings), self.focused)
        self._update_key_bar()
        if self.session.worker:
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

    def _after_first_frame(self) -> None:
        """Do the start-up work that the first frame need not wait for."""
        self._warm()
        self.run_worker(_load_plotext, thread=True)
        gc.freeze()  # what is loaded by now stays, and going through it all would delay a key
        self.run_worker(self._ask_to_pick_up(), group=READING)
        if self.preset.settings.data.is_table:
            self.action_columns()

    def _restore(self, draft: Draft | None, verb: str) -> None:
        if draft is None:
            self.notify(f"There is nothing to {verb}.")
            return
        if (draft.preset.name, draft.preset.settings) != (self.preset.name, self.preset.settings):
            self.load(draft.preset)
        self.form.put(draft.settings)

    # Presets and tables

    def action_presets(self) -> None:
        """Browse the course, and load the chosen preset."""
        from mlplab.tui.lessons.presets import PresetBrowser

        presets = course()

        def load(name: str) -> None:
            if isinstance(preset := presets[name], Preset):
                self.load(preset)

        ask(self, PresetBrowser(presets, self.preset.name), load)

    def action_save(self) -> None:
        """Save the form as a preset."""
        from mlplab.tui.form.save import SavePreset

        if settings := self.form.checked():
            ask(self, SavePreset(self.preset, settings), self.load)

    def action_table(self) -> None:
        """Choose a table file, then how its columns are read."""
        from mlplab.tui.tables.file_picker import FilePicker

        def open_table(path: str) -> None:
            with errors_shown(self):
                self.load(RecipePreset(**vars(table_preset(Path(path)))))
                self.action_columns()

        folder = Path(self.form.settings.data.source).parent
        with errors_shown(self):
            ask(self, FilePicker(folder if folder.is_dir() else Path()), open_table)

    def action_columns(self) -> None:
        """Show how the form's table is read, and choose its target, roles and split."""
        from mlplab.tui.tables.columns import ColumnsDialog

        if self.form.settings.data.is_table:
            ask(self, ColumnsDialog(self.form.settings), self._apply_columns)
        else:
            self.notify(f"This is for tables of your own. {key_for('table')} opens one.")

    def _apply_columns(self, result: "ColumnsResult") -> None:
        with errors_shown(self):
            settings, preset = result.settings, self.preset
            if result.recipe and isinstance(preset, RecipePreset) and not preset.path:
                self.preset, settings = preset.resized(settings, result.recipe)
                if self.preset.settings != preset.settings:
                    self.form.load(self.preset.settings)
            if settings != self.form.settings:  # or whatever is half typed would be lost
                self.form.put(settings)
            if result.train:
                self.action_train()
            elif result.error:
                self.form.refuse(result.error)

    # Better settings

    def action_remedy(self, number: int = 1) -> None:
        """Apply a remedy to the form and train again, with the old run in view to compare."""
        run, remedies = self.session.watched.run, all_remedies(self.session.watched.findings)
        if run is None or number > len(remedies):
            self.notify("The diagnosis offers no such remedy." if run else "Train first.")
            return
        remedy = remedies[number - 1]

        def apply_to(settings: Settings) -> None:
            with errors_shown(self):
                after = change(settings, remedy.changes)
                self.action_form()
                if settings == run.settings and self.preset.name != run.name:
                    self.load(Preset(run.name, "", run.settings))
                self.form.put(after)
                self.compare(run, after)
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

    def action_fix(self) -> None:
        """Measure the remedies for the run on show, and follow the fixed run."""
        from mlplab.tui.tuning.fix import FixDialog

        run = self.session.watched.run
        if run is None:
            self.notify("Train first.")
            return

        def show_fixed(fixed: Run) -> None:
            self.compare(run, fixed.settings)
            self.follow(fixed)

        with errors_shown(self):
            api.require_fixable(run)
            if fault := root_fault(run):
                ask(self, FixDialog(f"Fix · {fault.title}", self.session, run), show_fixed)
            else:
                self.notify("Nothing to fix: the diagnosis has found no fault.")

    def action_find_lr(self) -> None:
        """Run the learning-rate range test, and put its rate in the form."""
        from mlplab.tui.tuning.find_lr import FindLrDialog

        def set_rate(rate: float) -> None:
            self.form.put(change(self.form.settings, {"optimizer.lr": rate}))

        if settings := self.form.checked():
            ask(self, FindLrDialog(self.session, settings), set_rate)

    def action_tune(self) -> None:
        """Tune the form's settings for a time that the user gives, and follow the kept run."""
        from mlplab.tui.tuning.tune import MinutesDialog, TuneDialog

        def tune(settings: Settings, minutes: float) -> None:
            ask(self, TuneDialog(self.session, settings, self.preset.name, minutes), self.follow)

        if settings := self.form.checked():
            unsteered = change(settings, {"train.changes": self.preset.settings.train.changes})
            ask(self, MinutesDialog(), lambda minutes: tune(unsteered, minutes))

    def action_sweep(self) -> None:
        """Plan a sweep over the form's settings."""
        from mlplab.tui.sweeps.planner import SweepPlanner

        if settings := self.form.checked():
            # Steering would override the values that are being compared.
            unsteered = change(settings, {"train.changes": self.preset.settings.train.changes})
            ask(self, SweepPlanner(self.session, self.preset, unsteered), self._after_planner)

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

        ask(self, History(self.session), self.follow)

    def action_report(self) -> None:
        """Write the run on show up as an HTML page."""
        from mlplab.tui.history.report import WriteReport

        if run := self.session.watched.run:
            self.app.push_screen(WriteReport([run.id]))
        else:
            self.notify("Train first, or pick runs in the history.")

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


def _load_plotext() -> None:
    """Import the chart library ahead of the first curve, which would otherwise wait for it."""
    import plotext  # noqa: F401
