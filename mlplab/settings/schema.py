"""Every setting, declared once. The form, `--set`, the errors and the docs derive from here."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, model_validator

from mlplab.errors import InputError

T = TypeVar("T")


def _lowercase(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _as_name(value: object) -> object:
    """A column may be called 2024, which TOML reads as a number."""
    return str(value) if type(value) is int else value


def _as_word(value: object) -> object:
    """TOML reads true and -999 as values of its own, where a setting takes them as text."""
    return str(value).lower() if isinstance(value, int | float) else value


# Strict, because pydantic would otherwise take `true` for 1 and `inf` for a rate.
Whole = Annotated[int, Field(strict=True)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Share = Annotated[Number, Field(ge=0, lt=1)]
Seed = Annotated[Whole, Field(ge=0, le=2**32 - 1)]
Choice = Annotated[T, BeforeValidator(_lowercase)]
ListOf = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
Name = Annotated[str, BeforeValidator(_as_name)]
Word = Annotated[T, BeforeValidator(_as_word)]

GeneratedSource = Literal["xor", "circles", "moons", "spirals", "blobs", "sine", "peaks"]
ImageSource = Literal["fashion-mnist", "mnist", "kmnist"]
Activation = Literal[
    "relu", "leaky_relu", "prelu", "sigmoid", "tanh", "silu", "swish", "gelu", "linear"
]
GENERATED_SOURCES: tuple[str, ...] = get_args(GeneratedSource)
IMAGE_SOURCES: tuple[str, ...] = get_args(ImageSource)
MAX_LAYERS = 200
MAX_EPOCHS = 100_000  # readers keep every epoch in memory
# What can change while a run trains.
STEERABLE = (
    "optimizer.lr",
    "optimizer.weight_decay",
    "optimizer.l1",
    "model.dropout",
    "train.epochs",
    "train.patience",
)
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".data")
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".parquet", ".npz", *COMPRESSED_SUFFIXES)
# The data settings that only a table has a use for.
TABLE_SETTINGS = (
    "target task ignore keep categories header missing decimal dates separator encoding sheet rules"
)


def names_a_table(path: object) -> bool:
    return isinstance(path, str) and path.lower().endswith(TABLE_SUFFIXES)


TablePath = Annotated[
    str,
    Field(
        pattern=f"(?i)({'|'.join(map(re.escape, TABLE_SUFFIXES))})$",
        title=f"the path of a table ({', '.join(TABLE_SUFFIXES)})",
    ),
]


def setting(
    default: object, help: str, *, usual: str = "", log: bool = False, **bounds: Any
) -> Any:
    """`usual` is the range to suggest; `log` marks a setting that is searched by factors."""
    extra: dict[str, Any] = {"usual": usual, "log": log}
    return Field(default, description=help, json_schema_extra=extra, **bounds)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Data(Section):
    source: Choice[Literal[GeneratedSource, ImageSource]] | TablePath = setting(
        "moons", "What to learn: a generated set, 28×28 images, or a table of your own."
    )
    target: Name = setting("", "The table's column to predict.")
    task: Choice[Literal["auto", "classification", "regression"]] = setting(
        "auto",
        "Whether the target is a class or a number: auto takes a few whole numbers as classes.",
    )
    ignore: ListOf[Name] = setting((), "Columns to leave out.")
    keep: ListOf[Name] = setting((), "Columns to use although they look like ids or free text.")
    categories: ListOf[Name] = setting((), "Columns to read as categories, such as numeric codes.")
    header: Word[Choice[Literal["auto", "true", "false"]]] = setting(
        "auto", "Whether the table's first row names its columns."
    )
    missing: ListOf[Word[str]] = setting(
        ("N/A", "#N/A", "NaN", "NULL", "?"),
        "The cells that mean a gap, besides blank ones. Among numbers and dates, so does NA.",
    )
    decimal: Choice[Literal["auto", "point", "comma"]] = setting(
        "auto", "What comes before a fraction, where a table's 1,234 could mean either."
    )
    dates: Choice[Literal["auto", "day-first", "month-first"]] = setting(
        "auto", "How to read a date such as 01/02/2024."
    )
    separator: Choice[Literal["auto", "comma", "semicolon", "tab", "bar", "space"]] = setting(
        "auto", "What divides the cells of a text file."
    )
    encoding: Choice[str] = setting("auto", "A text file's encoding, such as cp1250 or gb18030.")
    sheet: Name = setting("", "A workbook's sheet; by default, the first that has the target.")
    rules: Choice[Literal["current", "release-0.1"]] = setting(
        "current",
        "The rules for reading a table. Runs stored by release 0.1 keep its rules, so that their"
        " rows stay the same.",
    )
    folder: str = setting(
        "", "A folder that already holds the image set's four files, to use with no network."
    )
    normalize: Choice[Literal["auto", "standard", "unit", "symmetric", "root", "none"]] = setting(
        "auto",
        "Input scaling: to mean 0 and spread 1 (standard, auto), 0 to 1 (unit) or -1 to 1"
        " (symmetric). root is standard after a square root that keeps the sign, which brings out"
        " faint pixels and reins in long tails. With none, regression targets stay raw too.",
    )
    validation: Annotated[Number, Field(gt=0, lt=1)] | Choice[Literal["test"]] = setting(
        0.15,
        "Share of the training data held out to judge each epoch; or test, to watch the test set.",
        usual="0.1 to 0.2",
    )
    test: Share = setting(
        0.1,
        "Share held out for one final score, where the source has no test set; 0 for none.",
        usual="0.1 to 0.2",
    )
    train_size: Annotated[Whole, Field(ge=1)] | None = setting(
        None, "Cap on the training rows. Few rows make overfitting easy to see.", log=True
    )
    samples: Whole = setting(
        2000, "Size of a generated set.", usual="500 to 10,000", log=True, ge=10, le=10**9
    )
    noise: Number = setting(
        0.05, "Spread of the noise in a generated set.", usual="0 to 0.3", ge=0, le=100
    )
    seed: Seed = setting(
        0, "Seeds generation and splitting only, so runs compare on the same rows."
    )
    features: ListOf[Choice[Literal["squares", "product", "sines"]]] = setting(
        (), "Extra inputs for a generated set: each x², x1·x2, and each sin(2πx)."
    )
    augment: ListOf[Choice[Literal["flip", "shift", "rotate", "noise"]]] = setting(
        (), "Random changes to each training batch. All but noise need images."
    )

    @property
    def is_table(self) -> bool:
        return self.source not in (*GENERATED_SOURCES, *IMAGE_SOURCES)

    @model_validator(mode="after")
    def _suits_the_source(self) -> Self:
        if self.features and self.source not in GENERATED_SOURCES:
            raise InputError("data.features is for generated sets only.", "data.features")
        if "product" in self.features and self.source == "sine":
            raise InputError(
                "data.features: a product needs two inputs, and sine has one.", "data.features"
            )
        if self.source in IMAGE_SOURCES:
            return self
        if self.validation == "test" and self.test == 0:
            raise InputError(
                'data.validation is "test", but data.test is 0, so there is no test set.'
                " Give either one a share, such as 0.2.",
                "data.validation",
            )
        if for_images := [change for change in self.augment if change != "noise"]:
            raise InputError(
                f"data.augment: {for_images[0]} needs images. For this source, only noise is"
                " allowed.",
                "data.augment",
            )
        return self


class HiddenLayer(NamedTuple):
    width: int
    activation: str
    dropout: float
    residual: bool


class Model(Section):
    hidden: ListOf[Annotated[Whole, Field(ge=1, le=10**7)]] = setting(
        (64, 64),
        "Units in each hidden layer. With no layers, the model is linear.",
        usual="1 to 4 layers; 128 to 1024 units for images",
        max_length=MAX_LAYERS,
    )
    activation: Choice[Activation] | tuple[Choice[Activation], ...] = setting(
        "relu", "What bends each layer's output: one for all layers, or one each.", usual="relu"
    )
    dropout: Share | tuple[Share, ...] = setting(
        0.0,
        "Share of units silenced at random in training: one for all layers, or one each.",
        usual="0, or 0.2 to 0.5",
    )
    batch_norm: StrictBool = setting(
        False, "Rescale each unit over the batch, before its activation."
    )
    residual: StrictBool = setting(
        False, "Add a layer's input to its output, where it is as wide as the hidden layer before."
    )
    init: Choice[Literal["auto", "torch", "kaiming", "xavier", "normal", "zeros"]] = setting(
        "auto",
        "How the first weights are drawn: auto suits the activation, torch is nn.Linear's own.",
        usual="kaiming for ReLU, xavier for tanh and sigmoid",
    )
    init_std: Number = setting(
        0.01, "Spread of the first weights when init is normal.", log=True, gt=0, le=1e6
    )
    patches: Number = setting(
        0.0,
        "For images: each unit of the first hidden layer also starts with weights of this length on"
        " one small patch, so that it looks for local detail; 0 for none.",
        usual="0, or about 15 with batch norm",
        ge=0,
        le=1e6,
    )

    @model_validator(mode="after")
    def _lists_match_the_layers(self) -> Self:
        for name, values in (("activation", self.activation), ("dropout", self.dropout)):
            if isinstance(values, tuple) and len(values) != len(self.hidden):
                raise InputError(
                    f"model.{name} lists {len(values)}, but model.hidden lists"
                    f" {len(self.hidden)}. Give one value, or one for each layer.",
                    f"model.{name}",
                )
        return self

    @property
    def layers(self) -> list[HiddenLayer]:
        """The hidden layers, with the shared settings spelt out for each."""
        layers = []
        for index, width in enumerate(self.hidden):
            name = self.activation if isinstance(self.activation, str) else self.activation[index]
            dropout = self.dropout[index] if isinstance(self.dropout, tuple) else self.dropout
            residual = self.residual and index > 0 and self.hidden[index - 1] == width
            layers.append(HiddenLayer(width, name.replace("swish", "silu"), dropout, residual))
        return layers

    def parameter_counts(self, inputs: int, outputs: int) -> list[int]:
        """Trainable numbers in each hidden layer, then in the output layer."""
        counts = []
        for layer in self.layers:
            extras = 2 * layer.width * self.batch_norm + (layer.activation == "prelu")
            counts.append((inputs + 1) * layer.width + extras)
            inputs = layer.width
        return [*counts, (inputs + 1) * outputs]


class Optimizer(Section):
    name: Choice[Literal["sgd", "adam", "adamw"]] = setting(
        "adam", "The rule that turns gradients into steps, as torch.optim defines it.", usual="adam"
    )
    lr: Number = setting(
        0.001,
        "Learning rate: the size of each step.",
        usual="1e-5 to 0.1; start at 0.001 with Adam",
        log=True,
        gt=0,
        le=1e6,
    )
    momentum: Share = setting(
        0.0, "Share of the last step that SGD carries on. Adam has its own.", usual="0 or 0.9"
    )
    weight_decay: Number = setting(
        0.0,
        "Pulls every weight towards zero; 0 for none.",
        usual="0, or 1e-5 to 1e-3",
        log=True,
        ge=0,
        le=1e6,
    )
    l1: Number = setting(
        0.0,
        "Pulls every weight towards zero with one force, so that few stay large; 0 for none.",
        usual="0, or 1e-5 to 1e-3",
        log=True,
        ge=0,
        le=1e6,
    )
    clip_norm: Number = setting(
        0.0, "Shortens any gradient longer than this; 0 for none.", usual="0, or 1 to 5", ge=0
    )
    schedule: Choice[Literal["constant", "step", "cosine", "plateau"]] = setting(
        "constant",
        "How the rate falls: tenfold at 50% and 75% (step), smoothly to 0 (cosine), or by half"
        " when validation stalls (plateau).",
    )
    warmup: Share = setting(
        0.0, "Share of the steps spent raising the rate from zero.", usual="0 to 0.1"
    )


class Train(Section):
    epochs: Whole = setting(
        30, "Passes over the training rows.", usual="10 to 100", log=True, ge=1, le=MAX_EPOCHS
    )
    batch_size: Whole = setting(
        64, "Rows behind each step.", usual="32 to 256", log=True, ge=1, le=10**9
    )
    seed: Seed = setting(0, "Seeds the first weights, the shuffling, dropout and augmentation.")
    patience: Whole = setting(
        0,
        "Stop after this many epochs with no better validation loss; 0 never stops early.",
        usual="0, or 3 to 10",
        ge=0,
    )
    label_smoothing: Share = setting(
        0.0,
        "Share of each label spread over all classes, against overconfidence.",
        usual="0 to 0.1",
    )
    class_weights: StrictBool = setting(
        False, "Make every class count equally in the loss, however rare it is."
    )
    device: Choice[str] = setting(
        "auto",
        "Where to train: auto takes a CUDA card where the work is large enough to gain, and"
        " otherwise the CPU. mps is used only on request.",
        pattern=r"^(auto|cpu|mps|cuda(:[0-9]{1,2})?)$",
        examples=["auto", "cpu", "cuda", "cuda:0", "mps"],
    )
    devices: Whole = setting(
        1,
        "Processes that share each batch, with a card each on CUDA. Only large networks gain.",
        ge=1,
        le=64,
    )
    precision: Choice[Literal["fp32", "bf16"]] = setting(
        "fp32", "With bf16, matrix products use 16 bits where the hardware can. Weights keep 32."
    )
    changes: ListOf[
        Annotated[str, Field(pattern=r"^[0-9]{1,15} *:.+=", title="STEP:KEY=VALUE")]
    ] = setting(
        (),
        "Changes to make during the run, each STEP:KEY=VALUE. Steering a run adds to these.",
        max_length=200,
    )


class Settings(Section):
    """Build these with `settings.edit`, which turns mistakes into clear messages."""

    data: Data = Data()
    model: Model = Model()
    optimizer: Optimizer = Optimizer()
    train: Train = Train()

    def flat(self) -> dict[str, Any]:
        """Every value under its dotted key, with lists as in TOML."""
        sections = self.model_dump(mode="json")
        return {
            f"{section}.{name}": value
            for section, values in sections.items()
            for name, value in values.items()
        }
