"""The main screen: the form beside the views, and moving between them."""

import gc
from functools import partial
from importlib import import_module

from textual.app import ComposeResult
from textual.containers import Container, Horizontal, Vertical
from textual.reactive import Reactive
from textual.widget import Widget

from mlplab.runs.run import Run
from mlplab.settings.edit import change
from mlplab.settings.presets import Preset
from mlplab.settings.schema import Settings
from mlplab.tui.common.actions import bindings, playground_keys
from mlplab.tui.common.curves import Curves
from mlplab.tui.common.key_bar import KeyBar
from mlplab.tui.form.form import Form
from mlplab.tui.form.hint import Hint
from mlplab.tui.form.undo import Draft
from mlplab.tui.playground.status import Status
from mlplab.tui.playground.steer import SteerPanel
from mlplab.tui.playground.training import TrainingScreen
from mlplab.tui.results.diagnosis import Diagnosis
from mlplab.tui.results.probes import Layers
from mlplab.tui.results.view_area import ViewArea

_MODULES = {
    "remedy": "playground.remedy",
    "fix": "tuning.fix",
    "rate": "tuning.find_lr",
    "sweep": "sweeps.planner",
    "history": "history.screen",
    "report": "history.report",
    "presets": "lessons.presets",
    "save": "form.save",
    "table": "tables.file_picker",
    "columns": "tables.columns",
    "pick_up": "playground.pick_up",
}


class Playground(TrainingScreen):
    BINDINGS = bindings()
    AUTO_FOCUS = "Form TextField"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-medium"), (160, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]

    # Textual's own sends the whole screen again whenever the focus moves.
    focused: Reactive[Widget | None] = Reactive(None, repaint=False)

    def compose(self) -> ComposeResult:
        self.form, self.steer_panel = Form(self.preset.settings), SteerPanel()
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

    def action_steer_panel(self) -> None:
        if self.has_class("-steering"):
            self.action_form()
        else:
            self.remove_class("-no-form").add_class("-steering")
            self.set_focus(self.steer_panel)

    def action_undo(self) -> None:
        # What is half typed is no step yet, so it goes first.
        self._restore(self.undo.present if self.form.error else self.undo.back(), "undo")

    def action_redo(self) -> None:
        self._restore(self.undo.forward(), "redo")

    def action_open(self, name: str, *arguments: object) -> None:
        import_module(f"mlplab.tui.{_MODULES[name]}").show(self, *arguments)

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

    def _settle_in(self) -> None:
        """What can wait until the first frame is up."""
        self._warm()
        self.run_worker(partial(import_module, "plotext"), thread=True)
        gc.freeze()  # what is loaded by now stays, and going through it all would delay a key
        self.action_open("pick_up")
        if self.preset.settings.data.is_table:
            self.action_open("columns")

    def _restore(self, draft: Draft | None, verb: str) -> None:
        if draft is None:
            self.notify(f"There is nothing to {verb}.")
            return
        if (draft.preset.name, draft.preset.settings) != (self.preset.name, self.preset.settings):
            self.load(draft.preset)
        self.form.put(draft.settings)
