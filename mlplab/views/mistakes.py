"""Where the best weights go wrong: a confusion matrix, or predicted against actual."""

from collections import Counter

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from mlplab.formatting import figure, score
from mlplab.runs.events import Confusion, Residuals
from mlplab.runs.run import Run
from mlplab.views.axes import linear_axis
from mlplab.views.chart import BLUE, ORANGE, Series, gaps_down, line_chart
from mlplab.views.text import plain, ruled_table, shortened

_NAME_WIDTH = 18
_MOST_CLASSES = 20


def mistakes_view(run: Run | None, width: int, height: int) -> RenderableType:
    """Return `errors_view` of a run's validation set, once the run has ended."""
    if run and run.errors and run.started:
        view = errors_view(run.errors, run.started.data.classes, width, height - 1)
        return Group(errors_line(run.errors), view) if isinstance(run.errors, Residuals) else view
    return Text("Shown when a run ends, for the weights of its best epoch.", "dim")


def errors_view(
    errors: Confusion | Residuals, classes: list[str], width: int, height: int
) -> RenderableType:
    """Return the confusion matrix, or for regression a scatter plot `height` lines high."""
    if isinstance(errors, Residuals):
        return _scatter(errors, width, height)
    return _confusion(errors, classes, width)


def errors_line(errors: Residuals) -> Text:
    """Return a regression's validation RMSE, MAE and R² in one line."""
    rmse, mae = figure(errors.rmse, 4), figure(errors.mae, 4)
    return Text(f"Validation RMSE {rmse}, MAE {mae}, R² {score(errors.r2, 'r2')}")


def recalls(confusion: Confusion) -> dict[int, float]:
    """Return the recall of each class that has validation rows."""
    rows = Counter[int]()
    for actual, _, count in confusion.counts:
        rows[actual] += count
    found = {actual: count for actual, predicted, count in confusion.counts if actual == predicted}
    return {actual: found.get(actual, 0) / total for actual, total in rows.items()}


def _scatter(errors: Residuals, width: int, height: int) -> Text:
    actual = [point[0] for point in errors.points]
    x = linear_axis(min(actual), max(actual), gaps_down(height))
    series = [
        Series("exact", [(x.low, x.low), (x.high, x.high)], ORANGE),
        Series("rows", errors.points, BLUE, joined=False),
    ]
    return line_chart("Predicted", series, x, x, width, height, x_name="true")


def _confusion(confusion: Confusion, classes: list[str], width: int) -> Group:
    counts = {(actual, predicted): count for actual, predicted, count in confusion.counts}
    recall = recalls(confusion)
    cell = max(len(str(max(counts.values()))), len(str(len(classes))))
    room = (width - min(_NAME_WIDTH, max(map(cell_len, classes)) + 3) - 8) // len(classes) - 1
    if room < cell or len(classes) > _MOST_CLASSES:
        return _worst_classes(counts, recall, classes)
    named = max(map(cell_len, classes)) <= room
    table = _recall_table()
    for number, name in enumerate(classes, 1):
        table.add_column(plain(name if named else str(number)), justify="right", min_width=cell)
    for actual, name in enumerate(classes):
        cells = [
            Text(str(count), "bold" if predicted == actual else "red")
            if (count := counts.get((actual, predicted)))
            else Text("·", "dim")
            for predicted in range(len(classes))
        ]
        label = _name(name if named else f"{actual + 1} {name}")
        table.add_row(label, score(recall.get(actual), "accuracy"), *cells)
    return Group(Text("Confusion matrix, by predicted class →", "bold"), table)


def _worst_classes(
    counts: dict[tuple[int, int], int], recall: dict[int, float], classes: list[str]
) -> Group:
    """List the classes with the lowest recall, for when the matrix would not fit."""
    wrong = {pair: count for pair, count in counts.items() if pair[0] != pair[1]}
    taken_for = dict(sorted(wrong, key=wrong.__getitem__))  # the commonest comes last, and wins
    table = _recall_table()
    table.add_column("Most often predicted as")
    for actual in sorted(recall, key=recall.__getitem__)[:_MOST_CLASSES]:
        other = classes[taken_for[actual]] if actual in taken_for else ""
        table.add_row(_name(classes[actual]), score(recall[actual], "accuracy"), _name(other))
    return Group(Text(f"The hardest of {len(classes):,} classes", "bold"), table)


def _recall_table() -> Table:
    table = ruled_table(padding=0)
    table.add_column("Actual", no_wrap=True)
    table.add_column("Recall", justify="right", min_width=6)
    return table


def _name(label: str) -> Text:
    return Text(shortened(label, _NAME_WIDTH))
