"""Planning a sweep over the form's settings, or going back to an earlier one."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Label, OptionList, Static
from textual.widgets.option_list import Option

from mlplab import api
from mlplab.errors import InputError
from mlplab.formatting import counted
from mlplab.runs.index import overall_status, summaries
from mlplab.runs.workers import Worker
from mlplab.settings.keys import keys
from mlplab.settings.presets import Preset, anchored_plan
from mlplab.settings.schema import Settings
from mlplab.settings.sweep_plan import Plan, checked_count, likely_axis
from mlplab.sweeps.store import Sweep, read_sweep_file, short_key, sweep_ids
from mlplab.tui.common.actions import Action, bindings
from mlplab.tui.common.dialog import Dialog, ask
from mlplab.tui.common.input_queue import READING, WRITING
from mlplab.tui.common.picker import Picker
from mlplab.tui.common.toasts import error_message, errors_shown
from mlplab.tui.form.save import SavePreset
from mlplab.tui.session import Session
from mlplab.tui.sweeps.plan_editor import PlanEditor
from mlplab.views.text import STATUS_STYLES, plain

_MOST_LISTED = 50
_ACTIONS = (
    Action("f5", "start", "Start", "Train every run of the plan"),
    Action("ctrl+n", "add", "Add a setting", "Choose another setting to vary"),
    Action("ctrl+r", "remove", "Remove the setting", "Leave it as it is in the form"),
    Action("ctrl+s", "save", "Save as preset", "Keep the form and the plan under a name"),
)


class PlannerResult(NamedTuple):
    """What the user did in the sweep planner."""

    plan: Plan | None  # the latest valid plan, if they edited or started it
    saved: Preset | None  # the preset that they saved
    sweep: Sweep | None  # the sweep that they started or reopened


class SweepPlanner(Dialog[PlannerResult]):
    """A dialog that edits and starts a sweep's plan, and lists the earlier sweeps."""

    BINDINGS = [
        *bindings(_ACTIONS),
        Binding("up", "line(-1)", priority=True),
        Binding("down", "line(1)", priority=True),
    ]
    KEYS = "enter start · ctrl+n add · ctrl+r remove · ctrl+s save · esc close"
    HELP = (
        "A sweep trains the form's settings many times, with the values that you list here."
        " Lists make a grid: every value of one setting with every value of the others. With"
        " draws above 0, values are picked at random instead, and a setting can be a range such"
        " as 1e-4..0.1. Each choice is trained once for each seed, which shows how much is luck."
    )

    def __init__(self, session: Session, preset: Preset, settings: Settings) -> None:
        super().__init__(f"Sweep {preset.name}")
        self.session, self.preset, self.settings = session, preset, settings
        self._result = PlannerResult(None, None, None)
        first = Plan({"optimizer.lr": likely_axis("optimizer.lr", settings)}, seeds=5)
        self.editor = PlanEditor(preset.sweep or first)
        self.count, self.hint = Static(id="count"), Static(id="about-axis")
        self.earlier = OptionList(compact=True)

    def contents(self) -> ComposeResult:
        yield VerticalScroll(self.editor, id="plan", can_focus=False)
        yield self.count
        yield self.hint
        yield Label("Earlier sweeps", classes="earlier")
        yield self.earlier.add_class("earlier")

    def on_mount(self) -> None:
        self._checked()
        self.run_worker(self._list_earlier(), group=READING)

    async def action_dismiss(self, result: PlannerResult | None = None) -> None:
        """Close the planner. The plan is returned even so, to be there the next time."""
        self.dismiss(self._result)

    def action_line(self, by: int) -> None:
        """Move up or down, through the plan's lines and the earlier sweeps."""
        place = (self.earlier.highlighted or 0) + by
        if self.earlier.has_focus and 0 <= place < self.earlier.option_count:
            self.earlier.highlighted = place
        else:
            self.focus_next() if by > 0 else self.focus_previous()

    def action_add(self) -> None:
        """Ask for another setting to vary."""
        names = [name for name in keys() if name not in self.editor.axes]
        meanings = {name: keys()[name].help for name in names}
        ask(self, Picker("Vary which setting?", names, meanings=meanings), self._add)

    def action_remove(self) -> None:
        """Stop varying the focused setting."""
        self.editor.remove_focused()
        self.on_input_changed()

    def action_save(self) -> None:
        """Save the settings and the plan as a preset."""
        if plan := self._checked():
            origin = replace(self.preset, sweep=plan)
            ask(self, SavePreset(origin, self.settings), self._note_saved)

    def action_start(self) -> None:
        """Start the sweep, and return it."""
        if plan := self._checked():
            self._keep(plan)
            with errors_shown(self):
                worker = self.session.take_worker()
                self._open("Making the runs…", partial(self._start, plan, worker))

    def on_input_changed(self) -> None:
        if plan := self._checked():
            self._keep(plan)

    def on_input_submitted(self) -> None:
        self.action_start()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        listing = event.widget is self.earlier
        self.earlier.highlighted = 0 if listing else None
        words = "Enter opens it, to read, stop or resume." if listing else self.editor.hint()
        self.hint.update(Text(words))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._open("Reading the runs…", partial(Sweep, str(event.option_id)))

    def _add(self, key: str) -> None:
        self.editor.add(key, likely_axis(key, self.settings))
        self.on_input_changed()

    def _keep(self, plan: Plan) -> None:
        self._result = self._result._replace(plan=plan)

    def _note_saved(self, preset: Preset) -> None:
        self.preset, self._result = preset, self._result._replace(saved=preset)

    def _checked(self) -> Plan | None:
        """The plan, with its count on show; or None, with what is wrong."""
        try:
            plan = anchored_plan(self.editor.plan(), Path())
            count = checked_count(self.settings, plan)
        except InputError as error:
            self._refuse(error)
            return None
        self.editor.mark(None)
        choices = count // plan.seeds
        sums = f": {counted(choices, 'draw' if plan.draws else 'choice')}"
        sums += f" × {counted(plan.seeds, 'seed')}"
        self.count.update(Text.assemble((counted(count, "run"), "bold"), sums))
        return plan

    def _refuse(self, error: InputError) -> None:
        self.editor.mark(error.key)
        self.count.update(Text.assemble(plain(f"✗ {error}", "bold red")))

    def _start(self, plan: Plan, worker: Worker) -> Sweep:
        with worker:
            return api.start_sweep(self.settings, plan, self.preset.name, worker)

    def _open(self, words: str, get: Callable[[], Sweep]) -> None:
        async def open_when_ready() -> None:
            try:
                sweep = await asyncio.to_thread(get)
            except (InputError, OSError) as error:
                self._refuse(
                    error if isinstance(error, InputError) else InputError(error_message(error))
                )
            else:
                self.dismiss(self._result._replace(sweep=sweep))

        self.count.update(Text.assemble((words, "cyan")))
        self.run_worker(open_when_ready(), group=WRITING)

    async def _list_earlier(self) -> None:
        self.earlier.add_options(await asyncio.to_thread(_earlier))
        self.set_class(bool(self.earlier.option_count), "-with-earlier")


def _earlier() -> list[Option]:
    options, statuses = [], {one.id: one.status for one in summaries()}
    for id in sweep_ids()[:_MOST_LISTED]:
        with suppress(InputError):
            file = read_sweep_file(id)
            known = [
                statuses[run] for trial in file.trials for run in trial.runs if run in statuses
            ]
            axes = " × ".join(short_key(key) for trial in file.trials[:1] for key in trial.changes)
            status = overall_status(known)
            line = Text.assemble(
                (f"{file.created:%d %b %H:%M}  ", "dim"),
                (f"{status:<11}", STATUS_STYLES[status]),
                plain(f"{len(known):>6,} runs  {file.name}: {axes or 'seeds'}"),
            )
            if known:
                options.append(Option(line, id))
    return options
