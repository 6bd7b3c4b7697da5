"""From data settings to rows that are split, with scaling fitted on the training rows alone."""

from dataclasses import dataclass

import numpy as np

from mlplab.data.generated import generate
from mlplab.data.images import load_images
from mlplab.data.memory import free_memory, require_memory
from mlplab.data.rows import Report, Rows
from mlplab.data.scaling import Scaler
from mlplab.data.splits import split
from mlplab.runs.events import DataSummary
from mlplab.settings.schema import IMAGE_SOURCES, Data

_BYTES_PER_GENERATED_ROW = 160  # at the peak, while generating and splitting
_SUMMARY_VALUES = 1_000_000  # enough to tell the size of the inputs


@dataclass(frozen=True)
class Dataset:
    train: Rows
    validation: Rows
    test: Rows | None
    input_scaler: Scaler
    target_scaler: Scaler  # changes nothing for classes
    summary: DataSummary


def load_dataset(data: Data, report: Report = lambda event: None) -> Dataset:
    random = np.random.default_rng(data.seed)
    if data.source in IMAGE_SOURCES:
        source = load_images(data.source, data.folder, report)
    else:
        needed = data.samples * _BYTES_PER_GENERATED_ROW
        require_memory(needed, free_memory(), f"A set of {data.samples:,} rows", "data.samples")
        source = generate(data.source, data.samples, data.noise, random)
    train, validation, test = split(source, data, random)

    regression = not source.classes
    input_scaler = Scaler.fit(train.x, data.normalize, per_column=source.image_shape is None)
    scale_targets = regression and data.normalize != "none"
    target_scaler = Scaler.fit(train.y, "standard" if scale_targets else "none")

    inputs = train.x.shape[1]
    sample = input_scaler.apply(train.x[: max(1, _SUMMARY_VALUES // inputs)]).astype(np.float64)
    targets = target_scaler.apply(train.y).astype(np.float64)
    counts = [] if regression else np.bincount(train.y, minlength=len(source.classes)).tolist()
    summary = DataSummary(
        task="regression" if regression else "classification",
        inputs=inputs,
        outputs=len(source.classes) or 1,
        classes=list(source.classes),
        class_shares=[count / len(train) for count in counts],
        image_shape=source.image_shape,
        train_rows=len(train),
        validation_rows=len(validation),
        test_rows=len(test) if test else 0,
        input_rms=np.sqrt(np.square(sample).mean()),
        input_max=np.abs(sample).max(),
        target_mean=targets.mean() if regression else None,
        target_std=targets.std() if regression else None,
    )
    return Dataset(train, validation, test, input_scaler, target_scaler, summary)
