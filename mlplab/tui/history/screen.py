"""Every run: find one, name it, compare it with others, or take it back to the playground."""

import asyncio
from functools import partial

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Vertical
from textual.screen import Screen
from textual.widgets import Static

from mlplab import api
from mlplab.errors import InputError
from mlplab.runs.folder import RunFolder
from mlplab.runs.index import Summary, summaries
from mlplab.runs.labels import Label, write_label
from mlplab.runs.run import Run
from mlplab.tui.common.actions import Action, bindings
from mlplab.tui.common.curves import Curves
from mlplab.tui.common.dialog import Question, ask
from mlplab.tui.common.input_queue import READING
from mlplab.tui.common.key_bar import KeyBar
from mlplab.tui.common.line_input import LineInput
from mlplab.tui.common.toasts import errors_shown
from mlplab.tui.history.compare import Compare
from mlplab.tui.history.label import LabelDialog
from mlplab.tui.history.report import WriteReport
from mlplab.tui.history.run_table import RunTable
from mlplab.tui.session import Session, Watched
from mlplab.views.comparison import check_count
from mlplab.views.run_list import about, matching
from mlplab.views.text import plain

_REFRESH_SECONDS = 2.0  # while any run is training
_DEBOUNCE_SECONDS = 0.08  # on a line before its run is read, so that a held key scrolls freely
_ACTIONS = (
    Action("enter", "load", "Load", "Show the run, with its settings in the form", "Load"),
    Action("space", "select", "Select", "Select the run for comparing, or deselect it", "Select"),
    Action("c", "compare", "Compare", "Overlay the selected runs", "Compare"),
    Action("slash", "filter", "Filter", "By words, or by settings such as lr=0.01", "Filter"),
    Action("s", "sort", "Sort", "Sort by the next column", "Sort"),
    Action("n", "label", "Name and note", "Give the run a name and a note", "Name"),
    Action("r", "resume", "Resume", "Continue a run that was paused or cut short", "Resume"),
    Action("d,delete", "delete", "Delete", "Delete the run, after a question", "Delete"),
    Action("w", "report", "Report", "Write the selected runs, or this one, as a page", "Report"),
    Action("o", "reverse", "Reverse", "Turn the order round", "Reverse"),
    Action("u", "deselect", "Deselect all", "Clear the selection", "Deselect"),
    Action(
        "escape,h,f12", "back", "Back", "Clear the filter, or go back to the playground", "Back"
    ),
)


class History(Screen[Run]):
    """A screen that lists every run. It returns the run to load or to resume."""

    AUTO_FOCUS = "RunTable"
    BINDINGS = [*bindings(_ACTIONS), Binding("down", "table", show=False)]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.runs: list[Summary] | None = None  # until they have been read
        self.filter = LineInput(placeholder="/ filters by words, or by settings such as lr=0.01")
        self.table, self.about, self.preview = RunTable(), Static(id="about-run"), Curves()
        self.preview.can_focus = False
        self._previewed: Summary | None = None

    def compose(self) -> ComposeResult:
        with Vertical(id="runs") as box:
            box.border_title, box.border_subtitle = "History", "esc back"
            yield from (self.filter, self.table)
        yield Container(self.about, self.preview, id="preview")
        yield KeyBar(_ACTIONS)

    def on_mount(self) -> None:
        self._fill(stay=False)
        self._reload()

    def on_resize(self) -> None:
        self._fit()

    def on_input_changed(self) -> None:
        self._fill(stay=False)

    def on_input_submitted(self) -> None:
        self.action_table()

    def on_run_table_heading_clicked(self, event: RunTable.HeadingClicked) -> None:
        self._sort(event.title)

    def on_cursor_table_moved(self) -> None:
        if (run := self.table.current) != self._previewed:
            self._previewed = run
            self.query_one("#preview").border_title = plain(f"Run {run.id}" if run else "")
            self.about.update(about(run) if run else Text())
            self._preview(run)

    def action_back(self) -> None:
        """Clear the filter, or else close the screen."""
        if self.filter.value or self.filter.has_focus:
            self.filter.value = ""
            self.action_table()
        else:
            self.dismiss()

    def action_filter(self) -> None:
        """Focus the filter."""
        self.set_focus(self.filter)

    def action_table(self) -> None:
        """Focus the list."""
        self.set_focus(self.table)

    def action_sort(self) -> None:
        """Sort by the next column."""
        titles, now = list(self.table.columns), self.table.order.title
        self._sort(titles[(titles.index(now) + 1) % len(titles) if now in titles else 0])

    def action_reverse(self) -> None:
        """Reverse the order."""
        self._sort(self.table.order.title)

    def action_select(self) -> None:
        """Add the current run to those to compare, or take it out."""
        if not (run := self.table.current):
            return
        with errors_shown(self):
            if run.id in self.table.selected:
                self.table.selected.remove(run.id)
            else:
                check_count(len(self.table.selected) + 1)
                RunFolder.of(run.id).header()
                self.table.selected.append(run.id)
            self.table.action_move(1)
            self._count()

    def action_deselect(self) -> None:
        """Clear the selected runs."""
        self.table.selected.clear()
        self._fill(stay=True)

    def action_compare(self) -> None:
        """Open the comparison of the selected runs."""
        with errors_shown(self):
            if len(self.table.selected) < 2:
                raise InputError("Select two runs or more with the space bar first.")
            self.app.clear_notifications()  # they would cover the legend
            self.app.push_screen(Compare([Run(RunFolder.of(id)) for id in self.table.selected]))

    def action_report(self) -> None:
        """Write a report on the selected runs, or on the current one."""
        if run := self.table.current:
            self.app.push_screen(WriteReport(self.table.selected or [run.id]))

    def action_load(self) -> None:
        """Return the current run."""
        if summary := self.table.current:
            with errors_shown(self):
                self.dismiss(Run(RunFolder.of(summary.id)))

    def action_resume(self) -> None:
        """Resume the current run, and return it."""
        if not (summary := self.table.current):
            return
        with errors_shown(self):
            self.dismiss(self.session.resume(Run(RunFolder.of(summary.id))))

    def action_label(self) -> None:
        """Give the current run a name and a note."""

        def save(id: str, label: Label) -> None:
            with errors_shown(self):
                write_label(RunFolder.of(id).path, label)
            self._reload()

        if run := self.table.current:
            ask(self, LabelDialog(run), partial(save, run.id))

    def action_delete(self) -> None:
        """Delete the current run, after asking."""
        if run := self.table.current:
            words = f"Delete {run.name} (run {run.id}) for good, with its weights?"
            answers = {"Keep it": None, "Delete it": run.id}
            ask(self, Question("Delete", words, answers), self._delete)

    def _delete(self, id: str) -> None:
        with errors_shown(self):
            api.delete(RunFolder.of(id))
            self.session.forget(id)
        self._reload()

    def _sort(self, title: str) -> None:
        self.table.order = self.table.order.by(title)
        self._fill(stay=False)

    @work(group=READING)
    async def _reload(self) -> None:
        self.workers.cancel_group(self, "follow")
        await self._read()
        self._follow()

    @work(group="follow", exclusive=True)
    async def _follow(self) -> None:
        while any(run.status == "running" for run in self.runs or ()):
            await asyncio.sleep(_REFRESH_SECONDS)
            await self._read()

    async def _read(self) -> None:
        with errors_shown(self):
            self.runs = await asyncio.to_thread(summaries)
        ids = {run.id for run in self.runs or ()}
        self.table.selected = [id for id in self.table.selected if id in ids]
        self._fill(stay=True)

    @work(group="preview", exclusive=True)
    async def _preview(self, summary: Summary | None) -> None:
        await asyncio.sleep(_DEBOUNCE_SECONDS)
        try:
            run = await asyncio.to_thread(Run, RunFolder.of(summary.id)) if summary else None
        except (InputError, OSError):
            run = None
        self.preview.show(Watched(run))

    def _fill(self, stay: bool) -> None:
        if self.runs is None:
            self.table.when_empty = "Reading the runs…"
        else:
            self.table.when_empty = "No run matches." if self.runs else "No runs yet. Train one!"
        shown = matching(self.runs or (), self.filter.value)
        self.table.notes = any(run.note for run in self.runs or ())
        self.table.fill(self.table.order.applied(shown), stay)
        self._count()
        self._fit()

    def _count(self) -> None:
        shown, selected, total = (
            len(self.table.runs),
            len(self.table.selected),
            len(self.runs or ()),
        )
        count = f"{total:,}" if shown == total else f"{shown:,} of {total:,}"
        title = f"History · {count} {'run' if total == 1 else 'runs'}"
        if selected:
            title += f" · {selected} selected"
        self.query_one("#runs").border_title = title

    def _fit(self) -> None:
        """The list takes what it needs. The preview's charts have the rest, if that is enough."""
        height = self.size.height
        needed, most = max(len(self.runs or ()), 1) + 4, height - 20
        self.preview.display = most >= min(needed, 12) or height - needed >= 16
        tall = min(needed, max(most, 8)) if self.preview.display else height - 6
        self.query_one("#runs").styles.height = tall
