"""Both libraries give the right matrix products, and the choice between them is safe."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mlplab.nn import products
from mlplab.nn.layout import inputs_by_outputs, units_by_rows
from mlplab.training.hardware.devices import CPU, has_bf16

LARGE = 1, 2048, 2048, 2048
sides = st.sampled_from([1, 3, 16, 65, 130])


@pytest.fixture
def on_amd(monkeypatch):
    monkeypatch.setattr(products, "onednn_is_quicker", lambda: True)
    monkeypatch.setattr(products, "onednn_is_exact", products.onednn_is_exact.__wrapped__)


@pytest.mark.parametrize("route", ["mkl", "onednn", "onednn, a network at a time"])
@settings(max_examples=60)
@given(networks=st.sampled_from([1, 3]), inputs=sides, outputs=sides, rows=sides)
def test_a_layers_three_products_are_right(route, networks, inputs, outputs, rows):
    torch.manual_seed(0)
    w = inputs_by_outputs(torch.randn(networks, (inputs + 1) * outputs), inputs + 1, outputs)
    x = units_by_rows(torch.randn(networks, (inputs + 1) * rows), inputs, rows, w.dtype)
    # Strided, as when it is written beside a unit of ones.
    y = units_by_rows(torch.randn(networks, (outputs + 1) * rows), outputs, rows, w.dtype)[:, :-1]
    # On a processor with AMX, oneDNN rounds to bf16, which is why training never uses it there.
    tolerance = 1e-5 if route == "mkl" or products.onednn_is_exact() else 2e-2
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "use_onednn", lambda *shape: route != "mkl")
        if route.endswith("at a time"):
            patch.setattr(products, "_SEPARATE_WORK", 0)
        for left, right, out in [(w.mT, x, y), (x, y.mT, w), (w[:, :-1], y, x[:, :-1])]:
            products.product(left, right, out)()
            error = (out - left.double() @ right.double()).abs()
            assert (error <= tolerance * (left.abs() @ right.abs())).all()
    assert torch.backends.mkldnn.matmul.fp32_precision == "none"


@pytest.mark.parametrize("chosen", [False, True])
def test_torch_calls_onednn_just_when_it_is_chosen(chosen, monkeypatch, capfd):
    monkeypatch.setattr(products, "use_onednn", lambda *shape: chosen)
    call = products.product(*torch.ones(3, 1, 128, 128))
    with torch.backends.mkldnn.verbose(torch.backends.mkldnn.VERBOSE_ON):
        call()
    # Without bf16, torch ignores the setting, and MKL computes the product after all.
    assert (",exec,cpu,matmul," in capfd.readouterr().out) == (chosen and has_bf16(CPU))


@pytest.mark.usefixtures("on_amd")
def test_onednn_takes_only_large_products_and_only_on_the_thread_that_trains():
    assert products.use_onednn(*LARGE) == products.onednn_is_exact()
    assert not products.use_onednn(1, 32, 17, 16)
    assert not products.use_onednn(1, 1, 100_000, 100_000)
    with ThreadPoolExecutor() as other_thread:
        assert not other_thread.submit(products.use_onednn, *LARGE).result()
    with ThreadPoolExecutor(initializer=products.mark_training_thread) as marked:
        assert marked.submit(products.use_onednn, *LARGE).result() == products.use_onednn(*LARGE)


@pytest.mark.usefixtures("on_amd")
def test_onednn_is_not_used_where_it_would_round(monkeypatch):
    def rounding(left, right, out):
        out.copy_(left.bfloat16() @ right.bfloat16())

    monkeypatch.setattr(torch, "mm", rounding)
    assert not products.use_onednn(*LARGE)
