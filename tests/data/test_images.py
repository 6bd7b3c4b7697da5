"""Local copies, and downloads from a server on this machine."""

import gzip
import hashlib
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch

from mlplab.data import download
from mlplab.data.dataset import load_dataset
from mlplab.data.images import FILES, load_images
from mlplab.errors import InputError
from mlplab.settings.schema import DataSettings
from mlplab.training.examples import TrainingExamples, upload

PIXELS = np.random.default_rng(0).integers(0, 256, (700, 28, 28), dtype=np.uint8)
LABELS = (np.arange(700) % 10).astype(np.uint8)


def idx(array):
    return (
        struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape) + array.tobytes()
    )


UNPACKED = dict(zip(FILES, map(idx, (PIXELS, LABELS, PIXELS[:20], LABELS[:20])), strict=True))
PACKED = {f"{name}.gz": gzip.compress(content) for name, content in UNPACKED.items()}


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


def load(folder="", report=lambda event: None):
    source = load_images("kmnist", str(folder), report)
    assert (source.rows.x == PIXELS.reshape(700, -1)).all()
    assert source.test.y.tolist() == LABELS[:20].tolist()


class Mirror(BaseHTTPRequestHandler):
    """The first part of the path says how to behave."""

    def do_GET(self):
        _, manner, name = self.path.split("/")
        self.server.requests.append(name)
        if manner == "missing":
            self.send_error(404)
            return
        content = PACKED[name]
        self.send_response(200)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write({"whole": content, "wrong": content[::-1]}.get(manner, content[:100]))
        if manner == "silent":
            self.server.closing.wait()

    def log_message(self, *args):
        pass


@pytest.fixture
def mirrors(monkeypatch):
    from torchvision.datasets import KMNIST

    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    server.requests, server.closing = [], threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    assert [name for name, _ in KMNIST.resources] == list(PACKED)
    sums = [(name, hashlib.md5(content).hexdigest()) for name, content in PACKED.items()]
    monkeypatch.setattr(KMNIST, "resources", sums)

    def offer(*manners):
        urls = [f"http://127.0.0.1:{server.server_port}/{manner}/" for manner in manners]
        monkeypatch.setattr(KMNIST, "mirrors", urls)
        return server.requests

    yield offer
    server.closing.set()
    server.shutdown()
    server.server_close()


def test_a_download_reports_progress_tries_the_next_mirror_and_happens_once(mirrors):
    requests, events = mirrors("missing", "whole"), []
    load(report=events.append)
    first = [event for event in events if "train-images" in event.message]
    assert 0 < first[0].done < first[-1].done == first[-1].total
    load()
    assert len(requests) == 8


@pytest.mark.parametrize("manner", ["cut", "wrong", "silent", "missing"])
def test_a_failed_download_says_what_to_do_and_poisons_nothing(mirrors, monkeypatch, home, manner):
    mirrors(manner)
    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"set data\.folder"):
        patch.setattr(download, "TIMEOUT_SECONDS", 0.2)
        load()
    assert list((home / "datasets" / "kmnist").iterdir()) == []
    mirrors("whole")
    load()


def test_an_abandoned_download_keeps_only_the_finished_files(mirrors):
    def abandon(event):
        if "t10k-images" in event.message:
            raise KeyboardInterrupt

    requests = mirrors("whole")
    with pytest.raises(KeyboardInterrupt):
        load(report=abandon)
    load()
    assert requests[3:] == list(PACKED)[2:]


@pytest.mark.parametrize(("inside", "files"), [("", PACKED), ("KMNIST/raw", UNPACKED)])
def test_a_named_folder_is_used(tmp_path, inside, files):
    write(tmp_path / inside, files)
    load(tmp_path)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "should hold train-images"),
        (PACKED | {f"{FILES[0]}.gz": PACKED[f"{FILES[0]}.gz"][:999]}, "damaged or cut short"),
        (UNPACKED | {FILES[0]: UNPACKED[FILES[0]][:999]}, "damaged or cut short"),
        (UNPACKED | {FILES[1]: idx(LABELS[:5])}, "one label each"),
    ],
)
def test_a_bad_folder_is_explained(tmp_path, files, words):
    write(tmp_path, files)
    with pytest.raises(InputError, match=words):
        load(tmp_path)


@pytest.mark.parametrize("method", ["standard", "robust", "root", "unit", "symmetric", "none"])
def test_training_images_are_scaled_as_validation_images_are(method, tmp_path):
    write(tmp_path, UNPACKED)
    dataset = load_dataset(DataSettings(source="kmnist", folder=str(tmp_path), normalize=method))
    place = dataset, torch.device("cpu"), torch.float32
    gathered = TrainingExamples(*place).head(len(dataset.train))
    torch.testing.assert_close(gathered, upload(dataset.train, *place).inputs)
    if method in ("standard", "robust", "root"):
        std, mean = torch.std_mean(gathered[:, :-1].double())
        assert (std.item(), mean.item()) == pytest.approx((1, 0), abs=1e-5)
