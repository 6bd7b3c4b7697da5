"""Choosing a device, and the CUDA branch, on a fake card. No GPU kernel runs here."""

import io
import json
import warnings
import weakref

import pytest
import torch

from mlplab import worker
from mlplab.data.dataset import load_dataset
from mlplab.nn.process_group import ProcessGroup
from mlplab.pictures.protocol import PendingPicture, PictureRequest
from mlplab.runs.commands import Steer
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.settings.presets import find_preset
from mlplab.training import sizes
from mlplab.training.hardware import cuda, devices
from mlplab.training.train import ended_by, train
from mlplab.tui.session import Session
from tests.support.card_faults import (
    BUSY,
    CUBLAS,
    ILLEGAL_ADDRESS,
    NO_KERNEL,
    OUT_OF_MEMORY,
    SMALL,
    fail_kernels,
)
from tests.support.fake_card import fake_card
from tests.support.runs import configured, curve, train_stack, trained
from tests.support.stacks import EVERYTHING

ON_CUDA = f"{SMALL} train.device=cuda"
RANDOM = f"{ON_CUDA} model.dropout=0.2 train.batch_size=32"


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch):
    monkeypatch.setattr(cuda, "_state", cuda._ProcessState())


@pytest.fixture
def all_work_is_large(monkeypatch):
    monkeypatch.setattr(sizes, "is_worth_gpu", lambda *_: True)


def begun(line, place=None):
    """A run that has trained for one epoch, and is left open."""
    folder = RunFolder.create(configured(line), "test")
    train([folder], place, until=1)
    return folder


@pytest.mark.parametrize(
    ("preset", "changes", "networks", "expected"),
    [
        ("xor", "", 1, "cpu"),
        ("xor", "train.epochs=100000", 1, "cpu"),  # its steps are too small, however many
        ("spirals", "", 1, "cpu"),
        ("luck", "", 16, "cpu"),
        ("spirals", "", 32, "cuda"),
        ("fashion", "", 1, "cuda"),
        ("fashion", "data.train_size=100", 1, "cpu"),
    ],
)
def test_auto_takes_cuda_for_large_work_only(preset, changes, networks, expected):
    settings = configured(f"{changes} train.device=auto", find_preset(preset).settings)
    if preset == "fashion":
        shape = {"inputs": 784, "outputs": 10, "train_rows": settings.data.train_size or 54_000}
        data = load_dataset(configured().data).summary.model_copy(update=shape)
    else:
        data = load_dataset(settings.data).summary
    assert devices.preferred_device(settings, data, networks).type == expected


def test_auto_opens_no_card_for_a_toy():
    with fake_card() as card:
        card.touch = pytest.fail
        run = trained(f"{SMALL} train.device=auto")
    assert (run.status, run.started.device, run.notices) == ("finished", "cpu", [])


@pytest.mark.parametrize(("kind", "expected"), [("cuda", "cuda:0"), ("mps", "cpu")])
def test_auto_takes_cuda_but_never_mps(all_work_is_large, kind, expected):
    with fake_card(kind):
        run = trained(f"{SMALL} train.device=auto")
    assert (run.status, run.started.device, run.notices) == ("finished", expected, [])


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize(
    "variant",
    [
        "optimizer.name=adamw optimizer.l1=0.001 model.activation=tanh,silu,leaky_relu",
        "optimizer.name=sgd optimizer.momentum=0.9 data.source=peaks",
    ],
)
def test_whole_runs_keep_to_the_rules_of_a_card(variant, precision):
    line = f"{EVERYTHING} {variant} data.samples=60 train.device=cuda train.precision={precision}"
    with fake_card() as card:
        runs = train_stack([configured(f"{line} optimizer.lr={lr}") for lr in (0.01, 0.02)])
    for run in runs:
        assert (run.status, run.started.device, run.notices) == ("finished", "cuda:0", [])
        assert run.baselines and run.errors and run.folder.weights_file.exists()
    assert card.counts["replays"] > card.counts["captures"] > 0


def test_steering_on_a_card_gives_the_cpus_numbers():
    line = f"{SMALL} train.changes=1:optimizer.lr=0.1"
    curves = []
    with fake_card():
        for device in ("cpu", "cuda"):
            folder = RunFolder.create(configured(f"{line} train.device={device}"), "steered")
            folder.send(Steer(changes={"optimizer.weight_decay": 0.1}))
            train([folder])
            curves.append(curve(Run(folder)))
    assert curves[1] == pytest.approx(curves[0], rel=1e-4)
    assert curves[1] != pytest.approx(curve(trained(SMALL)), rel=1e-3)


@pytest.mark.parametrize("subject", ["fit", "network", "backprop"])
def test_a_run_on_a_card_is_drawn_as_on_the_cpu(subject):
    pictures = []
    with fake_card():
        for device in ("cpu", "cuda"):
            folder = RunFolder.create(configured(f"{SMALL} train.device={device}"), "drawn")
            order = PendingPicture(folder, PictureRequest(subject=subject, columns=8, rows=6))
            train([folder])
            pictures.append(order.collect())
    assert pictures[1].content.kind != "blank"
    on_cpu, on_card = (picture.model_dump_json() for picture in pictures)
    assert on_card.replace('"device":"cuda"', '"device":"cpu"') == on_cpu  # a trace has settings


@pytest.mark.parametrize(("count", "expected"), [(1, "cpu"), (2, "cuda:1")])
@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (NO_KERNEL, "does not support that model"),
        (BUSY, "busy or unavailable"),
        (CUBLAS, "CUBLAS_STATUS_NOT_INITIALIZED"),
        (OUT_OF_MEMORY, "out of memory"),
    ],
)
def test_a_card_that_cannot_run_is_passed_over(error, reason, count, expected):
    with fake_card(count=count) as card:
        fail_kernels(card, error)
        run = trained(ON_CUDA)
    assert (run.status, run.started.device) == ("finished", expected)
    [notice] = run.notices
    assert notice.startswith("Not training on cuda:0") and reason in notice


def test_a_full_card_is_passed_over():
    with fake_card(free=1000):
        run = trained(ON_CUDA)
    assert (run.status, run.started.device) == ("finished", "cpu")
    assert "of memory free" in run.notices[0]
    assert curve(run) == curve(trained(SMALL))


def test_a_card_that_fills_up_after_its_test_is_passed_over():
    with fake_card() as card:
        fail_kernels(card, OUT_OF_MEMORY, when=lambda: card.counts["launched"] > 20)
        run = trained(ON_CUDA)
    assert (run.status, run.started.device) == ("finished", "cpu")
    assert "ran out of memory" in run.notices[0]


def test_every_run_says_that_the_driver_is_too_old(all_work_is_large, monkeypatch):
    once = ["CUDA initialization: The NVIDIA driver on your system is too old (found version 1)."]

    def is_available():
        if once:
            warnings.warn(f"{once.pop()} (Triggered internally at CUDAFunctions.cpp)", stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    for _ in range(2):
        run = trained(f"{SMALL} train.device=auto")
        assert (run.status, run.started.device) == ("finished", "cpu")
        assert run.notices[0].endswith("is too old (found version 1).")
    refusal = trained(ON_CUDA).ended
    assert refusal.refused and "too old" in refusal.message


def test_a_group_goes_to_the_cpu_together_if_one_of_its_cards_is_unusable():
    class Pair(ProcessGroup):
        world_size, local_rank = 2, 1

        def all_gather(self, value):
            return [(devices.CPU, ["Not training on cuda:0: it is full."]), value]

    settings, opened = configured(ON_CUDA), set()
    with fake_card(count=2) as card:
        card.touch = opened.add
        place = devices.Place(torch.device("cuda"))
        choice = devices.choose_device([settings], load_dataset(settings.data), place, {}, Pair())
    assert opened == {torch.device("cuda:1")}
    assert (choice.device, choice.notices) == (devices.CPU, ["Not training on cuda:0: it is full."])


@pytest.mark.parametrize("kind", ["cpu", "cuda"])
def test_a_resumed_run_stays_on_its_kind_of_device(monkeypatch, kind):
    monkeypatch.setattr(sizes, "is_worth_gpu", lambda *_: kind != "cuda")
    with fake_card():
        folder = begun(f"{RANDOM} train.device=auto", devices.Place(torch.device(kind)))
        train([folder])
        unbroken = trained(f"{RANDOM} train.device={kind}")
    assert Run(folder).started.device == unbroken.started.device
    assert curve(Run(folder)) == curve(unbroken)


def test_a_resume_is_refused_while_its_card_is_full():
    with fake_card() as card:
        folder = begun(RANDOM)
        card.free = 1000
        train([folder])
    run = Run(folder)
    assert "began on CUDA" in run.refusal.message and "of memory free" in run.refusal.message
    assert len(run.epochs) == 1


def test_a_run_whose_card_is_gone_goes_on_with_the_cpu_and_says_so(monkeypatch):
    with fake_card():
        folder = begun(RANDOM)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    train([folder])
    run = Run(folder)
    assert (run.status, run.started.device, len(run.epochs)) == ("finished", "cpu", 3)
    assert "began on cuda" in run.notices[0]


def work_through(folders, monkeypatch):
    """The worker's own loop, in this process, where the fake card is."""
    jobs = [json.dumps(["train", {"path": str(folder.path)}]) + "\n" for folder in folders]
    with monkeypatch.context() as patch:
        patch.setattr("sys.stdin", io.StringIO("".join(jobs)))
        patch.setattr(worker, "start_heartbeat", lambda name: None)
        patch.setattr("os._exit", lambda code: None)
        patch.setattr(torch, "set_flush_denormal", bool)
        worker.main("test")


@pytest.mark.parametrize(("error", "reused"), [(ILLEGAL_ADDRESS, False), (OUT_OF_MEMORY, True)])
def test_a_worker_takes_no_job_after_a_fatal_cuda_error(monkeypatch, error, reused):
    first, second = (RunFolder.create(configured(line), "test") for line in (ON_CUDA, SMALL))
    with fake_card() as card:
        fail_kernels(card, error, when=lambda: Run(first, alive=True).epochs)
        work_through([first, second], monkeypatch)
    run = Run(first)
    assert run.resumable and run.ended.message.startswith("Training on cuda:0 failed")
    assert bool(Run(second).started) == reused


def test_the_playground_replaces_a_worker_that_has_exited():
    session = Session()
    first = session.warm()
    first.process.kill()
    first.process.wait()
    second = session.warm()
    assert second is not first and second.alive
    second.process.kill()
    second.process.wait()


class Memory:
    """Follows the bytes that are held on the fake card."""

    def __init__(self, card):
        self.held = self.peak = 0
        card.allocated = self.allocated

    def allocated(self, storage):
        self.change(storage.nbytes())
        weakref.finalize(storage, self.change, -storage.nbytes())

    def change(self, size):
        self.held += size
        self.peak = max(self.peak, self.held)


def test_an_idle_worker_holds_nothing_on_the_card(monkeypatch):
    held = []
    with fake_card() as card, monkeypatch.context() as patch:
        memory = Memory(card)
        patch.setattr(torch.cuda, "empty_cache", lambda: held.append(memory.held))
        work_through([RunFolder.create(configured(ON_CUDA), "test")], monkeypatch)
        assert memory.peak and held[-1] == memory.held == 0
    assert len(held) > 2  # twice to measure the free memory, and once the run was over


@pytest.mark.parametrize(
    ("line", "rates"),
    [
        ("optimizer.name=adam", [0.01]),
        ("optimizer.name=adamw optimizer.l1=0.001 train.precision=bf16", [0.01, 0.02]),
        ("optimizer.name=sgd optimizer.momentum=0.9", [0.01]),
        ("optimizer.name=sgd optimizer.momentum=0", [0.01]),
    ],
)
def test_the_memory_estimate_covers_the_peak(line, rates):
    line = f"{ON_CUDA} data.samples=20 model.hidden=1000,1000 train.epochs=2 {line}"
    members = [configured(f"{line} optimizer.lr={rate}") for rate in rates]
    with fake_card() as card:
        memory = Memory(card)
        run, *_ = train_stack(members)
    assert (run.status, run.started.device) == ("finished", "cuda:0")
    estimate = len(rates) * sizes.weight_bytes(members[0], run.started.data)
    assert 0.6 * estimate < memory.peak < estimate


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("MPS backend out of memory (MPS allocated: 9 GiB)"),
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
    ],
)
def test_each_allocator_is_understood(error):
    assert ended_by(error).message.startswith("Ran out of memory")
