"""The permutation importance of a table's columns."""

import asyncio
import json
from types import SimpleNamespace
from typing import TYPE_CHECKING

from rich.text import Text

from mlplab.formatting import metric_name
from mlplab.tui.common.run_view import Drawing
from mlplab.tui.common.subprocesses import run_module
from mlplab.views.importance import importance_view
from mlplab.views.text import bar, plain, shortened

if TYPE_CHECKING:  # it loads NumPy and pandas
    from mlplab.export.importance import Importance

_DEBOUNCE_SECONDS = 0.3  # so that stepping past the tab starts no process
_WIDE = 70  # from here on, the full view leaves enough room for the names
_FIGURES = len(" -0.123 ± 0.012 ")


class ImportanceView(Drawing):
    """The output of `mlplab importance`, which is run only while this tab is on show."""

    HELP = (
        "Permutation importance: how far the validation score falls when one column's values are"
        " shuffled among the examples, ± the standard deviation over several shuffles. Near 0, the"
        " network does not rely on the column. Of columns that say the same, each can seem"
        " unimportant. It shows what the network uses, and not what causes the target."
    )
    _measured_for: object = None  # the run and its ending that `_result` is for, or will be
    _result: "Importance | str | None" = None  # or why there is none

    def tab_title(self, usual: str) -> str | None:
        run = self.watched.run
        return usual if run and run.ended and run.best and run.settings.data.is_table else None

    def redraw(self) -> None:
        run = self.watched.run
        if not (run and self.display and self.size.area and self.tab_title("any")):
            return
        if self._measured_for != (ending := (run.id, len(run.epochs), run.ended)):
            self._measured_for, self._result = ending, None
            self.run_worker(self._measure(run.id), exclusive=True)
        super().redraw()

    def draw(self, width: int, height: int) -> Text:
        if self._result is None:
            return self.as_text(Text("Shuffling each column in turn…", "dim"), width)
        if isinstance(self._result, str):
            return self.as_text(plain(self._result, "red"), width)
        if width >= _WIDE and len(self._result.columns) < height:
            whole = self.as_text(importance_view(self._result, width), width)
            if len(whole.split("\n")) <= height:
                return whole
        return _short_view(self._result, width, height)

    def on_hide(self) -> None:
        if self._result is None or isinstance(self._result, str):  # try again when next shown
            self.workers.cancel_node(self)
            self._measured_for = None

    async def _measure(self, id: str) -> None:
        await asyncio.sleep(_DEBOUNCE_SECONDS)
        done = await run_module("mlplab", "importance", id, "--json")
        if done.returncode:
            reason = done.stderr.decode(errors="replace").strip()
            self._result = reason or "The measurement was ended, perhaps for lack of memory."
        else:  # the JSON has the fields of an `Importance`
            self._result = json.loads(done.stdout, object_hook=lambda one: SimpleNamespace(**one))
        self.redraw()


def _short_view(importance: "Importance", width: int, height: int) -> Text:
    """Return as many columns as fit. Names come before bars, and the help has the explanation."""
    columns = importance.columns
    shown = columns if len(columns) < height else columns[: max(height - 2, 1)]
    name_width = max(min(max(len(one.name) for one in shown), width - _FIGURES), 4)
    bar_width, largest = max(width - name_width - _FIGURES, 0), max(columns[0].importance, 1e-9)
    lines = [Text(f"Fall in {metric_name(importance.metric)} when shuffled, ± std", "bold")]
    for one in shown:
        name = Text(shortened(one.name, name_width))
        name.truncate(name_width, pad=True)
        figures = f" {one.importance:z6.3f} ± {one.std:.3f} "
        lines.append(Text.assemble(name, figures, bar(one.importance / largest, bar_width)))
    if hidden := len(columns) - len(shown):
        lines.append(Text(f"… and {hidden:,} more", "dim"))
    return Text("\n").join(lines)
