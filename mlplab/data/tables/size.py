"""A quick look at a table, to size its recipe."""

from dataclasses import replace

from mlplab.data.tables.cells import Table
from mlplab.data.tables.files import read_source
from mlplab.data.tables.legacy import column_reader
from mlplab.data.tables.target import read_target
from mlplab.errors import InputError
from mlplab.settings.recipe import TableSize
from mlplab.settings.schema import DataSettings

_SAMPLED_ROWS = 50_000  # enough to tell which columns hold numbers


def table_size(data: DataSettings, table: Table | None = None) -> TableSize:
    """Measure the table that the settings name, which is read unless it is given.

    One that cannot be read gets a typical size. Training will meet the same fault, and explain it.
    """
    try:
        table = table or read_source(data)
        reader, target_name = column_reader(table, data), table.find(data.target or "y")
        target = read_target(reader, target_name, data.task) if target_name else None
    except InputError:
        return TableSize()
    inputs = table.columns.keys() - {target_name, *map(table.find, data.ignore)}
    head = replace(table, columns={name: table.columns[name][:_SAMPLED_ROWS] for name in inputs})
    sample = column_reader(head, data)
    numbers = sum(sample.holds_numbers(sample.cells(name)) for name in inputs)
    rows = len(target.labelled) if target else len(table)
    classifies = bool(target and target.classes)
    return TableSize(min(rows, data.train_size or rows), len(inputs), numbers, classifies)
