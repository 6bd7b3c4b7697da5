"""`find-lr` and `fix` on a fake card or Apple GPU."""

import pytest

from mlplab.runs.searches import RateRecord, Search, SearchFolder, kept_run
from mlplab.search.rates import find_rate
from mlplab.views.searches import rate_verdict
from tests.search.test_fixing import searched
from tests.support.card_faults import ILLEGAL_ADDRESS, NO_KERNEL, SMALL, fail_kernels
from tests.support.fake_card import fake_card
from tests.support.runs import configured, trained


@pytest.fixture
def rate_test(tmp_path, monkeypatch):
    monkeypatch.setattr("mlplab.search.range_test.POINTS_PER_DECADE", 1)
    monkeypatch.setattr("mlplab.search.rates.RATES", [1e-6, 0.01])

    def run(device):
        folder = SearchFolder(tmp_path / "rates")
        folder.begin(RateRecord(settings=configured(f"{SMALL} train.device={device}")))
        find_rate(str(folder.path))
        record = folder.read(RateRecord)
        assert record.ended.status == "finished" and record.rate
        return record

    return run


def test_find_lr_runs_on_a_card(rate_test):
    with fake_card() as card:
        assert rate_test("cuda").ended.message == ""
    assert card.counts["replays"]


@pytest.mark.parametrize(("error", "after"), [(NO_KERNEL, 0), (ILLEGAL_ADDRESS, 100)])
def test_find_lr_passes_over_a_bad_card(rate_test, error, after):
    with fake_card() as card:
        fail_kernels(card, error, when=lambda: card.counts["launched"] >= after)
        record = rate_test("cuda")
    assert "Not training on cuda:0" in record.ended.message
    assert record.ended.message in rate_verdict(Search(None, record)).plain
    assert record.curve == rate_test("cpu").curve


def test_find_lr_checks_an_apple_gpu(rate_test):
    with fake_card("mps") as card:
        card.watchers.append(
            lambda f, args, kwargs: kwargs["out"] if "clamp_min.out" in f.name() else None
        )
        record = rate_test("mps")
    assert "not the Apple GPU" in record.ended.message
    assert record.curve == rate_test("cpu").curve


@pytest.mark.parametrize(("fails_after", "device"), [(10**9, "cuda:0"), (3, "cpu")])
def test_a_fix_keeps_to_its_card_unless_that_fails(fails_after, device):
    diverging = "optimizer.name=sgd optimizer.lr=1e4 data.source=blobs train.epochs=9"
    with fake_card() as card:
        faulty = trained(f"{SMALL} train.device=cuda {diverging}")
        card.counts.clear()
        fail_kernels(card, ILLEGAL_ADDRESS, when=lambda: card.counts["replays"] >= fails_after)
        search = searched(faulty)
    assert search.status == "finished"
    assert kept_run(search).started.device == device
    assert ("Not training on cuda:0" in search.record.ended.message) == (device == "cpu")
