import copy

import numpy as np
import pytest

from mlplab.runs.events import Residuals
from mlplab.sweeps.ranking import Sample, score_p, standings, welch_p
from mlplab.sweeps.store import Entry
from mlplab.views.leaderboard import verdict
from tests.support.runs import configured, train_stack


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        # With 2 degrees of freedom the t distribution has a closed form: p = 1 − t / √(t² + 2).
        ([0, 2], [4, 6], 1 - 8**0.5 / 10**0.5),
        # With one side exact there is 1, and t = 1 is its quartile.
        ([0, 2], [2, 2, 2], 0.5),
        ([1, 1], [1, 1], 1),
        ([1, 1], [2, 2], 0),
        ([1], [2, 3], None),
    ],
)
def test_welch(first, second, expected):
    assert welch_p(Sample.of(first), Sample.of(second)) == pytest.approx(expected)


def entry(rate, seeds=10):
    line = f"data.source=sine optimizer.name=sgd train.epochs=5 optimizer.lr={rate} train.seed="
    return Entry(
        {"optimizer.lr": rate}, train_stack([configured(f"{line}{n}") for n in range(seeds)])
    )


def test_the_verdict_tells_a_real_gap_from_noise_and_ranks_divergence_last():
    good, alike, slow, blown = (entry(rate) for rate in (0.02, 0.0201, 1e-6, 1000))
    ranked = standings([blown, slow, good])
    assert [standing.changes["optimizer.lr"] for standing in ranked] == [0.02, 1e-6, 1000]
    assert ranked[2].broken == 10
    assert "lr=0.02 leads lr=1e-06" in verdict(ranked)
    assert "beyond seed noise" in verdict(ranked)
    assert "within seed noise" in verdict(standings([good, alike]))
    assert "One seed cannot tell" in verdict(standings([entry(0.02, 1), slow]))
    assert "Every setting diverged" in verdict(standings([blown]))


def test_the_best_run_of_a_row_has_its_best_score():
    runs = train_stack([configured(f"train.epochs=1 train.seed={seed}") for seed in range(3)])
    for run, (score, loss) in zip(runs, [(0.8, 0.1), (0.9, 0.3), (0.9, 0.2)], strict=True):
        run.best = run.best.model_copy(update={"val_score": score, "val_loss": loss})
    assert standings([Entry({}, runs)])[0].best_run is runs[2]


def scored(run, rows, score, predictions=None):
    """An entry of two seeds that agree exactly, as if they had been scored on so many rows."""
    run = copy.copy(run)
    data = run.started.data.model_copy(update={"validation_rows": rows})
    run.started = run.started.model_copy(update={"data": data})
    run.best = run.best.model_copy(update={"val_score": score})
    run.errors = predictions and Residuals(rmse=0, mae=0, r2=score, points=predictions)
    return Entry({"optimizer.lr": score}, [run, run])


@pytest.mark.parametrize(
    ("source", "rows", "first", "second", "real"),
    [
        ("xor", 200, 0.99, 0.985, False),
        ("xor", 200, 1, 0.975, False),
        ("xor", 4, 1, 0, False),
        ("xor", 10_000, 0.8801, 0.88, False),
        ("xor", 200, 0.99, 0.9, True),
        ("xor", 10_000, 0.89, 0.88, True),
        ("sine", 200, 0.9001, 0.9, False),
        ("sine", 20, 0.9, 0.85, False),
        ("sine", 3, 0.999, -5, False),
        ("sine", 10_000, 0.9, 0.89, True),
    ],
)
def test_a_verdict_claims_only_what_the_validation_rows_resolve(source, rows, first, second, real):
    [run] = train_stack([configured(f"data.source={source} train.epochs=1")])
    words = verdict(standings([scored(run, rows, first), scored(run, rows, second)]))
    assert ("beyond seed noise" in words, "too close to call" in words) == (real, not real)
    assert f"{rows:,} validation rows" in words


def test_r2_is_compared_row_by_row():
    [run] = train_stack([configured("data.source=sine train.epochs=1")])
    random = np.random.default_rng(0)
    truth = random.normal(size=300)
    actual = truth + random.standard_t(3, 300)

    def p(rows, *guesses):
        entries = []
        for guess in guesses:
            r2 = 1 - np.mean((guess - actual) ** 2) / actual.var()
            entries.append(scored(run, rows, r2, list(zip(actual, guess, strict=True))))
        return score_p(*standings(entries))

    one_row_out = truth + 30 * (np.arange(300) == 7)
    assert p(300, truth, one_row_out) > 0.2
    assert p(300, truth, truth + 1e-4) > 0.5
    assert p(8000, truth, 0.7 * truth) < 0.001
