"""The part of the main screen that answers changes to the form: presets, lessons, data, undo."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from textual.worker import Worker

from mlplab.errors import InputError
from mlplab.settings.edit import differences
from mlplab.settings.presets import Preset, course, table_preset
from mlplab.settings.schema import Settings
from mlplab.tui.common.actions import key_for
from mlplab.tui.common.dialog import ask
from mlplab.tui.common.layout import set_layout
from mlplab.tui.common.toasts import errors_shown, toast
from mlplab.tui.form.fields import OWN_TABLE
from mlplab.tui.form.form import Form
from mlplab.tui.form.undo import Draft
from mlplab.tui.lessons.panel import LessonPanel
from mlplab.tui.playground.new_data import with_source
from mlplab.tui.playground.saved_form import save_form
from mlplab.tui.playground.training import TrainingScreen
from mlplab.tui.results.view_area import ViewArea
from mlplab.tui.tables.recipe import RecipePreset, recipe_basis

if TYPE_CHECKING:
    from mlplab.tui.tables.columns import ColumnsResult

_TYPING_SECONDS = 0.3  # to wait for the rest of a column's name, before the table is read


class EditingScreen(TrainingScreen):
    """A base of the main screen: it loads presets and tables, and keeps the form's history."""

    _sized_for: object = None  # the `recipe_basis` of the form when its recipe was last sized
    _sizing: Worker[None] | None = None
    _train_when_sized = False

    def load(self, preset: Preset) -> None:
        """Put a preset in the form."""
        # Another preset's results, left on show, would pass for this one's.
        run = self.session.watched.run
        if run and run.ended and preset.name != run.name and preset.settings != self.form.settings:
            self.forget(run.id)
        self.preset = preset
        self.form.load(preset.settings)
        self._sized_for = recipe_basis(preset.settings)
        self.lesson.open(preset)

    def put(self, settings: Settings) -> None:
        """Change the form for the user. Raises InputError if that would change what is locked."""
        self.form.require_unlocked(differences(self.form.settings, settings))
        self.form.put(settings)

    def action_train(self) -> None:
        """Train, as soon as any table's recipe has been sized to its new target."""
        if self._sizing and not self._sizing.is_finished:
            self._train_when_sized = True
        else:
            super().action_train()

    def action_undo(self) -> None:
        """Take back the last change to the form."""
        # What is half typed is no step yet, so it goes first.
        self._restore(self.undo.present if self.form.error else self.undo.back(), "undo")

    def action_redo(self) -> None:
        """Make the last undone change again."""
        self._restore(self.undo.forward(), "redo")

    def action_presets(self) -> None:
        """Browse the course, and load the chosen preset."""
        from mlplab.tui.lessons.presets import PresetBrowser

        presets = course(self.lesson.course_folder)

        def load(name: str) -> None:
            if isinstance(preset := presets[name], Preset):
                self._open(preset)

        ask(self, PresetBrowser(presets, self.preset.name), load)

    def action_lesson(self, menu: bool = False) -> None:
        """Go on in the lesson, or open its menu."""
        self.lesson.proceed(menu)

    def on_lesson_panel_chosen(self, event: LessonPanel.Chosen) -> None:
        self._open(event.preset)

    def on_lesson_panel_prepare(self, event: LessonPanel.Prepare) -> None:
        if event.settings:
            lesson = self.lesson.preset
            if lesson and self.preset.path != lesson.path:  # coming back from other data
                self.load(lesson)
            self.undo.end_step()
            self.form.put(event.settings)
        if event.key:
            self.action_form()
            with suppress(InputError):  # the step is to add the first layer
                self.form.reveal(event.key)
        if event.tab:
            set_layout(self, code=False)
            self.query_one(ViewArea).action_select(event.tab)

    def on_lesson_panel_changed(self) -> None:
        self.form.set_locked(self.lesson.locked)
        self._show()

    def action_form(self) -> None:
        """Show and focus the form."""
        set_layout(self, no_form=False, steering=False, inspecting=False)
        self.form.take_focus()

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
            self.notify(f"This is for tables of your own. Press {key_for('table')} to open one.")

    def on_form_source_chosen(self, event: Form.SourceChosen) -> None:
        if event.source == OWN_TABLE:
            self.action_table()
            return
        with errors_shown(self):
            before = self.form.settings
            preset, settings = with_source(self.preset, before, event.source)
            if (run := self.session.watched.run) and run.ended:
                self.forget(run.id)
            self.load(preset)
            self.form.put(settings)
            if settings.data.is_table:
                self.action_columns()
            elif differences(before, settings).keys() != {"data.source"}:
                self.app.clear_notifications()
                words = f"Settings that you had not edited now suit {event.source}."
                toast(self, f"{words} Press {key_for('undo')} to undo.")

    def _open(self, preset: Preset) -> None:
        """Load a preset that the user chose, and begin at the top of its form."""
        self.load(preset)
        self.action_form()
        self.form.focus_first()

    def _record_edit(self) -> None:
        """Follow up a valid change of the form: for undo, for the next start, for a recipe."""
        draft = Draft(self.preset, self.form.settings)
        if draft != self.undo.present:
            save_form(draft)
        self.undo.record(draft, self.focused)
        basis = recipe_basis(draft.settings)
        if basis != self._sized_for and self._follows_recipe:
            self._sized_for = basis
            self._sizing = self.run_worker(self._size_recipe(), group="recipe", exclusive=True)

    @property
    def _follows_recipe(self) -> bool:
        bare = isinstance(self.preset, RecipePreset) and not self.preset.path
        return bare and self.form.settings.data.is_table

    async def _size_recipe(self) -> None:
        from mlplab.tui.tables.columns import read_preview

        await asyncio.sleep(_TYPING_SECONDS)
        preview = await read_preview(self.form.settings.data)
        train, self._train_when_sized, self._sizing = self._train_when_sized, False, None
        if preview.recipe and self._sized_for == recipe_basis(self.form.settings):
            with errors_shown(self):
                typing = self.focused
                self.form.put(self._resized(self.form.settings, preview.recipe), but=typing)
                self.undo.amend(Draft(self.preset, self.form.settings))
        if train:
            self.action_train()

    def _resized(self, settings: Settings, recipe: dict[str, object]) -> Settings:
        """Give the preset a table's recipe, and return the form's settings with it."""
        if recipe and self._follows_recipe and isinstance(self.preset, RecipePreset):
            self.preset, settings = self.preset.resized(settings, recipe)
            self.form.unedited = self.preset.settings
        self._sized_for = recipe_basis(settings)
        return settings

    def _apply_columns(self, result: "ColumnsResult") -> None:
        with errors_shown(self):
            settings = self._resized(result.settings, result.recipe)
            if settings != self.form.settings:  # or whatever is half typed would be lost
                self.put(settings)
            if result.train:
                self.action_train()
            elif result.error:
                self.form.refuse(result.error)

    def _restore(self, draft: Draft | None, verb: str) -> None:
        if draft is None:
            self.notify(f"There is nothing to {verb}.")
            return
        if (draft.preset.name, draft.preset.settings) != (self.preset.name, self.preset.settings):
            self.load(draft.preset)
        self.form.put(draft.settings)
        self._sized_for = recipe_basis(draft.settings)
        save_form(draft)
