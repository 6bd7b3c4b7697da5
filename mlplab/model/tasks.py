"""The two kinds of problem: predicting a class, and predicting a number."""

from typing import Literal, NamedTuple

from mlplab.errors import InputError
from mlplab.model.losses import LOSSES

TaskName = Literal["classification", "regression"]
Metric = Literal["accuracy", "r2"]


class TaskSpec(NamedTuple):
    """How one kind of problem is trained and scored."""

    metric: Metric  # what every score of such a run is
    metrics: tuple[str, ...]  # the keys of its runs' `metrics`, apart from the interval
    default_loss: str  # what `train.loss = "auto"` takes
    # A learning rate at which plain SGD trains most networks on scaled data. Squared error curves
    # more sharply than cross-entropy, so it needs shorter steps.
    usual_sgd_rate: float


TASKS: dict[TaskName, TaskSpec] = {
    "classification": TaskSpec(
        "accuracy",
        (
            "accuracy",
            "log_loss",
            "auc",
            "average_precision",
            "balanced_accuracy",
            "f1",
            "precision",
            "recall",
        ),
        default_loss="cross_entropy",
        usual_sgd_rate=0.1,
    ),
    "regression": TaskSpec(
        "r2",
        ("r2", "rmse", "mae", "median_relative_error"),
        default_loss="mse",
        usual_sgd_rate=0.03,
    ),
}
LOWER_IS_BETTER = ("log_loss", "rmse", "mae", "median_relative_error")


def loss_name(task: TaskName, setting: str) -> str:
    """Return the key in `LOSSES` that a value of `train.loss` means for this task."""
    name = TASKS[task].default_loss if setting == "auto" else setting
    if task == "regression" and LOSSES[name].takes_logits:
        allowed = ", ".join(other for other, loss in LOSSES.items() if not loss.takes_logits)
        raise InputError(
            f"train.loss is {name}, which is for classes, and this target is a number."
            f" Allowed here: auto, {allowed}.",
            "train.loss",
        )
    return name
