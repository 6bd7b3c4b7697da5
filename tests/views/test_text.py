from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from mlplab.views.text import shortened


def test_a_long_name_keeps_both_its_ends():
    assert shortened("spirals hidden=[64, 64] lr=0.01", 16) == "spirals …lr=0.01"
    assert shortened("two\nlines", 9) == "two lines"


@given(st.text("ab 訓練\n\x1b"), st.integers(1, 20))
def test_a_shortened_name_fits(text, width):
    assert cell_len(shortened(text, width)) <= width
