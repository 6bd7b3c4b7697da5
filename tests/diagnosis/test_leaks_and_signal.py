"""What is found in the data alone. Nothing here trains."""

import numpy as np
import pandas as pd
import pytest

from mlplab.data.signal import signal_p_value
from tests.support.tables import loaded, saved

ROWS = 600


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def leak_in(tmp_path):
    return lambda table: loaded(saved(table, tmp_path / "t.csv"), "y").reading.leak


def noisy(rng):
    """Four inputs that explain about three quarters of `y`."""
    table = pd.DataFrame(rng.normal(size=(ROWS, 4)), columns=list("abcd"))
    return table.assign(y=table.a + table.b * table.c + rng.normal(0, 0.8, ROWS))


def meals(rng):
    guests = rng.integers(1, 7, ROWS)
    bill = (guests * rng.uniform(8, 30, ROWS)).round(2)
    tip = (bill * rng.uniform(0, 0.3, ROWS)).round(2)
    table = {"guests": guests, "hour": rng.uniform(12, 22, ROWS), "bill": bill, "tip": tip}
    return pd.DataFrame(table | {"total": bill + tip})


def test_a_number_that_nearly_copies_the_target(rng, leak_in):
    table = noisy(rng)
    leak = leak_in(table.assign(later=3 * table.y + rng.normal(0, 0.6, ROWS)))
    assert (leak.columns, leak.suspect) == (["later"], True)
    assert 0.97 < leak.score < 0.995
    assert 0.6 < leak.score_without < 0.85


def test_a_category_that_copies_the_class_with_a_few_mistakes(rng, leak_in):
    table = noisy(rng).assign(y=lambda t: t.y > 0)
    leak = leak_in(table.assign(status=np.where(table.y ^ (rng.random(ROWS) < 0.04), "out", "in")))
    assert (leak.columns, leak.suspect) == (["status"], True)
    assert leak.score == pytest.approx(0.96, abs=0.02)


def test_a_column_that_is_filled_in_for_one_class_only(rng, leak_in):
    table = noisy(rng).assign(y=lambda t: t.y > 0)
    leak = leak_in(table.assign(refund=np.where(table.y, rng.uniform(1, 99, ROWS), np.nan)))
    assert (leak.columns, leak.suspect) == (["refund"], True)


@pytest.mark.parametrize("target", ["tip", "bill", "total"])
def test_a_total_and_its_parts(target, rng, leak_in):
    leak = leak_in(meals(rng).rename(columns={target: "y"}))
    assert leak.suspect
    assert leak.score > 0.97
    assert {"bill", "tip", "total"} - {target} == set(leak.columns)


def test_a_ratio_of_two_columns(rng, leak_in):
    table = meals(rng).drop(columns="total")
    assert set(leak_in(table.assign(y=table.tip / table.bill)).columns) == {"bill", "tip"}


@pytest.mark.parametrize("formula", ["a**2 + b", "50 * a + b", "a + b", "a * b", "a - b + c"])
@pytest.mark.parametrize("useless", [0, 3])
def test_an_honest_formula_is_no_leak(formula, useless, rng, leak_in):
    names = [name for name in "abc" if name in formula] + list("pqr"[:useless])
    table = pd.DataFrame(rng.uniform(0, 10, (ROWS, len(names))), columns=names)
    assert leak_in(table.assign(y=table.eval(formula))) is None


def test_a_lone_strong_input_cannot_be_told_from_a_leak_so_it_is_not_suspect(rng, leak_in):
    leak = leak_in(noisy(rng).assign(y=lambda t: t.a + rng.normal(0, 0.1, ROWS)))
    assert (leak.columns, leak.suspect) == (["a"], False)


def test_shuffled_targets_show_no_signal(rng):
    def p_value(classes):
        x = rng.lognormal(0, 2, (500, 8))
        y = rng.choice(3, 500, p=[0.9, 0.07, 0.03]) if classes else rng.lognormal(0, 2, 500)
        return signal_p_value(x, y, classes)

    assert min(p_value(classes) for classes in (0, 3) for _ in range(10)) > 0.001


@pytest.mark.parametrize(("inputs", "used"), [(60, 2), (20, 3), (12, 12)])
def test_parity_shows_a_signal(inputs, used, rng):
    bits = rng.integers(2, size=(1500, inputs))
    assert signal_p_value(bits, bits[:, :used].sum(1) % 2, 2) < 1e-9
