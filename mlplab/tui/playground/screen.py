"""The main screen: the form beside the views, and the actions that open each other feature.

A feature is imported by the action that opens it, so that the first frame does not wait for it.
"""

import asyncio
import gc
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.reactive import Reactive
from textual.widget import Widget

from mlplab import api
from mlplab.diagnosis.findings import all_remedies
from mlplab.runs.run import Run
from mlplab.settings.edit import change, differences
from mlplab.settings.presets import Preset
from mlplab.settings.schema import TRAITS, Settings
from mlplab.sweeps.store import Sweep
from mlplab.tui.common import WIDTH_CLASSES
from mlplab.tui.common.actions import bindings, key_for, playground_keys
from mlplab.tui.common.curves import Curves
from mlplab.tui.common.dialog import Question, ask
from mlplab.tui.common.input_queue import READING
from mlplab.tui.common.key_bar import KeyBar
from mlplab.tui.common.layout import set_layout
from mlplab.tui.common.toasts import errors_shown
from mlplab.tui.form.code import CodeView
from mlplab.tui.form.form import Form
from mlplab.tui.form.hint import Hint
from mlplab.tui.lessons.panel import LessonPanel
from mlplab.tui.playground.editing import EditingScreen
from mlplab.tui.playground.pick_up import newest_running, pick_up_question
from mlplab.tui.playground.status import StatusLine
from mlplab.tui.playground.steer import SteerPanel
from mlplab.tui.results.diagnosis import Diagnosis
from mlplab.tui.results.view_area import ViewArea
from mlplab.tui.session import Session
from mlplab.tui.tables.recipe import recipe_basis

if TYPE_CHECKING:
    from mlplab.tui.sweeps.planner import PlannerResult


class Playground(EditingScreen):
    """The main screen."""

    BINDINGS = bindings()
    AUTO_FOCUS = "LayerRow.layer > TextField"
    HORIZONTAL_BREAKPOINTS = WIDTH_CLASSES
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]

    # Textual's own sends the whole screen again whenever the focus moves.
    focused: Reactive[Widget | None] = Reactive(None, repaint=False)

    def __init__(self, preset: Preset, session: Session, edited: Settings | None = None) -> None:
        """`edited` are the settings with which the form was left, if it is being restored."""
        super().__init__(preset, session)
        self._restored = edited
        self._sized_for = recipe_basis(edited or preset.settings)

    def compose(self) -> ComposeResult:
        self.form = Form(self.preset.settings)
        self.steer_panel = SteerPanel(self.session, self.form)
        self.lesson = LessonPanel(lambda: self.form.settings)
        yield StatusLine()
        yield self.lesson
        with Horizontal(id="body"):
            yield self.form
            yield self.steer_panel
            with Vertical(id="results"):
                yield ViewArea(self.session)
                yield Diagnosis()
            yield CodeView()
        yield Hint()
        yield KeyBar(playground_keys(training=False, train="Train", paced=True))

    def on_mount(self) -> None:
        if self._restored:
            self.form.put(self._restored)
        self.lesson.open(self.preset)
        self._fit_diagnosis()
        self.call_after_refresh(self._after_first_frame, self.preset)

    def follow(self, run: Run) -> None:
        """Show a run that was started elsewhere, with its settings in the form."""
        if (before := self.session.running) and before.id != run.id:
            self.session.unpause()  # or F5 would wait behind it
        self.load(Preset(run.name, "", change(run.settings, {"train.changes": []})))
        self.form.put(run.settings)  # any steering lasts only until the next edit
        self.session.watch(run)
        self._show()
        self._poll()

    # Moving around

    def action_steer_panel(self) -> None:
        """Show the steering panel in the form's place, or go back."""
        if self.has_class("-steering"):
            self.action_form()
        else:
            set_layout(self, no_form=False, steering=True)
            self.set_focus(self.steer_panel)

    def action_next_view(self) -> None:
        """Show the next tab."""
        set_layout(self, code=False)
        self.query_one(ViewArea).step()

    async def action_view(self, action: str) -> None:
        """Pass an action on to the tabs."""
        set_layout(self, code=False)
        await self.query_one(ViewArea).run_action(action)

    def action_log_scale(self) -> None:
        """Show the curves, and switch the loss between a linear and a log scale."""
        set_layout(self, code=False)
        self.query_one(ViewArea).action_select("Curves")
        self.query_one(Curves).action_log()

    def action_charts(self) -> None:
        """Focus the curves, or go back to the form."""
        set_layout(self, code=False)
        curves = self.query_one(Curves)
        if curves.has_focus:
            self.action_form()
        else:
            self.query_one(ViewArea).action_select("Curves")
            self.set_focus(curves)

    def action_diagnosis(self) -> None:
        """Focus and enlarge the diagnosis, or go back to the form."""
        set_layout(self, code=False)
        diagnosis = self.query_one(Diagnosis)
        if diagnosis.has_focus:
            self.action_form()
        elif not self._diagnosis_is_hidden():
            set_layout(self, reading=True)
            self.set_focus(diagnosis)

    def action_more(self) -> None:
        """Show every setting, or only the main ones."""
        self.form.show_all(not self.form.shows_all)
        if self.has_class("-no-form") or self.has_class("-steering"):
            self.action_form()

    def action_setting(self, key: str, layer: int | None = None) -> None:
        """Show the form, and focus a setting by its dotted key. Layers count from 0."""
        self.action_form()
        with errors_shown(self):
            self.form.reveal(key, layer)
            if not TRAITS[key].applies(self.form.settings.flat()):
                self.notify(f"{key} has no effect with the other settings as they are.")

    def action_code(self) -> None:
        """Show the form as PyTorch code in the results' place, or go back."""
        set_layout(self, code=not self.has_class("-code"))
        if self.has_class("-code"):
            self.query_one(CodeView).show(self.form.settings, self.form.shape)
            self.set_focus(self.query_one(CodeView))
        else:
            self.action_form()

    def action_hide_form(self) -> None:
        """Hide the form, or bring it back."""
        if self.has_class("-no-form"):
            self.action_form()
        else:
            self.set_focus(None)
            set_layout(self, no_form=True, steering=False)

    async def action_layers(self, edit: str) -> None:
        """Pass an edit on to the layer table: add, remove, up or down."""
        set_layout(self, no_form=False, steering=False)
        await self.form.table.run_action(edit)

    def on_view_area_edit_setting(self, event: ViewArea.EditSetting) -> None:
        self.action_setting(event.key, event.layer)

    def on_form_changed(self) -> None:
        self.query_one(ViewArea).sketch(self.form.settings)
        self.query_one(StatusLine).show_preset(self.preset.name, self.form.edited)
        self._explain()
        if self.has_class("-code"):
            self.query_one(CodeView).show(self.form.settings, self.form.shape)
        if not self.form.error:
            self._record_edit()
        self._train_if_live()
        self.lesson.redraw()
        self._fit_diagnosis()
        self._update_key_bar()
        if self.session.worker:
            self._warm()

    def on_resize(self) -> None:
        self.call_later(self._fit_diagnosis)  # once the size classes are set

    def on_descendant_blur(self) -> None:
        set_layout(self, reading=isinstance(self.focused, Diagnosis))

    def on_descendant_focus(self) -> None:
        if self.focused and self.form in self.focused.ancestors:
            set_layout(self, steering=False)  # as when a field is at fault
        self.on_descendant_blur()
        self._explain()

    def _explain(self) -> None:
        self.query_one(Hint).explain(self.focused, self.form.error, brief=self._is_crowded)

    def _after_first_frame(self, opening: Preset) -> None:
        """Do the start-up work that the first frame need not wait for."""
        self._warm()
        self.run_worker(_load_plotext, thread=True)
        gc.freeze()  # what is loaded by now stays, and going through it all would delay a key
        self.run_worker(self._ask_to_pick_up(), group=READING)
        if self.focused is None:  # there is no hidden layer
            self.form.take_focus()
        if self._restored and self.form.edited:
            self.notify(f"The form is as you left it. Press {key_for('undo')} to undo your edits.")
        elif opening.settings.data.is_table and not self._restored:
            self.action_columns()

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
        """Find the changes that experiments bear out, and follow the fixed run."""
        from mlplab.tui.tuning.fix import FixDialog

        if run := self._run_to_test():
            self.app.push_screen(
                FixDialog("Fix", self.session, run), partial(self._after_trials, run)
            )

    def _run_to_test(self) -> Run | None:
        """Return the run on show if experiments can be made on it, or else say why not."""
        with errors_shown(self):
            if not self._diagnosis_is_hidden() and (run := self._run_to_use()):
                api.require_fixable(run)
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

        if run := self._run_to_use():
            with errors_shown(self):
                picker = FilePicker(Path(), "Choose the table of rows to predict for")
                ask(
                    self, picker, lambda path: self.app.push_screen(predict_dialog(run, Path(path)))
                )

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


def _load_plotext() -> None:
    """Import the chart library ahead of the first curve, which would otherwise wait for it."""
    import plotext  # noqa: F401
