import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlplab.views.axes import counting_axis, linear_axis, log_axis
from mlplab.views.chart import BLUE, ORANGE, Mark, Series, line_chart, thinned
from mlplab.views.curves import ChartOptions, Overlay, loss_chart, score_chart
from mlplab.views.probes import gradient_chart, probe_table
from tests.support.runs import trained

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


def test_points_that_are_not_finite_are_left_out_and_far_ones_sit_on_the_edge():
    points = [(1, math.nan), (2, math.inf), (10, 1e300)]
    assert inked(line_chart("", [Series("a", points, BLUE)], X, Y, 40, 10)) == {(1, 39)}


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
        (log_axis(0.003, 0.7, 4), [1, 0.1, 0.01, 0.001]),
        (log_axis(0.3, 0.9, 4), [1, 0.5, 0.2]),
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
    for draw in (score_chart, gradient_chart, probe_table):
        assert_fits(draw(run, 60, 12), 60, 12)


def test_of_too_many_layers_the_first_and_last_are_shown():
    run = trained(f"train.epochs=1 model.hidden={','.join(['4'] * 9)}")
    names = [line.split()[0] for line in probe_table(run, 40, 5).plain.split("\n")]
    assert names == ["layer", "1", "4", "7", "out"]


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


def test_an_overlay_adds_its_curve_and_lengthens_the_axis():
    run, longer = trained("train.epochs=2"), trained("train.epochs=8")
    lines = loss_chart(run, 90, 12, ChartOptions(overlays=[Overlay(longer, "before")])).plain.split(
        "\n"
    )
    assert f"before {longer.epochs[-1].val_loss:.4f}" in lines[0]
    assert lines[-1].endswith("8")


def test_without_braille_a_curve_is_half_blocks_in_the_same_cells(monkeypatch):
    def drawn():
        axis = linear_axis(0, 1, 4)
        return line_chart("Loss", [Series("train", [(0, 1), (1, 0)], 33)], axis, axis, 40, 12).plain

    dotted = drawn()
    monkeypatch.setenv("MLPLAB_NO_BRAILLE", "1")
    blocks = drawn()
    assert {"▀", "▄"} <= set(blocks)
    assert re.sub("[▀▄█]", "#", blocks) == re.sub("[\u2801-\u28ff]", "#", dotted)
