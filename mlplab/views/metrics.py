"""Metrics in words. `rows` opens each line, and says what was measured: "Validation"."""

from collections.abc import Iterable

from rich.text import Text

from mlplab.formatting import figure, metric_name, score
from mlplab.runs.events import ClassMetrics, DataSummary, Metrics
from mlplab.views.text import plain, shortened

_LONGEST_CLASS = 30


def score_text(rows: str, metric: str, value: float, interval: tuple[float, float] | None) -> Text:
    """Return a score with its 95% confidence interval, if it has one."""
    text = Text.assemble(f"{rows} {metric_name(metric)} ", (score(value, metric), "bold"))
    if interval:
        low, high = (score(bound, metric) for bound in interval)
        text += f" (95% CI {low} to {high})"
    return text


def rare_class_line(rows: str, metrics: Metrics | None, data: DataSummary) -> Text | None:
    """Return AUC and average precision, if a class is rare and they could be measured."""
    if not (isinstance(metrics, ClassMetrics) and data.has_rare_class) or metrics.auc is None:
        return None
    chance = 1 / len(data.classes) if data.positive_class is None else min(data.class_shares)
    return Text.assemble(
        f"{rows} AUC ",
        (score(metrics.auc, "auc"), "bold"),
        " and average precision ",
        (score(metrics.average_precision, "average_precision"), "bold"),
        plain(f", {_of_which_class(data)}. Guessing gives 0.5 and {figure(chance, 2)}."),
    )


def threshold_line(rows: str, metrics: Metrics | None, data: DataSummary) -> Text | None:
    """Return the decision threshold and what it gives, if there is one."""
    if not isinstance(metrics, ClassMetrics) or metrics.threshold is None:
        return None
    return plain(
        f"{rows} {_listed(metrics, ('precision', 'recall', 'f1'))} {_of_which_class(data)}, and"
        f" {_listed(metrics, ['accuracy'])}, at the decision threshold {figure(metrics.threshold)}."
    )


def metrics_line(rows: str, metrics: Metrics, data: DataSummary) -> Text:
    """Return the metrics other than the score."""
    if not isinstance(metrics, ClassMetrics):
        return Text(f"{rows} {_listed(metrics, ('rmse', 'mae', 'median_relative_error'))}.")
    overall = _listed(metrics, ("log_loss", "balanced_accuracy"))
    by_class = _listed(metrics, ("auc", "average_precision", "f1"))
    return plain(f"{rows} {overall}; {by_class} {_of_which_class(data)}.")


def _listed(metrics: Metrics, keys: Iterable[str]) -> str:
    return ", ".join(f"{metric_name(key)} {score(getattr(metrics, key), key)}" for key in keys)


def _of_which_class(data: DataSummary) -> str:
    if data.positive_class is None:
        return "as macro averages"
    return f'for "{shortened(data.classes[data.positive_class], _LONGEST_CLASS)}"'
