"""Every setting, declared once. The form, `--set`, the errors and the docs derive from here."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import Field, StrictBool, model_validator

from mlplab.errors import InputError
from mlplab.model.activations import ACTIVATIONS, ALIASES
from mlplab.model.architecture import Architecture, HiddenLayer, describe
from mlplab.model.initializers import INITIALIZERS
from mlplab.model.losses import LOSSES, LossSpec
from mlplab.model.optimizers import OPTIMIZERS, OptimizerSpec
from mlplab.model.tasks import TaskName, loss_name
from mlplab.settings.fields import (
    Choice,
    ListOf,
    Name,
    Number,
    Section,
    Seed,
    Share,
    Traits,
    Values,
    Whole,
    Word,
    setting,
)

GeneratedSource = Literal["xor", "circles", "moons", "spirals", "blobs", "sine", "peaks"]
ImageSource = Literal["fashion-mnist", "mnist", "kmnist"]

# The choices come from the catalogue in `mlplab.model`, which a type checker cannot follow.
if TYPE_CHECKING:
    ActivationName = str
    OutputActivationName = str
    LossName = str
    InitializerName = str
    OptimizerName = str
else:
    ActivationName = Literal[*(name for name, spec in ACTIVATIONS.items() if spec.hidden), *ALIASES]
    OutputActivationName = Literal[
        *(name for name, spec in ACTIVATIONS.items() if spec.output_range)
    ]
    LossName = Literal["auto", *LOSSES]
    InitializerName = Literal["auto", *INITIALIZERS]
    OptimizerName = Literal[*OPTIMIZERS]

GENERATED_SOURCES: tuple[str, ...] = get_args(GeneratedSource)
IMAGE_SOURCES: tuple[str, ...] = get_args(ImageSource)
PLATEAU_EPOCHS = 3  # with no better validation loss, before that schedule halves the rate
RISE_PATIENCE = 5  # epochs after the best, so that one spike does not stop a run
RISE_FLOOR = 0.1  # a lower loss swings by large fractions, long before training has settled
MAX_LAYERS = 200
MAX_EPOCHS = 100_000  # readers keep every epoch in memory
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


def _for_images(values: Values) -> bool:
    return values["data.source"] in IMAGE_SOURCES


def _for_tables(values: Values) -> bool:
    return not (_for_generated(values) or _for_images(values))


def _for_step_schedule(values: Values) -> bool:
    return bool(values["optimizer.schedule"] == "step")


def _has_momentum(values: Values) -> bool:
    name = values["optimizer.name"]
    return name in OPTIMIZERS and OPTIMIZERS[name].has_momentum


def _has_beta2(values: Values) -> bool:
    name = values["optimizer.name"]
    return name in OPTIMIZERS and OPTIMIZERS[name].has_beta2


def _uses_init_std(values: Values) -> bool:
    return values["model.init"] in INITIALIZERS and INITIALIZERS[values["model.init"]].uses_init_std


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
        applies=_for_images,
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
        applies=lambda values: not _for_images(values),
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
        applies=lambda values: not (_for_images(values) or values["data.test_file"]),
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
        if for_images := [change for change in self.augment if change != "noise"]:
            raise InputError(
                f"data.augment: {for_images[0]} needs images. For this source, only noise is"
                " allowed.",
                "data.augment",
            )
        return self


class ModelSettings(Section):
    """[model]: the network's layers and initial weights."""

    hidden: ListOf[Annotated[Whole, Field(ge=1, le=10**7)]] = setting(
        (64, 64),
        "Units in each hidden layer. With no layers, the model is linear.",
        label="units",
        synonyms="hidden layers, neurons, nodes, width, depth, architecture",
        basic=True,
        usual="1 to 4 layers; 128 to 1024 units for images",
        max_length=MAX_LAYERS,
    )
    activation: Choice[ActivationName] | tuple[Choice[ActivationName], ...] = setting(
        "relu",
        "Activation function, the non-linearity after each layer: one for all layers, or one each.",
        synonyms="activation function, nonlinearity, ReLU, tanh, sigmoid, GELU",
        basic=True,
        usual="relu",
    )
    dropout: Share | tuple[Share, ...] = setting(
        0.0,
        "Dropout rate, the share of units dropped at random in training: one for all layers, or one"
        " each.",
        synonyms="regularization, regularisation",
        basic=True,
        usual="0, or 0.2 to 0.5",
        steerable=True,
        stackable=True,
    )
    batch_norm: StrictBool = setting(
        False,
        "Batch normalisation: rescales each unit over the batch, before its activation.",
        synonyms="batchnorm, batch normalization, batch normalisation",
    )
    residual: StrictBool = setting(
        False,
        "Residual (skip) connections: a layer as wide as the one before adds its input to its"
        " output.",
        synonyms="skip connections, ResNet",
    )
    input_scale: StrictBool = setting(
        False,
        "A learnt factor on each input. With optimizer.input_l1, it switches off useless inputs.",
    )
    output_activation: Choice[OutputActivationName] = setting(
        "linear",
        "Activation of the output layer. Cross-entropy applies softmax itself, and a number may"
        " have any value, so the outputs usually need none.",
        label="output",
        synonyms="softmax",
        usual="linear",
    )
    init: Choice[InitializerName] = setting(
        "auto",
        "Initialisation, how the first weights are drawn: auto suits the activation, torch is"
        " nn.Linear's own.",
        synonyms="weight initialization, weight initialisation, Xavier, Glorot, Kaiming, He",
        usual="kaiming for ReLU, xavier for tanh and sigmoid",
        stackable=True,
    )
    init_std: Number = setting(
        0.01,
        "Standard deviation of the initial weights, when init is normal or uniform.",
        log=True,
        gt=0,
        le=1e6,
        stackable=True,
        applies=_uses_init_std,
    )
    patches: Number = setting(
        0.0,
        "For images: each unit of the first hidden layer also starts with weights of this length on"
        " one small patch, so that it looks for local detail; 0 for none.",
        usual="0, or about 15 with batch norm",
        ge=0,
        le=1e6,
        stackable=True,
        applies=_for_images,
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
            layers.append(HiddenLayer(width, ALIASES.get(name, name), dropout, residual))
        return layers

    def architecture(self, inputs: int, outputs: int) -> Architecture:
        """Return the network that these settings give for data of this shape."""
        return describe(
            inputs,
            self.layers,
            outputs,
            input_scale=self.input_scale,
            batch_norm=self.batch_norm,
            output_activation=self.output_activation,
            init=self.init,
            init_std=self.init_std,
        )

    def parameter_counts(self, inputs: int, outputs: int) -> list[int]:
        """Return the number of parameters in each hidden layer, then in the output layer."""
        return [layer.parameter_count for layer in self.architecture(inputs, outputs)]


class OptimizerSettings(Section):
    """[optimizer]: how gradients become changes to the weights."""

    name: Choice[OptimizerName] = setting(
        "adam",
        "The optimizer, the rule that turns gradients into steps, as torch.optim defines it.",
        label="optimizer",
        synonyms="optimiser, SGD, Adam, AdamW, RMSprop, gradient descent",
        basic=True,
        usual="adam",
    )
    lr: Number = setting(
        0.001,
        "Learning rate: the size of each step.",
        label="learning rate",
        synonyms="step size, eta",
        basic=True,
        usual="1e-5 to 0.1; start at 0.001 with Adam",
        log=True,
        gt=0,
        le=1e6,
        steerable=True,
        stackable=True,
    )
    momentum: Share = setting(
        0.0,
        "Share of the last step that SGD or RMSprop adds to the next. Adam has its own.",
        usual="0 or 0.9",
        stackable=True,
        applies=_has_momentum,
    )
    beta2: Share = setting(
        0.999,
        "Adam's β₂: how long it remembers the size of past gradients. Short runs prefer less.",
        usual="0.95 to 0.999",
        applies=_has_beta2,
    )
    weight_decay: Number = setting(
        0.0,
        "L2 regularisation: pulls every weight towards zero; 0 for none.",
        synonyms="L2 penalty, ridge, regularization, regularisation",
        usual="0, or 1e-5 to 1e-3",
        log=True,
        ge=0,
        le=1e6,
        steerable=True,
        stackable=True,
    )
    l1: Number = setting(
        0.0,
        "L1 regularisation: pulls every weight towards zero with one force, so that few stay large;"
        " 0 for none.",
        label="L1 penalty",
        synonyms="lasso, sparsity, regularization, regularisation",
        usual="0, or 1e-5 to 1e-3",
        log=True,
        ge=0,
        le=1e6,
        steerable=True,
        stackable=True,
    )
    input_l1: Number = setting(
        0.0,
        "L1 regularisation of the factors of model.input_scale alone; 0 for none. In a regression"
        " it is multiplied by the last validation loss, up to 1, so a clean target is hardly held"
        " back.",
        usual="0, or 1e-4 to 1e-2",
        log=True,
        stackable=True,
        applies=lambda values: bool(values["model.input_scale"]),
        ge=0,
        le=1e6,
    )
    clip_norm: Number = setting(
        0.0,
        "Gradient clipping: shortens any gradient longer than this; 0 for none.",
        synonyms="gradient clipping",
        usual="0, or 1 to 5",
        ge=0,
        stackable=True,
    )
    schedule: Choice[Literal["constant", "step", "cosine", "plateau"]] = setting(
        "constant",
        "How the learning rate falls: by a factor of gamma now and then (step), smoothly to 0"
        " (cosine), or by half when the validation loss stalls (plateau).",
        synonyms="learning rate scheduler, lr decay, annealing, cosine",
    )
    step_size: Annotated[Whole, Field(ge=1)] | None = setting(
        None,
        "Epochs between the cuts of the step schedule, as in StepLR. With none, it cuts at 50% and"
        " 75% of the run.",
        usual="10",
        applies=_for_step_schedule,
    )
    gamma: Number = setting(
        0.1,
        "What each cut of the step schedule multiplies the learning rate by.",
        usual="0.1 to 0.5",
        applies=_for_step_schedule,
        gt=0,
        le=1,
    )
    averaging: Share = setting(
        0.0,
        "Weight averaging: what is validated and kept is a moving average of the weights, over"
        " about this share of the steps so far. It smooths away the noise of a high rate; 0 for"
        " none.",
        synonyms="EMA, SWA, Polyak",
        usual="0, or 0.1 to 0.3",
    )
    warmup: Share = setting(
        0.0,
        "Share of the steps spent raising the rate from zero.",
        synonyms="warm-up",
        usual="0 to 0.1",
        stackable=True,
    )

    @property
    def spec(self) -> OptimizerSpec:
        """The chosen optimizer's record."""
        return OPTIMIZERS[self.name]


class TrainSettings(Section):
    """[train]: the loss, the length of the run, and where it runs."""

    epochs: Whole = setting(
        30,
        "Passes over the training examples.",
        synonyms="iterations, duration",
        basic=True,
        usual="10 to 100",
        log=True,
        ge=1,
        le=MAX_EPOCHS,
        steerable=True,
    )
    batch_size: Whole = setting(
        64,
        "Examples in each step.",
        synonyms="minibatch, mini-batch",
        basic=True,
        usual="32 to 256",
        log=True,
        ge=1,
        le=10**9,
    )
    seed: Seed = setting(
        0,
        "Seeds the first weights, the shuffling, dropout and augmentation.",
        synonyms="random seed",
        stackable=True,
    )
    patience: Whole = setting(
        0,
        "Early stopping: stop after this many epochs with no better validation loss; 0 never stops"
        " early.",
        label="early stopping",
        usual="0, or 3 to 10",
        ge=0,
        steerable=True,
        stackable=True,
    )
    stop_rise: Share = setting(
        0.0,
        "Early stopping does not wait out its patience once the validation loss is this fraction"
        f" above its best, {RISE_PATIENCE} epochs or more after it. A best under {RISE_FLOOR}"
        " must rise by as much as that would. 0 always waits.",
        usual="0, or 0.1",
        stackable=True,
        applies=lambda values: values["train.patience"] > 0,
    )
    loss: Choice[LossName] = setting(
        "auto",
        "The loss function. auto takes cross-entropy for classes and mean squared error (mse) for"
        " numbers. Mean absolute error (mae) and huber give outliers less weight. For classes,"
        " those three compare the outputs with one-hot targets.",
        synonyms="loss function, cost, criterion, objective, cross-entropy, MSE",
        usual="auto",
    )
    label_smoothing: Share = setting(
        0.0,
        "Share of each label spread over all classes, against overconfidence.",
        label="smoothing",
        usual="0 to 0.1",
    )
    class_weights: StrictBool = setting(
        False,
        "Make every class count equally in the loss, however rare it is.",
        synonyms="imbalanced, balance classes",
    )
    threshold: Annotated[Number, Field(gt=0, lt=1)] | Choice[Literal["auto"]] | None = setting(
        None,
        "Decision threshold: predict a rarer class once its probability reaches this. auto takes"
        " the one with the best validation F1, and none predicts the likeliest class.",
        usual="none, or auto for a rare class",
        stackable=True,
    )
    device: Choice[str] = setting(
        "auto",
        "Where to train: auto takes a CUDA card where the work is large enough to gain, and"
        " otherwise the CPU. mps is used only on request.",
        synonyms="GPU, CUDA, CPU, MPS",
        pattern=r"^(auto|cpu|mps|cuda(:[0-9]{1,2})?)$",
        examples=["auto", "cpu", "cuda", "cuda:0", "mps"],
    )
    devices: Whole = setting(
        1,
        "Processes that share each batch, with a card each on CUDA. Only large networks gain.",
        synonyms="multi-GPU, data parallel, distributed",
        ge=1,
        le=64,
    )
    precision: Choice[Literal["fp32", "bf16"]] = setting(
        "fp32",
        "With bf16, matrix products use 16 bits where the hardware can. Weights keep 32.",
        synonyms="mixed precision, AMP, bf16",
    )
    changes: ListOf[
        Annotated[str, Field(pattern=r"^[0-9]{1,15} *:.+=", title="STEP:KEY=VALUE")]
    ] = setting(
        (),
        "Changes to make during the run, each STEP:KEY=VALUE. Steering a run adds to these.",
        max_length=200,
        applies=lambda values: bool(values["train.changes"]),
    )

    def loss_spec(self, task: TaskName) -> LossSpec:
        """Return the record of the loss that `loss` means for this task."""
        return LOSSES[loss_name(task, self.loss)]


class Settings(Section):
    """All that defines a run. Build it with `settings.edit`, which explains any mistake."""

    data: DataSettings = DataSettings()
    model: ModelSettings = ModelSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    train: TrainSettings = TrainSettings()

    def flat(self) -> dict[str, Any]:
        """Every value under its dotted key, with lists as in TOML."""
        sections = self.model_dump(mode="json")
        return {
            f"{section}.{name}": value
            for section, values in sections.items()
            for name, value in values.items()
        }


TRAITS: dict[str, Traits] = {
    f"{section}.{name}": next(item for item in field.metadata if isinstance(item, Traits))
    for section, values in Settings()
    for name, field in type(values).model_fields.items()
}
STEERABLE = tuple(key for key, traits in TRAITS.items() if traits.steerable)
