"""What a worker reports, one JSON line each. Runs are stored as these, so no field is renamed."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, model_validator

from mlplab.model.tasks import TaskName

Status = Literal["running", "finished", "stopped", "interrupted", "diverged", "failed"]
# A line with a number outside these bounds is damaged, and is skipped before a reader uses it.
Count = Annotated[int, Field(ge=0, lt=2**53)]
Positive = Annotated[Count, Field(ge=1)]
Seconds = Annotated[float, Field(ge=0, lt=1e9)]


class Record(BaseModel):
    """The base of every event and command: an immutable value that is stored as JSON."""

    # By default NaN would be written as null, which hides a divergence.
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants", defer_build=True)


class Score(Record):
    """The loss and the metric of a model on one split."""

    loss: float
    score: float  # accuracy, or R² for regression


class ClassMetrics(Record):
    """How well a classifier does on rows that it did not train on. See docs/scores.md.

    Of two classes, AUC, average precision, F1, precision and recall are the rarer one's. Of more,
    they are means over the classes.
    """

    kind: Literal["class_metrics"] = "class_metrics"
    interval: tuple[float, float]  # 95%, of the score
    accuracy: float
    log_loss: float
    auc: float | None  # these two need examples of two classes
    average_precision: float | None
    balanced_accuracy: float
    f1: float
    precision: float
    recall: float
    threshold: float | None  # the decision threshold that chose the predicted classes, if any
    groups: Count  # how many independent examples it was measured on
    class_groups: list[Count]  # the same for each class


class RegressionMetrics(Record):
    """How well a regression does on rows that it did not train on, in the target's own units."""

    kind: Literal["regression_metrics"] = "regression_metrics"
    interval: tuple[float, float] | None  # 95%, of R²; None if the rows are too few
    r2: float
    rmse: float
    mae: float
    median_relative_error: float | None  # of the rows whose target is not 0
    groups: Count  # how many independent examples it was measured on


Metrics = ClassMetrics | RegressionMetrics


def threshold_of(metrics: Metrics | None) -> float | None:
    """Return the decision threshold that some metrics were measured at, if any."""
    return metrics.threshold if isinstance(metrics, ClassMetrics) else None


class FinalScore(Score):
    """The score of a run's model on the test set. Release 0.1 stored no interval or metrics."""

    interval: tuple[float, float] | None = None
    metrics: Metrics | None = None


class DataSummary(Record):
    """The data as the network sees it, after scaling. Statistics are of training rows."""

    task: TaskName
    inputs: Positive
    bin_inputs: Count = 0  # how many of the inputs, the last ones, come from `data.bins`
    outputs: Positive
    classes: list[str]
    class_shares: list[float]
    image_shape: tuple[int, int] | None
    folds: Positive = 1
    train_rows: Positive  # in each epoch of each network
    validation_rows: Positive  # over all the folds
    test_rows: Count
    input_rms: float
    input_max: float  # the largest magnitude
    # Medians over the inputs that have more than two values. Images have none, nor had release 0.1.
    input_std: float | None = None
    input_mean: float | None = None  # of the means' magnitudes
    target_mean: float | None  # regression only
    target_std: float | None
    axes: tuple[str, ...] = ()  # the names of the columns, if they are one or two numbers

    @model_validator(mode="after")
    def _classes_agree(self) -> Self:
        classes = self.outputs if self.task == "classification" else 0
        if not len(self.classes) == len(self.class_shares) == classes:
            raise ValueError("the classes do not match the outputs")
        return self

    @property
    def majority_class(self) -> int:
        """The number of the commonest class."""
        return self.class_shares.index(max(self.class_shares))

    @property
    def positive_class(self) -> int | None:
        """The number of the rarer class, if there are just two."""
        return 1 - self.majority_class if len(self.classes) == 2 else None

    @property
    def has_rare_class(self) -> bool:
        """Whether a class has under a quarter of an even share, so that accuracy says little."""
        return any(share * len(self.classes) < 0.25 for share in self.class_shares)


class LayerProbe(Record):
    """One layer on some fixed training rows, without dropout. Sizes are root mean squares."""

    weight: float
    gradient: float  # of the loss by this layer's weights
    backflow: float  # of each row's loss by this layer's sums: what backpropagation delivers here
    update_ratio: float | None  # the latest step over the weights; None before any step
    drift: float  # distance from the first weights, over their size
    activation: float  # size of the layer's outputs
    spread: float  # the standard deviation of each output over the rows
    dead: float  # share of the units whose slope is zero for every row
    saturated: float  # share of the outputs in the flat ends of sigmoid or tanh
    alike: float = 0.0  # share of the weights' squares that all the units have in common


class Preparing(Record):
    """Work before training, such as a download. `done` and `total` are bytes, where known."""

    kind: Literal["preparing"] = "preparing"
    message: str
    done: int = 0
    total: int | None = None


class Notice(Record):
    """Something the user should know, such as a fallback to a slower path."""

    kind: Literal["notice"] = "notice"
    message: str


class ColumnReading(Record):
    """How one column of a table was read."""

    name: str
    role: Literal["target", "number", "date", "category", "left out"]
    detail: str
    tells: float = 0.0  # how much of the target this column tells alone, from 0 to 1


class Leak(Record):
    """Columns of a table that predict its target almost perfectly, by a simple model's scores."""

    columns: list[str] = Field(min_length=1)
    score: float  # accuracy or R², on held-out training rows, from these columns alone
    score_without: float | None  # from all the other columns; release 0.1 did not measure it
    suspect: bool  # False where an honest input would look just the same


class TableReading(Record):
    """How a table was read. Sent before training, with the target as the first column."""

    kind: Literal["table"] = "table"
    rows: int
    columns: list[ColumnReading]
    notes: list[str]  # rows that were skipped, and what was assumed
    split: str = ""  # how the rows were split, and why
    split_kind: Literal["random", "group", "time"] = "random"
    split_by: str = ""  # the column that holds the group or the time
    separator: str = ""  # these two are for text files
    encoding: str = ""
    leak: Leak | None = None

    @property
    def known_leak(self) -> Leak | None:
        """The leak that was found. Release 0.1 stored none, and judged by `tells` alone."""
        if "leak" in self.model_fields_set:
            return self.leak
        used = [column for column in self.columns[1:] if column.role != "left out"]
        telling = [column for column in used if column.tells >= 0.98]
        if not 0 < len(telling) < len(used):
            return None
        names, score = [one.name for one in telling], max(one.tells for one in telling)
        return Leak(columns=names, score=score, score_without=None, suspect=True)


class Started(Record):
    """The data is loaded and the network is built, so training begins."""

    kind: Literal["started"] = "started"
    device: str  # cpu, cuda:0 or mps
    device_name: str  # for people, such as "CPU, 2 threads"
    parameters: Count
    steps_per_epoch: Positive
    data: DataSummary
    data_checksum: int  # so that a run is never resumed on other rows
    versions: dict[str, str] | None = None  # of mlplab and torch; release 0.1 stored none


class Progress(Record):
    """Training loss and score since the last point. Sent by the clock, so only for display."""

    kind: Literal["progress"] = "progress"
    step: Count
    loss: float
    score: float


class Probe(Record):
    """Statistics of each layer. Sent at step 0 and after some epochs, with the first and last."""

    kind: Literal["probe"] = "probe"
    epoch: Count
    loss: float  # on the probe's rows
    layers: list[LayerProbe] = Field(min_length=1)  # the hidden layers, then the output layer


class Epoch(Record):
    """The metrics of one finished epoch."""

    kind: Literal["epoch"] = "epoch"
    epoch: Count
    train_loss: float  # the mean over the epoch's batches, dropout and all
    train_score: float
    val_loss: float
    val_score: float
    seconds: Seconds
    lr: float  # at the epoch's last step
    batch_loss_std: float
    batch_loss_max: float


class Baselines(Record):
    """Simple models on the same validation rows. Sent after the first epoch."""

    kind: Literal["baselines"] = "baselines"
    trivial: Score  # always the commonest class, or the mean
    linear: Score
    neighbours: Score  # k-nearest neighbours: a cheap non-linear model
    random_features: Score | None = None  # a linear model on an untrained hidden layer
    ranked: Score | None = None  # the better of linear and k-NN on the ranks of long-tailed inputs
    # Where no model above beats guessing: how often inputs that say nothing of the target would
    # seem to say as much as these do.
    signal_p_value: float | None = None

    @property
    def models(self) -> dict[str, Score]:
        """The models that use the inputs, by the names that people read."""
        named = {
            "a linear model": self.linear,
            "k-nearest neighbours": self.neighbours,
            "a linear model on random features": self.random_features,
            "a simple model on the inputs' ranks": self.ranked,
        }
        return {name: one for name, one in named.items() if one and math.isfinite(one.loss)}


class Confusion(Record):
    """The confusion matrix of the best weights on the validation rows. Sent at the end."""

    kind: Literal["confusion"] = "confusion"
    counts: list[tuple[int, int, int]]  # actual class, predicted class, rows; no zeros


class Residuals(Record):
    """A regression's validation errors, in the target's own units. Sent at the end."""

    kind: Literal["residuals"] = "residuals"
    rmse: float
    mae: float
    r2: float
    points: list[tuple[float, float]]  # actual and predicted, for some of the rows


class Blowup(Record):
    """The loss stopped being a finite number."""

    kind: Literal["blowup"] = "blowup"
    epoch: Count
    step: Count
    losses: list[float]  # of the last few batches, ending with the one that was not finite


class Paused(Record):
    """Training has paused at a step, or has carried on."""

    kind: Literal["paused"] = "paused"
    step: Count | None  # None when it carries on


class Steered(Record):
    """Settings were changed during training."""

    kind: Literal["steered"] = "steered"
    step: Count  # the changes hold once this many steps are done
    changes: dict[str, Any]


class Reopened(Record):
    """The run has been handed to a worker again, to resume."""

    kind: Literal["reopened"] = "reopened"
    extension: Steered | None = None  # more epochs; dropped if the worker refuses the run


class Rewound(Record):
    """Training goes on from the end of this epoch. Whatever came later will be done again."""

    kind: Literal["rewound"] = "rewound"
    epoch: Count


class Ended(Record):
    """The run is over, with its status and its test score."""

    kind: Literal["ended"] = "ended"
    status: Status
    message: str = ""
    best_epoch: int | None = None  # the lowest validation loss; its weights are the ones kept
    test: FinalScore | None = None
    refused: bool = False  # bad input, found before any training
    key: str | None = None  # the setting that a refusal blames


Event = (
    Preparing
    | TableReading
    | Confusion
    | Residuals
    | ClassMetrics
    | RegressionMetrics
    | Notice
    | Started
    | Progress
    | Probe
    | Epoch
    | Baselines
    | Blowup
    | Ended
    | Paused
    | Steered
    | Reopened
    | Rewound
)
EVENT: TypeAdapter[Event] = TypeAdapter(
    Annotated[Event, Field(discriminator="kind")], config=ConfigDict(defer_build=True)
)
