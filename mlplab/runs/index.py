"""A summary of every run, without reading every log.

The index is only a cache. An entry is valid while the run's header and log are the very files
that it was made from, so any mlplab may rewrite the index, or lose it, at any time.

pydantic takes longer to load than a list takes to print, so it is loaded only to make an entry.
"""

from __future__ import annotations

import gzip
import json
import math
import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mlplab.errors import InputError
from mlplab.runs import staging, workers
from mlplab.runs.labels import read_label
from mlplab.runs.locks import fresh_stat
from mlplab.storage import home, write_atomically

if TYPE_CHECKING:
    from mlplab.runs.events import Status


class Summary(NamedTuple):
    """What a list of runs shows of one run."""

    id: str
    name: str = ""
    note: str = ""
    created: str = ""  # ISO 8601; empty if the run is damaged
    status: Status = "failed"
    message: str = ""
    metric: str = "accuracy"
    epochs_done: int = 0
    best_epoch: int | None = None
    val_score: float | None = None  # at the best epoch, as is the loss
    val_loss: float | None = None
    seconds: float = 0.0
    source: str = ""
    network: str = ""
    optimizer: str = ""
    settings: str = ""  # a line of KEY=VALUE for each
    worker: str = ""
    paused: bool = False
    headline_score: float | None = None  # `val_score`, or the last one if the best was only luck

    @property
    def state(self) -> str:
        """The status for people, to whom a paused run is not running."""
        return "paused" if self.paused else self.status

    @property
    def damaged(self) -> bool:
        """Whether the run's header or log could not be read."""
        return not self.created

    @property
    def age_order(self) -> float:
        """The creation time in seconds, for sorting. A damaged run counts as the oldest."""
        return -math.inf if self.damaged else datetime.fromisoformat(self.created).timestamp()


# An index with another layout is made again. The number rises when a field changes its meaning.
_LAYOUT = (2, *Summary._fields)


def summaries() -> list[Summary]:
    """Return every run's summary, newest first. Damaged runs come last, to be deleted."""
    staging.recover()
    root, known, fresh, listed = str(home() / "runs"), _read(), {}, []
    is_alive = cache(workers.is_alive)
    for id in run_ids():
        folder = f"{root}/{id}"
        # Stamped before it is read, so that a run that changes meanwhile is read again next time.
        stamp = _stamp(f"{folder}/run.json") + _stamp(f"{folder}/events.jsonl")
        old_stamp, fields = known.get(id, (None, [id]))
        summary = Summary(*fields)
        if stamp != old_stamp or (
            # A worker on another machine can fall silent, and be heard again.
            summary.status in ("running", "interrupted")
            and is_alive(summary.worker) != (summary.status == "running")
        ):
            summary = _summarise(id)
        if not summary.damaged:
            fresh[id] = [stamp, list(summary)]
        elif not Path(folder, "run.json").exists():
            continue  # half made or half deleted, or not a run at all
        name, note = read_label(folder)
        listed.append(
            summary._replace(name=name or summary.name, note=note) if name or note else summary
        )
    if fresh != known:
        with suppress(OSError):  # a full or read-only disk only makes the next list slow
            write_atomically(_file(), gzip.compress(json.dumps([_LAYOUT, fresh]).encode(), 1))
    return sorted(listed, key=lambda summary: summary.age_order, reverse=True)


def creation_times() -> dict[str, float]:
    """Return the creation time of each run whose index entry is valid. Reads no log."""
    root, times = str(home() / "runs"), {}
    for id, (stamp, fields) in _read().items():
        if (header := _stamp(f"{root}/{id}/run.json")) and header == stamp[: len(header)]:
            times[id] = Summary(*fields).age_order
    return times


def run_ids() -> list[str]:
    """Return the id of every run folder, in no order."""
    try:
        entries = os.scandir(home() / "runs")
        return [one.name for one in entries if one.is_dir() and not one.name.startswith(".")]
    except FileNotFoundError:
        return []


def overall_status(statuses: Iterable[Status]) -> Status:
    """Return a sweep's status from those of its runs. It has diverged only if all have."""
    present = set(statuses)
    worst_first: tuple[Status, ...] = ("running", "interrupted", "stopped", "failed")
    fallback: Status = "diverged" if present == {"diverged"} else "finished"
    return next((status for status in worst_first if status in present), fallback)


def _stamp(path: str) -> list[int]:
    try:
        stat = fresh_stat(path)
    except OSError:
        return []
    return [stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]


def _file() -> Path:
    return home() / "runs" / "index.json.gz"


def _read() -> dict[str, Any]:
    """Return the stored entries, or none if gzip's checksum shows that the file is damaged."""
    try:
        fields, entries = json.loads(gzip.decompress(_file().read_bytes()))
    except (OSError, EOFError, ValueError, zlib.error):
        return {}
    return dict(entries) if tuple(fields) == _LAYOUT else {}


def _summarise(id: str) -> Summary:
    from mlplab.runs.folder import RunFolder
    from mlplab.runs.run import Run
    from mlplab.settings.edit import format_value

    try:
        run = Run(RunFolder.of(id))
    except InputError as error:
        return Summary(id, message=str(error))
    best, headline, settings = run.best, run.headline, run.settings
    return Summary(
        id=id,
        name=run.first_name,
        created=run.created.isoformat(),
        status=run.status,
        message=run.ended.message if run.ended else "",
        metric=run.metric,
        epochs_done=len(run.epochs),
        best_epoch=best.epoch if best else None,
        val_score=_finite(best.val_score) if best else None,
        val_loss=_finite(best.val_loss) if best else None,
        seconds=run.seconds,
        source=Path(settings.data.source).name,
        network="-".join(map(str, settings.model.hidden)) or "linear",
        optimizer=f"{settings.optimizer.name} {settings.optimizer.lr:.3g}",
        settings="\n".join(f"{k}={format_value(v)}" for k, v in settings.flat().items()),
        worker=run.folder.worker_name(),
        paused=run.paused_at is not None,
        headline_score=_finite(headline.val_score) if headline else None,
    )


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
