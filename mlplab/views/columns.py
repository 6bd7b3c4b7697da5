"""How a table was read: each column, and whatever was skipped or assumed."""

from rich.console import Group
from rich.text import Text

from mlplab.runs.events import TableReading
from mlplab.views.text import plain, ruled_table

_MOST_COLUMNS = 60
_STYLES = {"target": "bold", "left out": "yellow"}


def reading_view(reading: TableReading) -> Group:
    """Return a table of how each column was read, with notes."""
    table = ruled_table()
    table.add_column("Column", max_width=28, overflow="fold")
    table.add_column("Read as", no_wrap=True)
    table.add_column("Values", overflow="fold")
    columns = reading.columns
    if len(columns) > _MOST_COLUMNS:  # plain numbers have the least to tell
        columns = sorted(columns, key=lambda column: column.role == "number")
    for column in columns[:_MOST_COLUMNS]:
        role = Text(column.role, _STYLES.get(column.role, ""))
        table.add_row(plain(column.name), role, plain(column.detail))
    notes = [plain(note, "yellow") for note in reading.notes]
    if more := len(columns[_MOST_COLUMNS:]):
        notes.insert(0, Text(f"And {more:,} more columns, which --json lists."))
    rows = f"{reading.rows:,} rows. The range of an input is that of the training rows."
    notes.append(Text(rows, "dim"))
    if reading.split:
        notes.append(plain(reading.split))
    if any(column.role == "left out" for column in columns):
        notes.append(
            Text("data.keep brings back an id or a text; data.ignore leaves out more.", "dim")
        )
    return Group(table, *notes)
