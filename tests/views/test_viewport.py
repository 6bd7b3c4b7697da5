import math

from hypothesis import given
from hypothesis import strategies as st

from mlplab.views.curves import ChartOptions, loss_chart, score_chart
from mlplab.views.viewport import Viewport
from tests.support.runs import trained

KEYS = [("moved", share) for share in (-1e9, -0.1, -0.01, 0.01, 0.1, 1e9)]
KEYS += [("zoomed", 2), ("zoomed", 0.5)]


@given(st.integers(1, 5000), st.lists(st.sampled_from(KEYS), max_size=30))
def test_the_cursor_stays_in_the_window_and_the_window_in_the_run(epochs, keys):
    viewport = Viewport()
    for method, amount in keys:
        viewport = getattr(viewport, method)(amount, epochs)
        low, high = viewport.window or (0, epochs)
        assert 0 <= low < high <= epochs
        assert viewport.cursor is None or max(low, 1) <= viewport.cursor <= high


def curve_of(points):
    return [across for across, _ in points], [up for _, up in points]


def test_smoothing_calms_noise_without_lag():
    falling = [(epoch, 100 - epoch + (-1) ** epoch) for epoch in range(100)]
    shown = Viewport(smoothing=3).shown(curve_of(falling))
    assert all(abs(value - (100 - epoch)) < 0.1 for epoch, value in shown[10:85])
    assert (shown[0], shown[-1]) == (falling[0], falling[-1])


def test_a_long_curve_is_thinned_and_keeps_its_peak_and_its_end():
    points = [(epoch, 9 if epoch == 12_345 else 1) for epoch in range(100_000)]
    shown = Viewport().shown(curve_of([*points, (100_000, math.nan)]))
    assert len(shown) < 1000
    assert {points[12_345], points[-1]} <= set(shown)
    assert Viewport(window=(7, 9)).shown(curve_of(points)) == points[7:10]


def test_the_cursor_reads_true_values_from_a_smoothed_and_zoomed_chart():
    run = trained("train.epochs=12")
    look, fifth = (
        ChartOptions(viewport=Viewport(smoothing=2, window=(4, 8), cursor=5)),
        run.epochs[4],
    )
    lines = loss_chart(run, 70, 12, look).plain.split("\n")
    assert f"train {fifth.train_loss:.4f}" in lines[0]
    assert f"validation {fifth.val_score:.1%}" in score_chart(run, 70, 12, look).plain
    assert lines[-1].split() == ["epoch", "4", "5", "6", "7", "8"]
    assert any(line.find("│epoch 5") == lines[-1].index("5") for line in lines)
