import pytest

from mlplab.runs.sweep import Entry
from mlplab.search.ranking import Sample, standings, welch_p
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
    assert "No setting trained soundly" in verdict(standings([blown]))


def test_the_best_run_of_a_row_has_its_best_score():
    runs = train_stack([configured(f"train.epochs=1 train.seed={seed}") for seed in range(3)])
    for run, (score, loss) in zip(runs, [(0.8, 0.1), (0.9, 0.3), (0.9, 0.2)], strict=True):
        run.best = run.best.model_copy(update={"val_score": score, "val_loss": loss})
    assert standings([Entry({}, runs)])[0].best_run is runs[2]
