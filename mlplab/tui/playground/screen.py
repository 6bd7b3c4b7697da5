"""The main screen: the form beside the views, and moving between its panels."""

import gc

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.reactive import Reactive
from textual.widget import Widget

from mlplab.settings.presets import Preset
from mlplab.settings.schema import TRAITS, Settings
from mlplab.tui.common import WIDTH_CLASSES
from mlplab.tui.common.actions import bindings, key_for, playground_keys
from mlplab.tui.common.curves import Curves
from mlplab.tui.common.input_queue import READING
from mlplab.tui.common.key_bar import KeyBar
from mlplab.tui.common.layout import set_layout
from mlplab.tui.common.toasts import errors_shown
from mlplab.tui.form.code import CodeView
from mlplab.tui.form.form import Form
from mlplab.tui.form.hint import Hint
from mlplab.tui.lessons.panel import LessonPanel
from mlplab.tui.playground.features import FeatureScreen
from mlplab.tui.playground.status import StatusLine
from mlplab.tui.playground.steer import SteerPanel
from mlplab.tui.results.diagnosis import Diagnosis
from mlplab.tui.results.view_area import ViewArea
from mlplab.tui.session import Session
from mlplab.tui.tables.recipe import recipe_basis


class Playground(FeatureScreen):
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


def _load_plotext() -> None:
    """Import the chart library ahead of the first curve, which would otherwise wait for it."""
    import plotext  # noqa: F401
