import math
import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlplab.views.axes import counting_axis, linear_axis, log_axis
from mlplab.views.chart import (
    BLUE,
    ORANGE,
    Mark,
    Series,
    gaps_across,
    gaps_down,
    line_chart,
    thinned,
)
from mlplab.views.curves import (
    ChartOptions,
    Overlay,
    has_schedule,
    loss_chart,
    rate_chart,
    score_chart,
)
from tests.support.runs import configured, trained

X, Y = counting_axis(10, 2), linear_axis(0, 1, 2)
FINITE = st.floats(allow_nan=False, allow_infinity=False)


def inked(chart):
    """The line and column of every cell with a curve in it."""
    return {
        (row, column)
        for row, line in enumerate(chart.plain.split("\n"))
        for column, character in enumerate(line)
        if "\u2800" < character <= "\u28ff"
    }


def assert_fits(chart, width, height):
    lines = chart.split("\n")
    assert len(lines) <= max(height, 1)
    assert max(line.cell_len for line in lines) <= width


@given(
    st.lists(st.tuples(st.floats(), st.floats()), max_size=20),
    st.sampled_from([linear_axis, log_axis]),
    st.tuples(FINITE, FINITE).map(sorted),
    st.integers(0, 90),
    st.integers(0, 20),
)
def test_any_numbers_on_any_axis_fit_any_size(points, axis, ends, width, height):
    series = [Series("訓練データ", points, BLUE, "1"), Series("empty", [], ORANGE)]
    assert_fits(line_chart("損失", series, X, axis(*ends, 4), width, height), width, height)


def test_a_point_sits_beside_its_label_and_over_its_tick():
    chart = line_chart("", [Series("a", [(5, 0.5)], BLUE)], X, Y, 48, 12)
    lines = chart.plain.split("\n")
    [(row, column)] = inked(chart)
    assert lines[row].startswith("   0.5┤")
    assert (lines[-2][column], lines[-1][column]) == ("┬", "5")


def test_points_that_are_not_finite_or_are_beyond_the_axes_are_left_out():
    points = [(1, math.nan), (2, math.inf), (10, 1e300)]
    assert inked(line_chart("", [Series("a", points, BLUE)], X, Y, 40, 10)) == set()


def test_a_curve_that_leaves_the_axes_is_cut_off_and_does_not_run_along_the_edge():
    points = [(0, 0), (2, 2), (8, 2), (10, 0)]
    columns = {
        column for _, column in inked(line_chart("", [Series("", points, BLUE)], X, Y, 48, 12))
    }
    assert columns == {*range(7, 12), *range(43, 48)}


@given(
    st.sampled_from([linear_axis, log_axis]),
    st.floats(1e-6, 1e3),
    st.floats(1.01, 1e6),
    st.integers(1, 5000),
    st.integers(20, 200),
    st.integers(6, 45),
)
def test_ticks_are_evenly_spaced_and_hold_every_point(axis, low, times, epochs, width, height):
    series = [Series("", [(0, low), (epochs, low * times)], BLUE, joined=False)]
    x, y = counting_axis(epochs, gaps_across(width)), axis(low, low * times, gaps_down(height))
    chart = line_chart("", series, x, y, width, height)
    lines = chart.plain.split("\n")
    rows = [row for row, line in enumerate(lines) if "┤" in line]
    columns = [column for column, character in enumerate(lines[-2]) if character == "┬"]
    for ticks in (rows, columns):
        assert len({after - before for before, after in pairwise(ticks)}) <= 1
    assert len(inked(chart)) == 2
    assert all(rows[0] <= row <= rows[-1] for row, _ in inked(chart))


def test_curves_that_coincide_both_show():
    series = [Series("", [(0, 0.5), (10, 0.5)], colour) for colour in (BLUE, ORANGE)]
    curves = line_chart("", series, X, Y, 40, 10).split("\n")[4]
    assert {"color(33)", "color(208)"} <= {span.style for span in curves.spans}


def test_thinning_keeps_a_lone_peak():
    points = [(step / 50_000, 1 if step == 12_345 else 0.5) for step in range(50_000)]
    kept = thinned(points, 100)
    assert len(kept) <= 200
    assert points[12_345] in kept


@pytest.mark.parametrize(
    ("axis", "ticks"),
    [
        (linear_axis(0, 0.73, 4), [0, 0.2, 0.4, 0.6, 0.8]),
        (log_axis(0.003, 0.7, 4), [0.001, 0.01, 0.1, 1]),
        (log_axis(0.3, 0.9, 4), [0.2, 0.4, 0.8, 1.6]),
        (counting_axis(3, 10), [0, 1, 2, 3]),
    ],
)
def test_ticks_are_round(axis, ticks):
    assert axis.ticks == pytest.approx(ticks)


def test_a_label_stays_text():
    chart = line_chart("t", [Series("[/x]\x1b[2J", [], BLUE)], X, Y, 60, 8)
    assert "[/x]\ufffd[2J" in chart.plain


def test_without_colour_the_series_differ_by_marker(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    series = [Series("a", [(0, 1), (10, 1)], BLUE), Series("b", [(0, 0), (10, 0)], ORANGE)]
    chart = line_chart("", series, X, Y, 40, 10)
    assert {row for row, _ in inked(chart)} == {1}
    assert "•" * 33 in chart.plain.split("\n")[-3]


def test_the_legend_gives_the_last_epoch():
    run = trained("train.epochs=5")
    last = run.epochs[-1]
    assert f"train {last.train_loss:.4f}" in loss_chart(run, 70, 12).plain
    assert f"validation {last.val_score:.1%}" in score_chart(run, 70, 12).plain


def test_the_curve_moves_within_the_first_epoch():
    run = trained("train.epochs=1")
    run.epochs.truncate(0)
    run.ended = None
    assert inked(loss_chart(run, 70, 12))
    assert inked(score_chart(run, 70, 12))


def test_a_diverged_run_is_drawn_up_to_its_end():
    run = trained("data.source=sine optimizer.name=sgd optimizer.lr=5")
    assert run.status == "diverged"
    for chart in (loss_chart(run, 60, 12), loss_chart(run, 60, 12, ChartOptions(log=True))):
        assert min(row for row, _ in inked(chart)) <= 4
    assert_fits(score_chart(run, 60, 12), 60, 12)


def test_the_best_epoch_is_marked():
    run = trained("data.train_size=20 data.noise=0.5 optimizer.lr=0.03 train.epochs=40")
    lines = loss_chart(run, 48, 12).plain.split("\n")  # a column for each epoch
    assert run.best.epoch < 30
    assert {line.index("┊") for line in lines if "┊" in line} == {7 + run.best.epoch}
    assert "best" in "".join(lines)


def test_the_rate_is_drawn_as_planned_and_as_steered():
    def levels(chart):
        """The line of the curve in its first column, in the middle, and in its last."""
        cells = sorted(inked(chart), key=lambda cell: cell[1])
        lines = chart.plain.split("\n")
        return [lines[cells[at][0]].split("┤")[0].strip() for at in (0, len(cells) * 2 // 3, -1)]

    stepped = "optimizer.lr=0.04 optimizer.schedule=step optimizer.gamma=0.5 train.epochs=4"
    planned = ChartOptions(planned=configured(stepped))
    assert levels(rate_chart(None, 48, 12, planned)) == ["0.04", "0.02", "0.01"]
    run = trained("optimizer.lr=0.04 train.epochs=4 train.changes=48:optimizer.lr=0.01")
    assert levels(rate_chart(run, 48, 12)) == ["0.04", "0.01", "0.01"]
    assert has_schedule(run, ChartOptions()) and has_schedule(None, planned)
    assert not has_schedule(None, ChartOptions(planned=configured("")))


def test_a_mark_stands_over_its_tick_behind_the_curve_and_its_label_stays_text():
    series = [Series("a", [(0, 1), (10, 1)], BLUE)]
    marks = [Mark(5, "[/x] 率"), Mark(10, "at the end"), Mark(11, "beyond"), Mark(math.nan)]
    chart = line_chart("", series, X, Y, 48, 12, marks=marks)
    lines = chart.plain.split("\n")
    assert inked(chart) == inked(line_chart("", series, X, Y, 48, 12))
    assert lines[2].index("┊[/x] 率") == lines[-1].index("5")
    assert lines[2].endswith("at the end┊")
    assert "beyond" not in chart.plain
    assert_fits(chart, 48, 12)


@pytest.mark.parametrize("log", [False, True])
def test_an_overlay_adds_its_curve_and_never_squeezes_the_run_into_a_corner(log):
    run = trained("train.epochs=6 optimizer.lr=0.01")
    longer = trained("train.epochs=60 data.noise=1 model.init=normal model.init_std=1")
    options = ChartOptions(log, overlays=[Overlay(longer, "before")])
    assert f"before {longer.epochs[-1].val_loss:.4f}" in loss_chart(run, 90, 23, options).plain
    for draw in (loss_chart, score_chart):
        alone, overlaid = (draw(run, 90, 23, each) for each in (ChartOptions(log), options))
        assert alone.plain.split("\n")[-1] == overlaid.plain.split("\n")[-1]
        heights = [
            sum(
                any(
                    span.style == "color(37)" and "┊" not in line.plain[span.start : span.end]
                    for span in line.spans
                )
                for line in chart.split("\n")[1:]
            )
            for chart in (alone, overlaid)
        ]
        assert heights[1] >= heights[0] / 2


def test_compared_runs_share_an_axis_that_holds_the_longest():
    overlays = [Overlay(trained(f"train.epochs={epochs}"), "") for epochs in (2, 8)]
    assert loss_chart(None, 90, 12, ChartOptions(overlays=overlays)).plain.endswith("8")


def test_without_braille_a_curve_is_half_blocks_in_the_same_cells(monkeypatch):
    def drawn():
        axis = linear_axis(0, 1, 4)
        return line_chart("Loss", [Series("train", [(0, 1), (1, 0)], 33)], axis, axis, 40, 12).plain

    dotted = drawn()
    monkeypatch.setenv("MLPLAB_NO_BRAILLE", "1")
    blocks = drawn()
    assert {"▀", "▄"} <= set(blocks)
    assert re.sub("[▀▄█]", "#", blocks) == re.sub("[\u2801-\u28ff]", "#", dotted)
