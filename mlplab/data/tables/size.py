"""A quick look at a table, to size its recipe."""

from pathlib import Path

from mlplab.data.tables.files import read_table
from mlplab.data.tables.legacy import column_reader
from mlplab.data.tables.target import read_target
from mlplab.errors import InputError
from mlplab.settings.recipe import TableSize
from mlplab.settings.schema import DataSettings


def table_size(data: DataSettings) -> TableSize:
    """Measure the table that the settings name.

    One that cannot be read gets a typical size. Training will meet the same fault, and explain it.
    """
    try:
        table = read_table(Path(data.source), data, [data.target] if data.target else [])
        reader, target_name = column_reader(table, data), table.find(data.target or "y")
        target = read_target(reader, target_name, data.task) if target_name else None
    except InputError:
        return TableSize()
    inputs = table.columns.keys() - {target_name, *map(table.find, data.ignore)}
    numbers = sum(reader.holds_numbers(reader.cells(name)) for name in inputs)
    rows = len(target.labelled) if target else len(table)
    classifies = bool(target and target.classes)
    return TableSize(min(rows, data.train_size or rows), len(inputs), numbers, classifies)
