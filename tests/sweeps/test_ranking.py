import copy
from types import SimpleNamespace

import numpy as np
import pytest

from mlplab.formatting import metric_name, score
from mlplab.model.tasks import LOWER_IS_BETTER, TASKS
from mlplab.runs.events import Residuals
from mlplab.settings.sweep_plan import Plan, parse_axes, run_count, trials
from mlplab.sweeps.ranking import Sample, score_p, standings, welch_p
from mlplab.sweeps.store import Entry, Sweep
from mlplab.training.train import train
from mlplab.views.leaderboard import leaderboard, verdict
from mlplab.views.record import metrics_record, sweep_record
from mlplab.views.sweep_charts import heat_map
from tests.support.commands import mlplab
from tests.support.runs import configured, run_folders, train_stack
from tests.support.tables import houses, saved, settings_for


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
    for run, (value, loss) in zip(runs, [(0.8, 0.1), (0.9, 0.3), (0.9, 0.2)], strict=True):
        run.best = run.best.model_copy(update={"val_score": value, "val_loss": loss})
    assert standings([Entry({}, runs)])[0].best_run is runs[2]


def scored(run, rows, score, predictions=None):
    """An entry of two seeds that agree exactly, as if they had been scored on so many rows."""
    run = copy.copy(run)
    data = run.started.data.model_copy(update={"validation_rows": rows})
    run.started = run.started.model_copy(update={"data": data})
    run.best = run.best.model_copy(update={"val_score": score})
    run.metrics = run.metrics.model_copy(update={"groups": rows})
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


def swept(base, *axes, seeds=1, rank_by=""):
    """A stored sweep, trained in this process."""
    worker = SimpleNamespace(name="", submit=lambda *job, **arguments: None)
    sweep = Sweep.start(trials(base, Plan(parse_axes(axes), seeds)), "test", worker, "", rank_by)
    for run in sweep.runs:
        train([run.folder])
    return Sweep(sweep.id)


def test_splits_are_repeats_and_no_split_wins():
    base = configured("data.source=moons train.epochs=1")
    alone = swept(base, "data.seed=0,1,2")
    record = sweep_record(alone)
    [row], scores = record["leaderboard"], [run.best.val_score for run in alone.runs]
    assert (record["over"], row["set"]) == (["data.seed"], {})
    assert row["val_score"] == pytest.approx(Sample.of(scores)._asdict())
    assert record["verdict"].endswith("over 3 runs on 3 splits.")
    assert standings(alone.entries)[0].best_run is alone.runs[0]

    beside = swept(base, "data.seed=0,1", "optimizer.lr=0.1,0.001")
    assert beside.axes == ["optimizer.lr"]
    assert [len(entry.runs) for entry in beside.entries] == [2, 2]
    assert "data.seed" not in verdict(standings(beside.entries))


def test_each_random_draw_is_repeated_on_every_split():
    plan = Plan(parse_axes(["data.seed=3,4", "optimizer.lr=0.001..0.1"]), draws=5)
    points = [point.changes for point in trials(configured(), plan)]
    assert [point["data.seed"] for point in points] == [3, 4] * 5
    assert len({point["optimizer.lr"] for point in points}) == 5
    assert run_count(plan) == 10


@pytest.mark.parametrize(("source", "task"), [("moons", "classification"), ("sine", "regression")])
def test_any_metric_can_rank_a_sweep(source, task):
    base = configured(f"data.source={source} train.epochs=5")
    sweep = swept(base, "optimizer.lr=1e-6,0.02", "model.dropout=0", seeds=2, rank_by="mae")
    assert set(metrics_record(sweep.runs[0].metrics)) == {"interval", *TASKS[task].metrics}
    assert (sweep_record(sweep)["rank_by"] == "mae") == (task == "regression")
    for metric in TASKS[task].metrics:
        ranked = standings([entry._replace(rank_by=metric) for entry in sweep.entries])
        means = [np.mean([getattr(run.metrics, metric) for run in one.runs]) for one in ranked]
        assert [one.ranked_by.mean for one in ranked] == pytest.approx(means, abs=1e-5)
        assert means == sorted(means, reverse=metric not in LOWER_IS_BETTER)
        assert "Welch" in verdict(ranked)
        assert leaderboard(sweep, ranked)[0][3] == f"Val {metric_name(metric)}"
        assert f"{score(means[0], metric)}*" in heat_map(sweep, ranked, 60).plain


def test_a_metric_of_the_other_task_is_refused_before_training(tmp_path):
    table = saved(houses(), tmp_path / "houses.csv")
    for words in (["xor"], [table, "--target", "kind"]):
        refused = mlplab("sweep", *words, "--seeds", 2, "--rank-by", "rmse")
        assert (refused.exit_code, "cannot be ranked by rmse" in refused.stderr) == (2, True)
    assert not run_folders()


def test_a_rare_class_is_ranked_by_auc_within_what_its_examples_resolve(tmp_path):
    table = houses(600)
    path = saved(table.assign(kind=table.area > 190), tmp_path / "houses.csv")
    base = settings_for(path, "kind", "data.folds=2 model.hidden=4 train.epochs=1")
    sweep = swept(base, "optimizer.lr=0.01,0.02", seeds=2)

    def words(positives):
        for entry, auc in zip(sweep.entries, (0.8, 0.85), strict=True):
            for run in entry.runs:
                counts = {"groups": 100_000, "class_groups": [100_000 - positives, positives]}
                run.metrics = run.metrics.model_copy(update={"auc": auc} | counts)
        return verdict(standings(sweep.entries))

    assert "lr=0.02 leads lr=0.01 by 0.0500 in AUC, which is too close to call" in words(30)
    assert "beyond seed noise" in words(3000)
    columns, _ = leaderboard(sweep, standings(sweep.entries))
    assert columns[2:4] == ["Val AUC", "Val average precision"]


def test_losses_of_different_kinds_never_rank():
    base = configured("data.source=moons train.epochs=1")
    sweep = swept(base, "train.loss=cross_entropy,mse", seeds=2)
    for run, loss in zip(sweep.runs, (0.3, 0.3, 0.1, 0.1), strict=True):
        run.best = run.best.model_copy(update={"val_score": 0.9, "val_loss": loss})
    ranked = standings(sweep.entries)
    assert ranked[0].loss.mean > ranked[1].loss.mean  # a tie keeps the order of the plan
    assert "do not compare" in verdict(ranked)
    assert "Lowest training loss" not in verdict(ranked)
