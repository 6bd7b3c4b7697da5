"""Permutation importance as a table with bars."""

from typing import TYPE_CHECKING

from rich.console import Group
from rich.text import Text

from mlplab.formatting import counted, metric_name, score
from mlplab.views.text import bar, ruled_table, shortened

if TYPE_CHECKING:  # it loads NumPy
    from mlplab.export.importance import Importance

_FIGURES_WIDTH, _LONGEST_BAR = 26, 40


def importance_view(importance: "Importance", width: int, most: int | None = None) -> Group:
    """Return a row for each column, or for the `most` important, and what the figures mean."""
    metric, shown = metric_name(importance.metric), importance.columns[:most]
    noun = "region" if importance.of_image else "column"
    room = max((width - _FIGURES_WIDTH) // 2, 8)
    largest = max(shown[0].importance, 1e-9)
    table = ruled_table()
    table.add_column(noun.capitalize(), no_wrap=True)
    table.add_column(f"Fall in {metric}", justify="right", no_wrap=True)
    table.add_column(no_wrap=True)
    for column in shown:
        table.add_row(
            Text(shortened(column.name, room)),
            Text(f"{column.importance:z.3f} ± {column.std:.3f}"),
            bar(column.importance / largest, min(room, _LONGEST_BAR)),
        )
    words = (
        f"Permutation importance: how far {metric} falls from"
        f" {score(importance.score, importance.metric)} when one {noun} is shuffled among"
        f" {counted(importance.rows, 'validation example')}, ± the standard deviation of"
        f" {importance.repeats} shuffles. Of {noun}s that say the same, each can seem unimportant."
    )
    if hidden := len(importance.columns) - len(shown):
        words = f"… and {hidden:,} more.\n{words}"
    return Group(table, Text(words, "dim"))
