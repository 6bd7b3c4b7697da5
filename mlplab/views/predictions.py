"""Predictions as CSV."""

import csv
import io
import re
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mlplab.data.tables.cells import Cells, is_text
from mlplab.errors import InputError
from mlplab.export.destinations import same_file, write_outputs
from mlplab.export.predictions import Predictions, output_names
from mlplab.views.text import printable


def save_predictions(predictions: Predictions, table: Path, path: Path, force: bool) -> None:
    """Write predictions to a CSV file, which is never the `table` that they were made for."""
    if same_file(path, table):
        raise InputError(f"{path} is the file to predict for. Choose another name.")
    content = io.BytesIO()
    write_predictions(predictions, content)
    write_outputs({path: content.getvalue()}, force)


def write_predictions(predictions: Predictions, out: BinaryIO) -> None:
    """Write a header, and a line for each row."""
    labels = [_inert(label) for label in predictions.classes]
    chosen = pa.array(labels).take(predictions.values) if labels else predictions.values
    kept = [_inert_cells(cells) for cells in predictions.kept.values()]
    columns = [*kept, chosen, *predictions.probabilities.T]
    names = [_inert(name) for name in (*predictions.kept, *output_names(predictions.classes))]
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(names)
    out.write(header.getvalue().encode())
    # Arrow quotes all text or none. Other separators count too, as a spreadsheet may use them.
    texts = [pa.array(labels, pa.string()), *filter(is_text, kept)]
    special = (pc.any(pc.match_substring_regex(text, '[,;"\n]')).as_py() for text in texts)
    quoting = "needed" if any(special) else "none"
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting)
    for batch in pa.table(columns, names=names).to_batches(65_536):
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(batch, text, options)
        out.write(text.getvalue())


def _inert_cells(cells: Cells) -> Cells:
    if not is_text(cells):
        return cells
    # Python takes seconds for a million cells, so it sees only those that it might change.
    harmless = pc.match_substring_regex(cells, r"^([-+][\d.]+|\w[ -~]*)$").fill_null(True)
    doubtful = pc.invert(harmless)
    texts = [_inert(cell) for cell in cells.filter(doubtful).to_pylist()]
    return pc.replace_with_mask(cells, doubtful, pa.array(texts, pa.string()))


def _inert(label: str) -> str:
    """Return printable text, after an apostrophe if a spreadsheet would run it as a formula."""
    label = printable(label)
    formula = re.match(r"[=+\-@].", label, re.DOTALL) and not re.fullmatch(r"[-+][\d.]+", label)
    return f"'{label}" if formula else label
