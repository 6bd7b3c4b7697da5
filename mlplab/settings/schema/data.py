"""The [data] section of the settings, and the names of the sources."""

import re
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, StrictBool, model_validator

from mlplab.errors import InputError
from mlplab.settings.fields import (
    Choice,
    ListOf,
    Name,
    Number,
    Section,
    Seed,
    Share,
    Values,
    Whole,
    Word,
    setting,
)

GeneratedSource = Literal["xor", "circles", "moons", "spirals", "blobs", "sine", "peaks"]
ImageSource = Literal["fashion-mnist", "mnist", "kmnist"]
GENERATED_SOURCES: tuple[str, ...] = get_args(GeneratedSource)
IMAGE_SOURCES: tuple[str, ...] = get_args(ImageSource)

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".data")
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".parquet", ".npz", *COMPRESSED_SUFFIXES)


def names_a_table(path: object) -> bool:
    """Whether this is a path with one of the suffixes that tables have."""
    return isinstance(path, str) and path.lower().endswith(TABLE_SUFFIXES)


TablePath = Annotated[
    str,
    Field(
        pattern=f"(?i)({'|'.join(map(re.escape, TABLE_SUFFIXES))})$",
        title=f"the path of a table ({', '.join(TABLE_SUFFIXES)})",
    ),
]


def _for_generated(values: Values) -> bool:
    return values["data.source"] in GENERATED_SOURCES


def for_images(values: Values) -> bool:
    """Return whether the source is a set of images."""
    return values["data.source"] in IMAGE_SOURCES


def _for_tables(values: Values) -> bool:
    return not (_for_generated(values) or for_images(values))


class DataSettings(Section):
    """[data]: the examples, how they are split, and how they become inputs."""

    source: Choice[Literal[GeneratedSource, ImageSource]] | TablePath = setting(
        "moons",
        "What to learn: a generated set, 28×28 images, or a table of your own.",
        label="data set",
        synonyms="dataset, problem, MNIST, Fashion-MNIST, images",
        basic=True,
        changes_split=True,
    )
    target: Name = setting(
        "",
        "The table's column to predict.",
        synonyms="label column",
        basic=True,
        changes_split=True,
        applies=_for_tables,
    )
    task: Choice[Literal["auto", "classification", "regression"]] = setting(
        "auto",
        "Whether the target is a class or a number: auto takes a few whole numbers as classes.",
        synonyms="classification, regression",
        changes_split=True,
        applies=_for_tables,
    )
    ignore: ListOf[Name] = setting(
        (), "Columns to leave out.", synonyms="drop columns, exclude", applies=_for_tables
    )
    keep: ListOf[Name] = setting(
        (), "Columns to use although they look like ids or free text.", applies=_for_tables
    )
    categories: ListOf[Name] = setting(
        (),
        "Columns to read as categories, such as numeric codes.",
        synonyms="categorical, one-hot",
        applies=_for_tables,
    )
    header: Word[Choice[Literal["auto", "true", "false"]]] = setting(
        "auto",
        "Whether the table's first row names its columns.",
        changes_split=True,
        applies=_for_tables,
    )
    missing: ListOf[Word[str]] = setting(
        ("N/A", "#N/A", "NaN", "NULL", "?"),
        "The cells that mean a missing value (a gap), besides blank ones. Among numbers and dates,"
        " so does NA.",
        synonyms="missing values, NA",
        changes_split=True,
        applies=_for_tables,
    )
    gap_codes: StrictBool = setting(
        False,
        "Read a code such as -999 as a missing value, where it lies far from a column's numbers.",
        synonyms="missing value codes",
        applies=_for_tables,
    )
    gap_flags: StrictBool = setting(
        False,
        "Missing-value indicators: a column with gaps gets a second input, which is 1 in a gap.",
        applies=_for_tables,
    )
    date_parts: ListOf[Choice[Literal["season", "weekday", "hour"]]] = setting(
        (),
        "Cycles to take from each date, as a sine and a cosine, where the dates cover them.",
        applies=_for_tables,
    )
    decimal: Choice[Literal["auto", "point", "comma"]] = setting(
        "auto",
        "What comes before a fraction, where a table's 1,234 could mean either.",
        applies=_for_tables,
    )
    dates: Choice[Literal["auto", "day-first", "month-first"]] = setting(
        "auto", "How to read a date such as 01/02/2024.", applies=_for_tables
    )
    separator: Choice[Literal["auto", "comma", "semicolon", "tab", "bar", "space"]] = setting(
        "auto", "What divides the cells of a text file.", synonyms="delimiter", applies=_for_tables
    )
    encoding: Choice[str] = setting(
        "auto", "A text file's encoding, such as cp1250 or gb18030.", applies=_for_tables
    )
    sheet: Name = setting(
        "",
        "A workbook's sheet; by default, the first that has the target.",
        changes_split=True,
        applies=_for_tables,
    )
    rules: Choice[Literal["current", "release-0.1"]] = setting(
        "current",
        "The rules for reading a table. Runs stored by release 0.1 keep its rules, so that their"
        " rows stay the same.",
        applies=lambda values: values["data.rules"] != "current",
    )
    folder: str = setting(
        "",
        "A folder that already holds the image set's four files, to use with no network.",
        applies=for_images,
    )
    normalize: Choice[
        Literal["auto", "standard", "robust", "unit", "symmetric", "root", "none"]
    ] = setting(
        "auto",
        "Input scaling: to mean 0 and variance 1 (standard, auto), 0 to 1 (unit) or -1 to 1"
        " (symmetric). robust centres on the median, and is not thrown by outliers. root is"
        " standard after a square root that keeps the sign, which brings out faint pixels. With"
        " none, regression targets stay raw too.",
        synonyms="normalise, normalization, normalisation, standardize, standardise, scaling",
    )
    bins: Whole = setting(
        0,
        "Piecewise-linear encoding: each number also becomes this many inputs, each rising from 0"
        " to 1 across one quantile bin. Sharp steps are then easy to learn; 0 for none.",
        usual="0, or 8 to 32",
        applies=lambda values: not for_images(values),
        ge=0,
        le=256,
    )
    target_scale: Choice[Literal["linear", "log", "auto"]] = setting(
        "linear",
        "Whether a regression learns the target or its logarithm. auto takes the logarithm of a"
        " positive target that spans three powers of ten. Scores stay in the target's own units.",
        synonyms="log target",
        applies=_for_tables,
    )
    split: Choice[Literal["auto", "random", "group", "time"]] = setting(
        "auto",
        "How rows are held out: at random, by whole groups such as patients, or the latest in time."
        " auto chooses from the evidence in the table.",
        changes_split=True,
        applies=_for_tables,
    )
    split_by: Name = setting(
        "", "The column that holds the group or the time.", changes_split=True, applies=_for_tables
    )
    folds: Whole = setting(
        1,
        "Cross-validation: this many networks train at once, each validated on a different fold of"
        " the examples. The model is their average.",
        synonyms="cross-validation, k-fold, ensemble",
        usual="1, 5 or 10",
        changes_split=True,
        ge=1,
        le=50,
    )
    validation: Annotated[Number, Field(gt=0, lt=1)] | Choice[Literal["test"]] = setting(
        0.15,
        "Share of the training data held out to judge each epoch; or test, to watch the test set.",
        synonyms="validation split, holdout",
        usual="0.1 to 0.2",
        changes_split=True,
        applies=lambda values: values["data.folds"] == 1 or values["data.split"] == "time",
    )
    test: Share = setting(
        0.1,
        "Share held out for one final score, where the source has no test set; 0 for none.",
        synonyms="test split",
        usual="0.1 to 0.2",
        changes_split=True,
        applies=lambda values: not (for_images(values) or values["data.test_file"]),
    )
    test_file: str = setting(
        "", "A labelled table to use as the test set.", changes_split=True, applies=_for_tables
    )
    train_size: Annotated[Whole, Field(ge=1)] | None = setting(
        None,
        "Cap on the training examples. Few examples make overfitting easy to see.",
        synonyms="training set size, subset",
        log=True,
    )
    samples: Whole = setting(
        2000,
        "Size of a generated set.",
        synonyms="examples, points, dataset size",
        usual="500 to 10,000",
        log=True,
        ge=10,
        le=10**9,
        changes_split=True,
        applies=_for_generated,
    )
    noise: Number = setting(
        0.05,
        "Standard deviation of the noise in a generated set.",
        usual="0 to 0.3",
        ge=0,
        le=100,
        changes_split=True,
        applies=_for_generated,
    )
    seed: Seed = setting(
        0,
        "Seeds generation and splitting only, so runs compare on the same examples.",
        label="data seed",
        changes_split=True,
    )
    features: ListOf[Choice[Literal["squares", "product", "sines"]]] = setting(
        (),
        "Extra inputs for a generated set: each x², x1·x2, and each sin(2πx).",
        label="extra features",
        synonyms="feature engineering, inputs",
        applies=_for_generated,
    )
    augment: ListOf[Choice[Literal["flip", "shift", "rotate", "noise"]]] = setting(
        (),
        "Augmentation: random changes to each training batch. All but noise need images.",
        synonyms="data augmentation, flip, shift, rotate",
    )

    @property
    def is_table(self) -> bool:
        """Whether the source is a file of the user's own."""
        return self.source not in (*GENERATED_SOURCES, *IMAGE_SOURCES)

    @model_validator(mode="after")
    def _suits_the_source(self) -> Self:
        if self.features and self.source not in GENERATED_SOURCES:
            raise InputError("data.features is for generated sets only.", "data.features")
        if "product" in self.features and self.source == "sine":
            raise InputError(
                "data.features: a product needs two inputs, and sine has one.", "data.features"
            )
        if self.folds > 1 and self.validation == "test":
            raise InputError(
                'data.folds validates on the folds, so data.validation cannot be "test".'
                " Set data.folds to 1 to watch the test set.",
                "data.validation",
            )
        if self.source in IMAGE_SOURCES:
            if self.bins:
                raise InputError("data.bins is for tables and generated sets.", "data.bins")
            return self
        if self.validation == "test" and self.test == 0 and not (self.is_table and self.test_file):
            raise InputError(
                'data.validation is "test", but data.test is 0, so there is no test set.'
                " Give either one a share, such as 0.2.",
                "data.validation",
            )
        if of_images := [change for change in self.augment if change != "noise"]:
            raise InputError(
                f"data.augment: {of_images[0]} needs images. For this source, only noise is"
                " allowed.",
                "data.augment",
            )
        return self
