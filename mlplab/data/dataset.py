"""From data settings to rows that are split, with scaling fitted on the training rows alone."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from mlplab.data.fitting import fit_steps, fit_target_scaling
from mlplab.data.generated import generate
from mlplab.data.images import load_images
from mlplab.data.leaks import find_leak
from mlplab.data.memory import free_memory, require_memory
from mlplab.data.preprocessing import Column, Preprocessing, TargetScaling
from mlplab.data.rows import Array, Report, Rows, Source
from mlplab.data.splits import Fold, Splits, split
from mlplab.data.steps import Bins
from mlplab.errors import InputError
from mlplab.runs.events import DataSummary, TableReading
from mlplab.settings.schema import IMAGE_SOURCES, DataSettings

_BYTES_PER_GENERATED_ROW = 160  # at the peak, while generating and splitting
_SUMMARY_VALUES = 1_000_000  # enough to tell the size of the inputs
_SPREAD_ROWS = 5000


@dataclass(frozen=True)
class Dataset:
    """A source's examples in their sets, with the preprocessing that makes inputs of them."""

    train: Rows
    validation: Rows
    test: Rows | None
    folds: list[Fold]  # one for each network of a run
    summary: DataSummary
    preprocessing: Preprocessing
    reading: TableReading | None

    @property
    def sets(self) -> list[Rows]:
        """The training set, the validation set, and the test set if there is one."""
        return [rows for rows in (self.train, self.validation, self.test) if rows]

    def in_source_order(self) -> tuple[Array, Array]:
        """Return x and y with each example at its number, and zeros for those in no set."""
        count = 1 + max(rows.numbers.max() for rows in self.sets)
        x = np.zeros((count, self.train.x.shape[1]), self.train.x.dtype)
        y = np.zeros(count, self.train.y.dtype)
        for rows in self.sets:
            x[rows.numbers], y[rows.numbers] = rows.x, rows.y
        return x, y

    @cached_property
    def checksum(self) -> int:
        """A CRC of the unscaled examples. Runs store it, so how it is made must never change."""
        checksum = 0
        for rows in self.sets:
            x = rows.x if self.summary.image_shape else self.preprocessing.unscaled_inputs(rows.x)
            for values in (x, rows.y):
                checksum = zlib.crc32(values.ravel(order="K").data, checksum)
        return checksum


def require_same_data(dataset: Dataset, checksum: int, data: DataSettings, purpose: str) -> None:
    """Raise unless these are the examples that a run recorded. `purpose` is a verb: resume."""
    if dataset.checksum != checksum:
        raise InputError(
            f"{data.source} has changed since this run began. Put the old data back to {purpose}"
            " it, or start a new run.",
            "data.source",
        )


def load_dataset(data: DataSettings, report: Report = lambda event: None) -> Dataset:
    """Read or generate the examples, split them, and fit the preprocessing."""
    rng = np.random.default_rng(data.seed)
    image_shape = reading = None
    headerless = 0
    gap_codes: list[float] = []
    if data.is_table:
        from mlplab.data.tables.files import read_source  # Arrow and pandas are slow to load
        from mlplab.data.tables.source import load_table

        raw, columns, target, classes, reading, headerless, gap_codes = load_table(
            read_source(data), data, rng, report
        )
    else:
        source = _built_in(data, rng, report)
        raw, image_shape = split(source, data, rng), source.image_shape
        columns = [Column(name=f"x{place + 1}") for place in range(source.rows.x.shape[1])]
        target, classes = "y", list(source.classes)
    preprocessing = Preprocessing(
        columns=columns,
        steps=fit_steps(columns, raw.train.x, data),
        target=target,
        target_gap_codes=gap_codes,
        classes=classes,
        target_scaling=TargetScaling() if classes else fit_target_scaling(raw.train.y, data),
        separator=reading.separator if reading else "",
        encoding=reading.encoding if reading else "",
        headerless_columns=headerless,
    )
    summary = _summarize(raw, preprocessing, image_shape)
    if reading:
        leak = find_leak(raw.train, columns, reading, len(classes))
        reading = reading.model_copy(update={"leak": leak})
    return Dataset(raw.train, raw.validation, raw.test, raw.folds, summary, preprocessing, reading)


def _summarize(
    splits: Splits, preprocessing: Preprocessing, image_shape: tuple[int, int] | None
) -> DataSummary:
    train, columns, classes = splits.train, preprocessing.columns, preprocessing.classes
    sampled_rows = max(1, _SUMMARY_VALUES // preprocessing.width)
    sample = preprocessing.inputs(train.x[:sampled_rows]).astype(np.float64)
    targets = preprocessing.target_scaling.apply(train.y).astype(np.float64)
    counts = np.bincount(train.y, minlength=len(classes)).tolist() if classes else []
    drawable = len(columns) <= 2 and not any(column.categories for column in columns)
    bin_inputs = sum(len(step.binned) for step in preprocessing.steps if isinstance(step, Bins))
    unbinned = sample[:_SPREAD_ROWS, : preprocessing.width - bin_inputs]
    input_mean, input_std = (None, None) if image_shape else _typical_mean_and_std(unbinned)
    return DataSummary(
        task="classification" if classes else "regression",
        inputs=preprocessing.width,
        bin_inputs=bin_inputs,
        outputs=len(classes) or 1,
        classes=classes,
        class_shares=[count / len(train) for count in counts],
        image_shape=image_shape,
        folds=len(splits.folds),
        train_rows=min(len(fold.train) for fold in splits.folds),
        validation_rows=len(splits.validation),
        test_rows=len(splits.test) if splits.test else 0,
        input_rms=np.sqrt(np.square(sample).mean()),
        input_max=np.abs(sample).max(),
        input_std=input_std,
        input_mean=input_mean,
        target_mean=None if classes else targets.mean(),
        target_std=None if classes else targets.std(),
        axes=tuple(column.name for column in columns) if drawable else (),
    )


def _typical_mean_and_std(inputs: Array) -> tuple[float | None, float | None]:
    """Medians over the inputs, leaving out flags and one-hot categories, which need no scaling."""
    numbers = inputs[:, ((inputs != inputs.min(0)) & (inputs != inputs.max(0))).any(0)]
    if not numbers.size:
        return None, None
    return float(np.median(np.abs(numbers.mean(0)))), float(np.median(numbers.std(0)))


def _built_in(data: DataSettings, rng: Generator, report: Report) -> Source:
    if data.source in IMAGE_SOURCES:
        return load_images(data.source, data.folder, report)
    needed = data.samples * _BYTES_PER_GENERATED_ROW * (1 + len(set(data.features)))
    require_memory(needed, free_memory(), f"A set of {data.samples:,} rows", "data.samples")
    return generate(data.source, data.samples, data.noise, rng)
