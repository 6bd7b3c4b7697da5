"""A class's handed-in files as a table, as CSV and as plain values. All their text is untrusted."""

import csv
import io
import math
import re
from collections.abc import Sequence
from typing import Any

from rich.text import Text

from mlplab.formatting import score
from mlplab.lessons.collect import Result
from mlplab.settings.edit import format_value
from mlplab.views.text import one_line, shortened

COLUMNS = ("Author", "Lesson", "Goals", "Steps", "Validation", "Notes")
_LONGEST_CELL = 1000  # characters
# Where a spreadsheet would start a formula. It may take a semicolon for the end of a cell.
_FORMULA_START = re.compile(r'(?:^|;)[ "]*(?=[-=+@＝＋－＠])')


def result_rows(results: Sequence[Result]) -> list[list[Text]]:
    """Return a row under `COLUMNS` for each file that could be read."""
    return [
        [
            Text(shortened(result.author, 24), "bold"),
            Text(shortened(result.lesson, 20)),
            Text(f"{sum(result.met)} of {len(result.met)}"),
            Text.assemble(*(("✓", "green") if met else "." for met in result.met)),
            Text(score(result.val_score, result.metric)),
            Text(_cell(" ".join(result.notes)), "yellow"),
        ]
        for result in results
        if not result.error
    ]


def refusal(result: Result) -> str:
    """Return a line that says which file was refused, and why."""
    return _cell(f"Skipped {result.file}: {result.error}")


def result_record(result: Result) -> dict[str, Any]:
    """Return a result as plain values."""
    is_read = not result.error
    return {
        "author": result.author,
        "lesson": result.lesson,
        "goals_met": sum(result.met) if is_read else None,
        "goals": len(result.met) if is_read else None,
        "steps": result.met,
        "wrong_answers": result.wrong_answers if is_read else None,
        "run": result.run,
        "status": result.status,
        "metric": result.metric,
        "val_score": result.val_score,
        "val_loss": result.val_loss,
        "epochs": result.epochs,
        "parameters": result.parameters,
        "changes": result.changes,
        "packed": result.packed and result.packed.isoformat(timespec="seconds"),
        "checked_against": result.checked_against,
        "file": result.file,
        "notes": result.notes,
        "error": result.error,
    }


def results_csv(results: Sequence[Result]) -> bytes:
    """Return a line for each file, refused ones included, with a column of 0 or 1 for each step."""
    most_steps = max(len(result.met) for result in results)
    rows = []
    for result in results:
        row = result_record(result)
        del row["steps"]
        row["changes"] = " ".join(f"{key}={format_value(v)}" for key, v in result.changes.items())
        row["notes"] = " ".join(result.notes)
        steps = dict(enumerate(map(int, result.met)))
        rows.append(row | {f"step_{n + 1}": steps.get(n) for n in range(most_steps)})
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([list(rows[0]), *([_inert(value) for value in row.values()] for row in rows)])
    return text.getvalue().encode()


def _cell(text: str) -> str:
    return one_line(text[:_LONGEST_CELL])


def _inert(value: object) -> object:
    """Return a CSV cell's value, with an apostrophe wherever a spreadsheet would see a formula."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return _FORMULA_START.sub(r"\g<0>'", _cell(value)) if isinstance(value, str) else value
