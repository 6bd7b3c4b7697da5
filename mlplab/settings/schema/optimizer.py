"""The [optimizer] section of the settings."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from mlplab.model.optimizers import OPTIMIZERS, OptimizerSpec
from mlplab.settings.fields import Choice, Number, Section, Share, Values, Whole, setting

# The choices come from the catalogue in `mlplab.model`, which a type checker cannot follow.
if TYPE_CHECKING:
    OptimizerName = str
else:
    OptimizerName = Literal[*OPTIMIZERS]

PLATEAU_EPOCHS = 3  # with no better validation loss, before that schedule halves the rate


def _for_step_schedule(values: Values) -> bool:
    return bool(values["optimizer.schedule"] == "step")


def _has_momentum(values: Values) -> bool:
    name = values["optimizer.name"]
    return name in OPTIMIZERS and OPTIMIZERS[name].has_momentum


def _has_beta2(values: Values) -> bool:
    name = values["optimizer.name"]
    return name in OPTIMIZERS and OPTIMIZERS[name].has_beta2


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
        "L2 regularization: pulls every weight towards zero; 0 for none.",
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
        "L1 regularization: pulls every weight towards zero with one force, so that few stay large;"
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
        "L1 regularization of the factors of model.input_scale alone; 0 for none. In a regression"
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
