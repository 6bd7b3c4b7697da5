"""The metrics against their definitions, and the intervals against simulation."""

import numpy as np
import pytest

from mlplab.model.intervals import accuracy_interval, r2_interval
from mlplab.model.threshold import Threshold, best_threshold, decide
from mlplab.runs.events import DataSummary
from mlplab.runs.metrics import measure


def summary(*shares):
    return DataSummary.model_construct(
        classes=[str(label) for label in range(len(shares))], class_shares=list(shares)
    )


def guesses(shares, rows=150, seed=0):
    """Labels, and probabilities that know something of them and often tie."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), rows, p=shares)
    odds = rng.integers(1, 5, (rows, len(shares))) + 2 * np.eye(len(shares))[y]
    return odds / odds.sum(1, keepdims=True), y


def by_definition(probabilities, chosen, y, label):
    scores, actual, predicted = probabilities[:, label], y == label, chosen == label
    pairs = scores[actual][:, None] - scores[~actual]
    return {
        "auc": (np.sign(pairs).mean() + 1) / 2,
        "average_precision": np.mean([actual[scores >= one].mean() for one in scores[actual]]),
        "f1": 2 * (actual & predicted).sum() / (actual.sum() + predicted.sum()),
        "precision": actual[predicted].mean() if predicted.any() else 0,
        "recall": predicted[actual].mean(),
    }


@pytest.mark.parametrize(
    ("shares", "labels"), [((0.8, 0.2), [1]), ((0.2, 0.8), [0]), ((0.2, 0.5, 0.3), [0, 1, 2])]
)
@pytest.mark.parametrize("value", [None, 0.45])
def test_class_metrics_match_their_definitions(shares, labels, value):
    probabilities, y = guesses(shares)
    threshold = value and Threshold(value, int(np.argmax(shares)))
    metrics, confusion = measure(probabilities, y, np.arange(len(y)), summary(*shares), threshold)
    chosen = decide(probabilities, threshold)
    each = [by_definition(probabilities, chosen, y, label) for label in range(len(shares))]
    for key in each[0]:
        assert getattr(metrics, key) == pytest.approx(np.mean([each[k][key] for k in labels]))
    assert metrics.balanced_accuracy == pytest.approx(np.mean([one["recall"] for one in each]))
    assert metrics.log_loss == pytest.approx(-np.log(probabilities[np.arange(len(y)), y]).mean())
    assert metrics.accuracy == (chosen == y).mean()
    assert metrics.class_groups == np.bincount(y).tolist()
    assert all(((y == a) & (chosen == p)).sum() == count for a, p, count in confusion.counts)


def test_rows_of_one_class_have_no_auc():
    metrics, _ = measure(np.eye(2)[[0, 1]], np.zeros(2, int), np.arange(2), summary(0.9, 0.1), None)
    assert (metrics.auc, metrics.average_precision, metrics.accuracy) == (None, None, 0.5)
    assert np.isfinite(metrics.log_loss)


def test_regression_metrics_leave_zero_out_of_the_relative_error():
    y, predicted = np.array([0.0, 2, -4, 10]), np.array([[1.0], [3], [-3], [7]])
    metrics, _ = measure(predicted, y, np.arange(4), summary(), None)
    assert (metrics.rmse, metrics.mae, metrics.median_relative_error) == (3**0.5, 1.5, 0.3)
    assert metrics.r2 == pytest.approx(1 - 3 / 26)


def test_a_threshold_gives_the_likeliest_rarer_class_once_their_total_reaches_it():
    probabilities = np.array([[0.05, 0.8, 0.15], [0.125, 0.75, 0.125], [0.1, 0.6, 0.3]])
    assert decide(probabilities, Threshold(0.25, majority=1)).tolist() == [1, 0, 2]


@pytest.mark.parametrize("shares", [(0.9, 0.1), (0.1, 0.9), (0.1, 0.7, 0.15, 0.05)])
@pytest.mark.parametrize("seed", range(3))
def test_no_threshold_has_a_better_f1_than_the_best(shares, seed):
    probabilities, y = guesses(shares, seed=seed)
    majority = int(np.argmax(shares))

    def f1(threshold):
        return measure(probabilities, y, np.arange(len(y)), summary(*shares), threshold)[0].f1

    candidates = np.unique(1 - probabilities[:, majority]) - 1e-9
    best = max(f1(Threshold(value, majority)) for value in candidates)
    assert f1(best_threshold(probabilities, y, majority)) >= best - 1e-12


@pytest.mark.parametrize(("count", "size"), [(30, 1), (400, 1), (15, 8), (100, 8)])
@pytest.mark.parametrize("accuracy", [0.6, 0.97])
@pytest.mark.parametrize("shared", [0, 0.5, 1])
def test_the_interval_of_accuracy_covers_the_truth(count, size, accuracy, shared):
    rng, groups, covered = np.random.default_rng(0), np.repeat(np.arange(count), size), []
    for _ in range(400):
        own, common = rng.random(len(groups)), rng.random(count)[groups]
        correct = np.where(rng.random(len(groups)) < shared, common, own) < accuracy
        low, high = accuracy_interval(correct, groups)
        covered.append(low <= accuracy <= high)
    assert np.mean(covered) >= 0.92
    if accuracy < 0.9 and count >= 30:  # with few errors or few groups, it errs on the wide side
        assert np.mean(covered) <= 0.985


def test_a_perfect_score_is_no_surer_than_its_groups_allow():
    alone = accuracy_interval(np.ones(200), np.arange(200))
    grouped = accuracy_interval(np.ones(200), np.arange(200) // 10)
    assert 0.75 < grouped[0] < 0.85 < 0.97 < alone[0] < 0.99
    assert grouped[1] == alone[1] == 1


@pytest.mark.parametrize(("count", "size"), [(30, 1), (400, 1), (30, 8)])
@pytest.mark.parametrize("noise", [0.1, 2])
def test_the_interval_of_r2_covers_the_truth(count, size, noise):
    rng, groups, covered = np.random.default_rng(0), np.repeat(np.arange(count), size), []
    for _ in range(400):
        signal, error = rng.normal(size=(2, count))[:, groups] + rng.normal(size=(2, len(groups)))
        low, high = r2_interval(signal, signal + noise * error, groups)
        covered.append(low <= 1 / (1 + noise**2) <= high)
    assert 0.92 <= np.mean(covered) <= 0.985


def test_r2_has_no_interval_on_too_few_rows_or_a_constant_target():
    assert r2_interval(np.ones(2), np.arange(2.0), np.arange(2)) is None
    assert r2_interval(np.arange(9.0), np.ones(9), np.arange(9)) is None
