"""A pandas DataFrame as a table, by way of Parquet, so that it is read as any file is."""

import pandas as pd

from mlplab.errors import InputError


def parquet_bytes(frame: pd.DataFrame) -> bytes:
    """Return the frame's columns as a Parquet file. Its index is no column."""
    frame = frame.rename(columns=str).reset_index(drop=True)
    if frame.empty:
        raise InputError("The DataFrame has no rows of data.")
    if frame.columns.nlevels > 1 or frame.columns.has_duplicates:
        raise InputError("Each column of the DataFrame needs one name of its own.")
    # Parquet holds one type a column. As text, mixed cells are read as a CSV file's would be.
    mixed = [name for name, kind in frame.dtypes.items() if kind == "object" or kind == "category"]
    for name in mixed:
        frame[name] = frame[name].astype("string")
    return frame.to_parquet(index=False)
