"""Predictions as CSV."""

import csv
import io
import re
from typing import BinaryIO

import pyarrow as pa
import pyarrow.csv

from mlplab.export.predictions import Predictions
from mlplab.views.text import printable


def write_predictions(predictions: Predictions, out: BinaryIO) -> None:
    """Write a header, and a line for each row."""
    labels = [_inert(label) for label in predictions.classes]
    chosen = pa.array(labels).take(predictions.values) if labels else predictions.values
    columns = [chosen, *predictions.probabilities.T]
    names = ["prediction", *(f"probability_{printable(name)}" for name in predictions.classes)]
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(names)
    out.write(header.getvalue().encode())
    # Arrow quotes every label or none. Other separators count too, as a spreadsheet may use them.
    quoting = "needed" if re.search('[,;"\n]', "".join(labels)) else "none"
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting)
    for batch in pa.table(columns, names=names).to_batches(65_536):
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(batch, text, options)
        out.write(text.getvalue())


def _inert(label: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    label = printable(label)
    formula = re.match(r"[=+\-@].", label, re.DOTALL) and not re.fullmatch(r"[-+][\d.]+", label)
    return f"'{label}" if formula else label
