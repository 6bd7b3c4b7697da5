"""Hypotheses about what holds a run back, each with the one change of settings that tests it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from mlplab.diagnosis import remedies
from mlplab.diagnosis.causes.cause import LIKELY
from mlplab.diagnosis.context import RunContext
from mlplab.diagnosis.diagnose import suspects
from mlplab.diagnosis.findings import Finding, Remedy
from mlplab.errors import InputError
from mlplab.runs.run import Run
from mlplab.settings.edit import change

_FEW_ROWS, _MANY_ROWS = 16, 256  # in a batch
_MOST_OVER_USUAL = 30  # a rate further than this from the usual one is not worth a trial


class Hypothesis(NamedTuple):
    """A possible cause, and the remedy whose success would bear it out."""

    cause: str  # begins the finding's title
    why: str
    remedy: Remedy


_Draft = tuple[str, str, Remedy | None]


def suspected(run: Run) -> list[Hypothesis]:
    """Return the hypotheses for which the rules have good evidence, the likeliest first."""
    likely = (cause for cause in suspects(run) if cause.weight >= LIKELY)
    drafts = [(cause.name, cause.why, cause.first_remedy) for cause in likely]
    if run.settings.train.changes:  # every variant undoes the steering, so it is tried alone first
        why = "Settings that were changed during training held it back."
        drafts.insert(0, ("Steering", why, Remedy("Train with no steering", {})))
    return _testable(run, drafts)


def offered(run: Run, finding: Finding) -> list[Hypothesis]:
    """Return a hypothesis for each remedy of a finding, named for the cause that it undoes."""
    values = run.settings.flat()

    def direction(remedy: Remedy) -> dict[str, object]:
        """Return which settings a remedy changes, and which way."""
        return {key: _direction(values[key], new) for key, new in remedy.changes.items()}

    known, drafts = [*suspected(run), *steadying(run)], []
    for remedy in finding.remedies:
        same = next((one for one in known if direction(one.remedy) == direction(remedy)), None)
        drafts.append((same.cause, same.why, remedy) if same else ("", finding.cause, remedy))
    return _testable(run, drafts)


def usual(run: Run) -> list[Hypothesis]:
    """Return the usual causes of a poor result that could apply to the run, the most basic first.

    A later change can make up for an earlier cause, as Adam does for unscaled inputs.
    """
    context = _context(run)
    parts = (
        _data,
        _network,
        _too_much_regularization,
        _steps,
        _capacity,
        _too_little_regularization,
    )
    return _testable(run, (draft for part in parts for draft in part(context)))


def steadying(run: Run) -> list[Hypothesis]:
    """Return the causes of a validation loss that ends well above its lowest."""
    context, best = _context(run), run.best.epoch if run.best else 0
    name, why, lower_rate = _high_rate(context, 3)
    drafts = [
        _constant_rate(context),
        (name, why, lower_rate),
        _high_rate(context, 10),
        (name, why, remedies.combined(lower_rate, remedies.falling_rate(context))),
        *_too_little_regularization(context),
        (
            "Too many epochs",
            "After its best epoch, the network learns only what is peculiar to the training"
            " examples.",
            remedies.early_stopping(context, best),
        ),
    ]
    return _testable(run, drafts)


def _direction(old: Any, new: Any) -> object:
    """Return whether a number, or the sum of several, is raised. Any other value is its own way."""
    try:
        was, now = (sum(value) if isinstance(value, list) else value + 0 for value in (old, new))
    except TypeError:
        return new
    return now > was


def _context(run: Run) -> RunContext:
    assert run.started
    return RunContext(run, run.started.data)


def _testable(run: Run, drafts: Iterable[_Draft]) -> list[Hypothesis]:
    """Return the drafts whose remedy is valid and new, and trains on the same examples."""
    steered = _context(run).steered
    found: dict[object, Hypothesis] = {}
    for cause, why, remedy in drafts:
        if remedy and "data.train_size" not in remedy.changes:
            with suppress(InputError):
                whole = Remedy(remedy.title, steered | remedy.changes)
                found.setdefault(change(run.settings, whole.changes), Hypothesis(cause, why, whole))
    return list(found.values())


def _data(context: RunContext) -> Iterator[_Draft]:
    data = context.settings.data
    if data.normalize == "none" or (data.is_table and data.normalize in ("unit", "symmetric")):
        yield (
            "Data not standardized",
            "Initial weights and learning rates are made for values with a mean near 0 and a"
            " standard deviation near 1.",
            remedies.normalize(context),
        )
    if data.is_table and data.normalize not in ("robust", "root"):
        why = (
            "A few extreme values set each column's scale, which squeezes the other values"
            " together."
        )
        for method in ("robust", "root"):
            yield "Long tails or outliers in the inputs", why, remedies.normalize(context, method)


def _network(context: RunContext) -> Iterator[_Draft]:
    yield (
        "Wrong output activation",
        "The loss expects raw outputs, and an activation limits the values that they can take.",
        remedies.linear_output(context),
    )
    yield (
        "Unsuitable loss function",
        "This loss pulls the outputs towards something other than what the score measures.",
        remedies.default_loss(context),
    )
    yield (
        "Unsuitable initial weights",
        "The initial weights should keep the signal's size from one layer to the next.",
        remedies.suited_weights(context) if context.layers else None,
    )
    yield (
        "No activation function",
        "A layer with no non-linearity adds nothing to what the next one can represent.",
        remedies.activation(context, ("linear",), "relu"),
    )
    yield (
        "Saturating activation",
        "Sigmoid and tanh pass back only part of the gradient, so they learn slower than ReLU.",
        remedies.activation(context, remedies.SATURATING, "relu"),
    )


def _too_much_regularization(context: RunContext) -> Iterator[_Draft]:
    optimizer, why = context.settings.optimizer, "It keeps the network from fitting the data."
    if remedies.highest_dropout(context):
        yield "Dropout too strong", why, Remedy("Remove dropout", {"model.dropout": 0.0})
    yield "Weight decay too strong", why, remedies.less_decay(context)
    if optimizer.l1:
        yield "L1 regularization too strong", why, Remedy("Remove L1", {"optimizer.l1": 0.0})
    if context.settings.data.augment:
        yield (
            "Augmentation too strong",
            "The changed examples are too unlike those that the network is scored on.",
            Remedy("Remove augmentation", {"data.augment": []}),
        )
    if optimizer.clip_norm:
        yield (
            "Gradient clipping too tight",
            "Clipped gradients leave steps that are too short.",
            Remedy("Remove gradient clipping", {"optimizer.clip_norm": 0.0}),
        )


def _steps(context: RunContext) -> Iterator[_Draft]:
    optimizer, batch_size = context.settings.optimizer, context.settings.train.batch_size
    if batch_size < _FEW_ROWS:
        why = f"A gradient from a batch of {batch_size} is mostly the noise of those few examples."
        yield "Batch size too small", why, remedies.larger_batches(context)
    over_usual = optimizer.lr / context.usual_rate
    for divisor in (10, 100, 10_000):
        if over_usual / divisor > 1 / _MOST_OVER_USUAL:
            yield _high_rate(context, divisor)
    for factor in (10, 100, 10_000):
        if over_usual * factor < _MOST_OVER_USUAL * (1 if optimizer.spec.adaptive else 10):
            why = f"At {optimizer.lr:g}, the steps are too short to reach the minimum in time."
            yield "Learning rate too low", why, remedies.scaled_rate(context, factor)
    if optimizer.schedule == "step":
        yield (
            "Learning rate decays too soon",
            "The schedule shortens the steps before the network has learnt.",
            Remedy("Keep the learning rate constant", {"optimizer.schedule": "constant"}),
        )
    if batch_size > _MANY_ROWS:
        why = "Large batches leave few updates of the weights in each epoch."
        yield "Batch size too large", why, remedies.smaller_batches(context)
    yield (
        "SGD is unstable here" if context.run.blowup or over_usual > 4 else "SGD is too slow here",
        "One learning rate must suit every weight. Adam scales each weight's step by itself.",
        remedies.adam(context),
    )


def _capacity(context: RunContext) -> Iterator[_Draft]:
    why = "The network has too few units to represent the pattern in the data."
    yield "Network too small", why, remedies.wider(context)
    if len(context.layers) < 2:
        yield "Network too shallow", why, remedies.deeper(context)
    if len(context.layers) > 4:
        why = "The signal and the gradient degrade as they pass through many layers."
        yield "Network too deep", why, remedies.shallower(context, 3)
    if context.settings.model.batch_norm:
        yield (
            "Batch norm does harm here",
            "The statistics of a batch differ too much from those that evaluation uses.",
            Remedy("Turn batch norm off", {"model.batch_norm": False}),
        )
    why = "Training ends while the loss is still falling."
    yield "Too little training", why, remedies.longer(context)
    yield _constant_rate(context)


def _too_little_regularization(context: RunContext) -> Iterator[_Draft]:
    run = context.run
    if not run.epochs or run.epochs[-1].train_loss >= 0.8 * run.epochs[-1].val_loss:
        return
    why = "The network memorizes its training examples, noise and all."
    yield "Too little regularization", why, remedies.more_dropout(context)
    yield "Too little regularization", why, remedies.more_decay(context)
    yield "Network too large for the data", why, remedies.narrower(context)


def _high_rate(context: RunContext, divisor: float) -> _Draft:
    why = f"At {context.settings.optimizer.lr:g}, the steps overshoot the minimum of the loss."
    return "Learning rate too high", why, remedies.scaled_rate(context, 1 / divisor)


def _constant_rate(context: RunContext) -> _Draft:
    why = "Steps that never shorten keep the weights moving around the minimum."
    return "Constant learning rate", why, remedies.falling_rate(context)
