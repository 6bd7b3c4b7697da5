"""From data settings to rows that are split, with scaling fitted on the training rows alone."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from mlplab.data.features import with_features
from mlplab.data.generated import generate
from mlplab.data.images import load_images
from mlplab.data.memory import free_memory, require_memory
from mlplab.data.preprocessing import Column, Preprocessing, Scaling, encode
from mlplab.data.rows import Report, Rows, Source
from mlplab.data.scaling import Scaler
from mlplab.data.splits import split
from mlplab.runs.events import DataSummary, TableReading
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
    preprocessing: Preprocessing
    reading: TableReading | None

    @cached_property
    def checksum(self) -> int:
        checksum = 0
        for rows in filter(None, (self.train, self.validation, self.test)):
            for values in (rows.x, rows.y):
                checksum = zlib.crc32(values.ravel(order="K").data, checksum)
        return checksum


def load_dataset(data: Data, report: Report = lambda event: None) -> Dataset:
    random = np.random.default_rng(data.seed)
    image_shape = reading = None
    headerless = 0
    if data.is_table:
        from mlplab.data.tables.source import load_table  # Arrow and pandas are slow to load

        raw, columns, target, classes, reading, headerless = load_table(data, random, report)
    else:
        source = _built_in(data, random, report)
        raw, image_shape = split(source, data, random), source.image_shape
        columns = [Column(name=f"x{place + 1}") for place in range(source.rows.x.shape[1])]
        target, classes = "y", list(source.classes)
    train, validation, test = raw.map(
        lambda rows: Rows(with_features(encode(columns, rows.x), data.features), rows.y)
    )
    del raw

    regression = not classes
    input_scaler = Scaler.fit(train.x, data.normalize, per_column=image_shape is None)
    one_hot = np.repeat([bool(c.categories) for c in columns], [c.width for c in columns])
    if one_hot.any():  # standardised, a rare category's 1 would be enormous
        input_scaler = input_scaler.sparing(one_hot)
    scale_targets = regression and data.normalize != "none"
    target_scaler = Scaler.fit(train.y, "standard" if scale_targets else "none")

    inputs = train.x.shape[1]
    sample = input_scaler.apply(train.x[: max(1, _SUMMARY_VALUES // inputs)]).astype(np.float64)
    targets = target_scaler.apply(train.y).astype(np.float64)
    counts = [] if regression else np.bincount(train.y, minlength=len(classes)).tolist()
    summary = DataSummary(
        task="regression" if regression else "classification",
        inputs=inputs,
        outputs=len(classes) or 1,
        classes=classes,
        class_shares=[count / len(train) for count in counts],
        image_shape=image_shape,
        train_rows=len(train),
        validation_rows=len(validation),
        test_rows=len(test) if test else 0,
        input_rms=np.sqrt(np.square(sample).mean()),
        input_max=np.abs(sample).max(),
        target_mean=targets.mean() if regression else None,
        target_std=targets.std() if regression else None,
        axes=tuple(c.name for c in columns) if len(columns) <= 2 and not one_hot.any() else (),
    )
    preprocessing = Preprocessing(
        columns=columns,
        features=data.features,
        input_scaling=Scaling.of(input_scaler),
        target=target,
        classes=classes,
        target_scaling=Scaling.of(target_scaler),
        separator=reading.separator if reading else "",
        encoding=reading.encoding if reading else "",
        headerless_columns=headerless,
    )
    return Dataset(
        train, validation, test, input_scaler, target_scaler, summary, preprocessing, reading
    )


def _built_in(data: Data, random: Generator, report: Report) -> Source:
    if data.source in IMAGE_SOURCES:
        return load_images(data.source, data.folder, report)
    needed = data.samples * _BYTES_PER_GENERATED_ROW * (1 + len(set(data.features)))
    require_memory(needed, free_memory(), f"A set of {data.samples:,} rows", "data.samples")
    return generate(data.source, data.samples, data.noise, random)
