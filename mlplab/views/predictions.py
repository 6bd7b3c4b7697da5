"""Predictions as CSV."""

import csv
import io
import math
import re
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from mlplab.data.preprocessing import Preprocessing
from mlplab.data.rows import Array
from mlplab.views.text import printable

_DIGITS = 6


def write_predictions(predicted: Array, preprocessing: Preprocessing, out: BinaryIO) -> None:
    labels = [_inert(label) for label in preprocessing.classes]
    if labels:
        chosen = pa.array(labels).take(predicted.argmax(1))
        columns = [chosen, *np.round(predicted.T.astype(float), _DIGITS)]
    else:
        size = math.floor(math.log10(preprocessing.target_scaling.spread[0]))
        columns = [np.round(predicted[:, 0], _DIGITS - size)]
    names = ["prediction", *(f"probability_{printable(name)}" for name in preprocessing.classes)]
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
