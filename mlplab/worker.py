"""The worker process: reads jobs from standard input, one JSON line each, until it closes."""

import ctypes
import gc
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from typing import Any

if __name__ == "__main__":
    gc.disable()  # collecting while torch loads would take a fifth of the time, and free little

import torch

from mlplab.data.images import load_images, local_copy
from mlplab.errors import InputError
from mlplab.pictures.compute.server import draw_picture
from mlplab.runs.folder import RunFolder
from mlplab.runs.index import summaries
from mlplab.runs.workers import log_file, start_heartbeat
from mlplab.search import experiments
from mlplab.search.fixing import fix
from mlplab.search.local import train_many
from mlplab.search.rates import find_rate
from mlplab.sweeps.store import read_sweep_file
from mlplab.training.distributed import train_distributed, train_under_torchrun
from mlplab.training.hardware import cuda, devices
from mlplab.training.hardware.process import configure_process
from mlplab.training.train import record_failures, train, unfinished

Job = tuple[str, dict[str, Any]]  # a name in `JOBS`, and its arguments
# The jobs that have arrived. None follows the last.
JobQueue = Queue[Job | None]

_IDLE_SECONDS = 2  # without a job, after which freed memory goes back to the system


def train_run(path: str) -> None:
    """Train the run in this folder, in several processes if its settings ask for them."""
    folder = RunFolder(Path(path))
    with record_failures([folder]):
        if folder.header().settings.train.devices > 1:
            train_distributed(folder)
        else:
            train([folder])


def train_sweep(id: str, cluster: str) -> None:
    """Train a sweep's unfinished runs, on this machine or on a Dask cluster."""
    folders = unfinished(read_sweep_file(id).folders())
    with record_failures(folders):
        if cluster:
            from mlplab.search.cluster import train_on_cluster  # Dask is optional

            train_on_cluster(folders, cluster)
        else:
            train_many(folders)
    summaries()  # so that the next list of runs need not read all these logs


def tune(path: str) -> None:
    """Run the tuning in this folder."""
    from mlplab.search import tuning  # no other job should wait for Optuna to load

    tuning.tune(path)


def join_torchrun(path: str | None, device: str) -> None:
    """Train as one of torchrun's processes. Only rank 0 is given the run's path."""
    train_under_torchrun(RunFolder(Path(path)) if path else None, device)


def preload_images(source: str, folder: str) -> None:
    """Unpack an image set before it is asked for. Never downloads; the run reports any problem."""
    with suppress(InputError, OSError):
        if local_copy(source, folder):
            load_images(source, folder, lambda event: None)


JOBS: dict[str, Callable[..., None]] = {
    "train": train_run,
    "sweep": train_sweep,
    "diagnose": experiments.diagnose,
    "fix": fix,
    "find_rate": find_rate,
    "tune": tune,
    "join_torchrun": join_torchrun,
    "preload_images": preload_images,
}


def _read_jobs(waiting: JobQueue) -> None:
    """Queue the jobs from standard input, but draw pictures at once: a job can take minutes."""
    # A second team of OpenMP threads would outnumber the cores, and then all stop spinning between
    # products, which halves the speed of training. torch sets a thread up when it is first asked.
    torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        for line in sys.stdin:
            job, arguments = json.loads(line)
            if job == "draw_picture":
                draw_picture(**arguments)
            else:
                waiting.put((job, arguments))
    finally:
        waiting.put(None)


def _jobs(waiting: JobQueue) -> Iterator[Job]:
    """Yield each job as it arrives, and give back freed memory while there is none.

    glibc keeps what runs and pictures have freed: some 100 MB after one on images.
    """
    malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it
    while True:
        try:
            yield from iter(lambda: waiting.get(timeout=_IDLE_SECONDS), None)
            return
        except Empty:
            if malloc_trim:
                malloc_trim(0)


def main(name: str) -> None:
    """Run the jobs that arrive on standard input, and exit when it closes."""
    gc.freeze()  # what is loaded stays, so no later collection need go through it
    gc.enable()
    configure_process()
    start_heartbeat(name)
    torch.set_num_threads(devices.THREADS)
    waiting: JobQueue = Queue()
    threading.Thread(target=_read_jobs, args=[waiting], daemon=True).start()
    for job, arguments in _jobs(waiting):
        JOBS[job](**arguments)
        if not cuda.release():
            break  # only a new process can use CUDA again, and the playground will start one
    sys.stderr.flush()
    if not os.fstat(sys.stderr.fileno()).st_size:
        log_file(name).unlink(missing_ok=True)
    os._exit(0)  # taking torch apart would keep a core busy for a while, to no purpose


if __name__ == "__main__":
    main(sys.argv[1])
