"""A process that reads a table for the playground, which so stays responsive and small.

Data settings come in as JSON, and a `Preview` goes out.
"""

import sys
from typing import Any

from mlplab.errors import InputError
from mlplab.runs.events import Record, TableReading
from mlplab.settings.recipe import recipe
from mlplab.settings.schema import DataSettings


class Preview(Record):
    """What the playground shows of a table: its columns, or why it cannot be read."""

    names: list[str] = []  # noqa: RUF012 (pydantic copies it); to choose a target from
    reading: TableReading | None = None  # once there is a target
    recipe: dict[str, Any] = {}  # noqa: RUF012 (likewise); changes by dotted key, given a target
    problem: str = ""
    key: str | None = None  # the setting that settles the problem


def preview(data: DataSettings) -> Preview:
    """Read the table that the settings name, as far as they allow."""
    import numpy as np  # the playground imports this module for `Preview` alone

    from mlplab.data.tables.files import read_source
    from mlplab.data.tables.size import table_size
    from mlplab.data.tables.source import load_table

    try:
        table = read_source(data)
        if data.target or data.source.lower().endswith(".npz"):
            reading = load_table(table, data, np.random.default_rng(data.seed)).reading
            return Preview(reading=reading, recipe=recipe(table_size(data, table)))
        return Preview(names=list(table.columns))
    except InputError as error:
        return Preview(problem=str(error), key=error.key)


if __name__ == "__main__":
    answer = preview(DataSettings.model_validate_json(sys.stdin.buffer.read()))
    sys.stdout.buffer.write(answer.model_dump_json().encode())
