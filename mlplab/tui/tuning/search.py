"""What the dialogs for diagnose, fix, find-lr and tune share: following a search's trials."""

from collections.abc import Callable
from typing import Generic

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from mlplab.errors import InputError
from mlplab.runs.searches import R, Search
from mlplab.runs.workers import Worker
from mlplab.tui.common.dialog import Dialog, T
from mlplab.tui.common.toasts import error_message
from mlplab.tui.session import Session
from mlplab.views.searches import trial_table
from mlplab.views.text import plain, simple_table

_FRAME_SECONDS = 0.25


class SearchDialog(Dialog[T], Generic[R, T]):
    """A dialog that starts a search with records of type R, and returns a result of type T."""

    BINDINGS = [
        Binding("enter", "take", "Take it", tooltip="Put the result in the form"),
        Binding("escape", "leave", "Close", tooltip="Stop the search, if it is under way"),
    ]
    KEYS = "esc stop"
    TAKE = ""  # what enter does, once there is a result

    def __init__(
        self, heading: str, session: Session, start: Callable[[Worker], Search[R]]
    ) -> None:
        super().__init__(heading)
        self.session, self.start = session, start
        self.search: Search[R] | None = None
        self._verdict, self._details = Static(classes="words"), Static()

    def verdict(self, search: Search[R]) -> RenderableType:
        """Return the sentence that says how the search stands."""
        raise NotImplementedError

    def result(self, search: Search[R]) -> T | None:
        """Return the dialog's result, for a search that has chosen a trial."""
        raise NotImplementedError

    def above_trials(self, search: Search[R]) -> list[RenderableType]:
        """Return anything to show between the verdict and the table of trials."""
        return []

    def trials(self, search: Search[R]) -> tuple[list[str], list[list[Text]]]:
        """Return the column names and the rows of the trials to show."""
        return trial_table(search)

    def contents(self) -> ComposeResult:
        yield VerticalScroll(self._verdict, self._details)

    def on_mount(self) -> None:
        try:
            with self.session.take_worker() as worker:
                self.search = self.start(worker)
        except (InputError, OSError) as error:
            self._verdict.update(plain(error_message(error), "red"))
        else:
            self.call_after_refresh(self._poll, self.search)

    def action_take(self) -> None:
        """Close with the result, once there is one."""
        if self.search and self.search.record.ended and self.search.record.chosen:
            self.dismiss(self.result(self.search))

    def action_leave(self) -> None:
        """Close with no result, and stop the search if it is running."""
        if self.search and not self.search.record.ended:
            self.search.stop()
        self.dismiss()

    def _poll(self, search: Search[R]) -> None:
        try:
            over = search.refresh()
        except InputError as error:  # its run was deleted from another terminal
            self._verdict.update(plain(str(error), "red"))
            return
        self._verdict.update(self.verdict(search))
        table = [simple_table(*self.trials(search))] if search.record.trials else []
        self._details.update(Group(*self.above_trials(search), *table))
        if over:
            keys = "↑↓ scroll · esc close"
            if search.record.chosen:
                keys = f"enter {self.TAKE} · {keys}"
            self.query_one("#box").border_subtitle = keys
        else:
            self.set_timer(_FRAME_SECONDS, lambda: self._poll(search))
