"""The [train] section of the settings."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, StrictBool

from mlplab.model.losses import LOSSES, LossSpec
from mlplab.model.tasks import TaskName, loss_name
from mlplab.settings.fields import Choice, ListOf, Number, Section, Seed, Share, Whole, setting

# The choices come from the catalogue in `mlplab.model`, which a type checker cannot follow.
if TYPE_CHECKING:
    LossName = str
else:
    LossName = Literal["auto", *LOSSES]

RISE_PATIENCE = 5  # epochs after the best, so that one spike does not stop a run
RISE_FLOOR = 0.1  # a lower loss swings by large fractions, long before training has settled
MAX_EPOCHS = 100_000  # readers keep every epoch in memory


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
        "Where to train: auto takes a CUDA GPU where the work is large enough to gain, and"
        " otherwise the CPU. mps is used only on request.",
        synonyms="GPU, CUDA, CPU, MPS",
        pattern=r"^(auto|cpu|mps|cuda(:[0-9]{1,2})?)$",
        examples=["auto", "cpu", "cuda", "cuda:0", "mps"],
    )
    devices: Whole = setting(
        1,
        "Processes that share each batch, with a GPU each on CUDA. Only large networks gain.",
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
