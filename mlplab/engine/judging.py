"""What a run keeps so that it can be judged and used: how its data was read, and its errors."""

from collections.abc import Sequence

from mlplab.data.dataset import Dataset
from mlplab.home import write_atomically
from mlplab.runs.folder import RunFolder


def describe_data(dataset: Dataset, folders: Sequence[RunFolder]) -> None:
    preprocessing = dataset.preprocessing.model_dump_json().encode()
    for folder in folders:
        write_atomically(folder.preprocessing_file, preprocessing)
        if dataset.reading:
            folder.record(dataset.reading)
